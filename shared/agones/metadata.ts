// Kubernetes's rules for names, labels and annotations. Each check returns one cause per fault.

import { escapeInvisible, quote } from "../support/quote.ts";
import { getOwn } from "../support/records.ts";
import { ERRORED_AT_ANNOTATION, LAST_ALLOCATED_ANNOTATION, SDK_VERSION_ANNOTATION } from "./names.ts";
import type { StringMap } from "./specs.ts";

/** As in `details.causes[].reason` of a Kubernetes refusal. Kubernetes gives an unknown field no type of its own. */
export type CauseType =
  | "FieldValueRequired"
  | "FieldValueInvalid"
  | "FieldValueTypeInvalid"
  | "FieldValueForbidden"
  | "FieldValueNotSupported"
  | "FieldValueDuplicate"
  | "FieldValueTooLong"
  | "FieldValueTooMany"
  | "UnknownField";

export interface Cause {
  path: string;
  type: CauseType;
  message: string;
}

export const MAX_NAME_LENGTH = 63;
export const MAX_ANNOTATION_BYTES = 256 * 1024;
const MAX_PREFIX_LENGTH = 253;

/** Matchyard writes these itself, so they do not count towards the size limits. */
export const STAMP_ANNOTATIONS = [SDK_VERSION_ANNOTATION, LAST_ALLOCATED_ANNOTATION, ERRORED_AT_ANNOTATION];
const LONGEST_STAMP = 64;
export const isStamp = (key: string, value: string): boolean =>
  value.length <= LONGEST_STAMP && STAMP_ANNOTATIONS.includes(key);

const DNS_LABEL = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;
const LABEL_TEXT = /^[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$/;
const LABEL_TEXT_RULE = "at most 63 letters, digits, '-', '_' or '.', starting and ending with a letter or digit";

export const invalid = (path: string, message: string): Cause => ({ path, type: "FieldValueInvalid", message });
export const required = (path: string, message: string): Cause => ({ path, type: "FieldValueRequired", message });

export const describeCause = ({ path, message }: Cause): string => (path ? `${path}: ${message}` : message);

/** The message and details with which Kubernetes refuses an object. */
export const invalidObject = (object: { group: string; kind: string; name: string }, causes: Cause[]) => ({
  message: `${object.kind}.${object.group} ${JSON.stringify(object.name)} is invalid: ${causes.map(describeCause).join("; ")}`,
  details: { ...object, causes: causes.map(({ path, type, message }) => ({ reason: type, message, field: path })) },
});

export const describeSource = ({ file, document }: { file: string; document: number }): string =>
  `${escapeInvisible(file)}: document ${document}`;

const isSubdomain = (text: string): boolean =>
  text.length <= MAX_PREFIX_LENGTH && text.split(".").every((part) => DNS_LABEL.test(part));
const isLabelText = (text: string): boolean => text.length <= MAX_NAME_LENGTH && LABEL_TEXT.test(text);

/** The name of a GameServer, set or fleet. It becomes a label value, hence the short limit. */
export function checkName(name: string, path = "metadata.name"): Cause[] {
  if (name.length > MAX_NAME_LENGTH) {
    const message = `has ${name.length} characters; the limit is ${MAX_NAME_LENGTH}`;
    return [{ path, type: "FieldValueTooLong", message }];
  }
  const rule = "lower-case letters, digits, '-' or '.', starting and ending with a letter or digit";
  return isSubdomain(name) ? [] : [invalid(path, `${quote(name)} must be ${rule}`)];
}

/** The name of a namespace or a container. */
export function checkDnsLabel(name: string, path: string): Cause[] {
  if (name.length <= MAX_NAME_LENGTH && DNS_LABEL.test(name)) return [];
  const rule = "at most 63 lower-case letters, digits or '-', starting and ending with a letter or digit";
  return [invalid(path, `${quote(name)} must be ${rule}`)];
}

export const checkNamespace = (namespace: string, path = "metadata.namespace"): Cause[] =>
  checkDnsLabel(namespace, path);

function checkKey(key: string, path: string, normalizePrefix: (prefix: string) => string): Cause[] {
  const slash = key.indexOf("/");
  if (slash >= 0 && !isSubdomain(normalizePrefix(key.slice(0, slash)))) {
    return [invalid(path, `the key ${quote(key)} must have a lower-case DNS name before its '/'`)];
  }
  if (isLabelText(key.slice(slash + 1))) return [];
  return [invalid(path, `the key ${quote(key)} must be ${LABEL_TEXT_RULE}, after an optional 'prefix/'`)];
}

export const checkLabelKey = (key: string, path = "metadata.labels"): Cause[] =>
  checkKey(key, path, (prefix) => prefix);

/** Kubernetes takes upper case in the prefix of an annotation's key, though not in a label's. */
export const checkAnnotationKey = (key: string, path = "metadata.annotations"): Cause[] =>
  checkKey(key, path, (prefix) => prefix.replace(/[A-Z]/g, (letter) => letter.toLowerCase()));

export const checkLabelValue = (value: string, path = "metadata.labels"): Cause[] =>
  value === "" || isLabelText(value) ? [] : [invalid(path, `the value ${quote(value)} must be ${LABEL_TEXT_RULE}`)];

export const checkLabels = (labels: StringMap = {}, path = "metadata.labels"): Cause[] =>
  Object.entries(labels).flatMap(([key, value]) => [...checkLabelKey(key, path), ...checkLabelValue(value, path)]);

/** Keys and values count, in UTF-8. To check a patch, pass the annotations as they would be after it. */
export function checkAnnotationSize(annotations: StringMap, path = "metadata.annotations"): Cause[] {
  let bytes = 0;
  for (const [key, value] of Object.entries(annotations)) {
    if (isStamp(key, value)) continue;
    bytes += Buffer.byteLength(key) + Buffer.byteLength(value);
  }
  if (bytes <= MAX_ANNOTATION_BYTES) return [];
  const message = `keys and values hold ${bytes} bytes; the limit is ${MAX_ANNOTATION_BYTES} (256 KiB)`;
  return [{ path, type: "FieldValueTooLong", message }];
}

export const checkAnnotations = (annotations: StringMap = {}, path = "metadata.annotations"): Cause[] => [
  ...Object.keys(annotations).flatMap((key) => checkAnnotationKey(key, path)),
  ...checkAnnotationSize(annotations, path),
];

export const checkMetadata = (
  metadata: { labels?: StringMap; annotations?: StringMap } | undefined,
  path = "metadata",
): Cause[] => [
  ...checkLabels(metadata?.labels, `${path}.labels`),
  ...checkAnnotations(metadata?.annotations, `${path}.annotations`),
];

/** The number in an annotation such as "99.5%". It is NaN if the annotation is absent or holds anything else. */
export const percentIn = (annotations: StringMap, key: string): number =>
  Number(/^\s*(\d{1,3}(?:\.\d+)?)\s*%\s*$/.exec(getOwn(annotations, key) ?? "")?.[1]);
