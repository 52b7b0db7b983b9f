// Finds users' values by the names of their fields, wherever a template, an entity or a rule's input holds them.
import { createHmac } from "node:crypto";
import {
  AUTO_READY_ANNOTATION,
  AVAILABILITY_TARGET_ANNOTATION,
  CANARY_ANNOTATION,
  DEV_ADDRESS_ANNOTATION,
  ERRORED_AT_ANNOTATION,
  LAST_ALLOCATED_ANNOTATION,
  PAUSED_ANNOTATION,
  PROBE_ANNOTATIONS,
  RECYCLE_ANNOTATION,
  SCALE_DOWN_DELAY_ANNOTATION,
  SDK_KEY_PREFIX,
  SDK_VERSION_ANNOTATION,
} from "../../../shared/agones/names.ts";
import { isRecord } from "../../../shared/support/json.ts";
import { mapValues } from "../../../shared/support/records.ts";

/** Equal values get equal pseudonyms, so the rules decide as they did. */
export type Hide = (value: string) => string;

const PSEUDONYM_DIGITS = 20;
/**
 * From this size on, a pseudonym is padded to the length of its value. The allocator passes over a server whose
 * annotations are full, and must do so in the redacted log too.
 */
const PADDED_FROM_BYTES = 256;

export const pseudonyms =
  (key: Uint8Array): Hide =>
  (value) => {
    if (value === "") return value;
    const digest = createHmac("sha256", key).update(value, "utf16le").digest("hex");
    const pseudonym = `redacted-${digest.slice(0, PSEUDONYM_DIGITS)}`;
    const bytes = Buffer.byteLength(value);
    return bytes < PADDED_FROM_BYTES ? pseudonym : pseudonym.padEnd(bytes, ".");
  };

const ANNOTATIONS_READ_BY_RULES = new Set([
  DEV_ADDRESS_ANNOTATION,
  LAST_ALLOCATED_ANNOTATION,
  ERRORED_AT_ANNOTATION,
  SCALE_DOWN_DELAY_ANNOTATION,
  AUTO_READY_ANNOTATION,
  RECYCLE_ANNOTATION,
  CANARY_ANNOTATION,
  PAUSED_ANNOTATION,
  AVAILABILITY_TARGET_ANNOTATION,
  ...PROBE_ANNOTATIONS,
]);
const LIST_VALUE_FIELDS = new Set(["containsValue", "addValues", "deleteValues"]);
/** Maps whose keys users choose, and which hold nothing to hide. */
const KEPT_FIELDS = new Set(["labels", "matchLabels", "counters"]);
const KEPT_IN_REQUEST = new Set(["kind", "key", "name", "seconds", "message", "capacity", "count", "amount"]);

function hideAll(value: unknown, hide: Hide): unknown {
  if (typeof value === "string") return hide(value);
  if (Array.isArray(value)) return value.map((item) => hideAll(item, hide));
  return isRecord(value) ? mapValues(value, (item) => hideAll(item, hide)) : value;
}

function redactAnnotation(key: string, value: unknown, hide: Hide): unknown {
  // A game that sets the annotation "version" writes this key too.
  const isVersion = key === SDK_VERSION_ANNOTATION && /^\d+\.\d+\.\d+$/.test(String(value));
  return isVersion || ANNOTATIONS_READ_BY_RULES.has(key) ? value : hideAll(value, hide);
}

/** A kind of SDK call that is added later has its text hidden unless its fields are named above. */
function redactSdkRequest(request: Record<string, unknown>, hide: Hide): unknown {
  const { kind, key, value } = request;
  if (kind === "label") return request;
  if (kind === "annotation") return { ...request, value: redactAnnotation(`${SDK_KEY_PREFIX}${key}`, value, hide) };
  return mapValues(request, (item, field) => (KEPT_IN_REQUEST.has(field) ? item : hideAll(item, hide)));
}

/**
 * `secretField` names a field that is hidden at this level only. Such names have harmless uses elsewhere: a label
 * selector has `values` too, and a toleration has a `value`.
 */
function redactTree(value: unknown, hide: Hide, secretField?: string): unknown {
  if (Array.isArray(value)) return value.map((item) => redactTree(item, hide, secretField));
  if (!isRecord(value)) return value;
  return mapValues(value, (item, field) => {
    if (field === secretField || LIST_VALUE_FIELDS.has(field)) return hideAll(item, hide);
    if (KEPT_FIELDS.has(field)) return item;
    // An autoscaler's URLs and module settings can hold credentials.
    if (field === "webhook" || field === "url") return redactTree(item, hide, "url");
    if (field === "wasm") return redactTree(item, hide, "config");
    if (field === "env") return redactTree(item, hide, "value");
    if (field === "players") return redactTree(item, hide, "ids");
    if (!isRecord(item)) return redactTree(item, hide, field === "lists" ? "values" : undefined);
    if (field === "lists") return mapValues(item, (list) => redactTree(list, hide, "values"));
    if (field === "annotations") return mapValues(item, (text, key) => redactAnnotation(key, text, hide));
    return field === "request" && "kind" in item ? redactSdkRequest(item, hide) : redactTree(item, hide);
  });
}

export const redactFields = <Value>(value: Value, hide: Hide): Value => redactTree(value, hide) as Value;
