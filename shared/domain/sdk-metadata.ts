import { checkAnnotationSize, checkLabelKey, checkLabelValue } from "../agones/metadata.ts";
import { SDK_KEY_PREFIX } from "../agones/names.ts";
import type { StringMap } from "../agones/specs.ts";
import { quote } from "../support/quote.ts";
import type { SdkRequest } from "./sdk-call.ts";

/** Labels cannot be deleted through the SDK, and every service holds them all. */
export const MAX_LABELS = 1_000;
/** A label's name has 63 characters at most, and the prefix's `sdk-` takes four. */
const LONGEST_KEY = 59;

/** Why a game may not set this label or annotation beside `existing` ones, if it may not. */
export function metadataRefusal(
  { kind, key, value }: Extract<SdkRequest, { key: string }>,
  existing: StringMap,
): string | undefined {
  const storedKey = SDK_KEY_PREFIX + key;
  if (checkLabelKey(key).length > 0 || checkLabelKey(storedKey).length > 0) {
    const rule = `1 to ${LONGEST_KEY} letters, digits, '-', '_' or '.', starting and ending with a letter or digit`;
    return `invalid ${kind}: the key ${quote(key)} must be ${rule}, as it is stored behind ${SDK_KEY_PREFIX}`;
  }
  const [cause] = kind === "label" ? checkLabelValue(value) : checkAnnotationSize({ ...existing, [storedKey]: value });
  if (cause) return `invalid ${kind}: ${cause.message}`;
  if (kind === "label" && !Object.hasOwn(existing, storedKey) && Object.keys(existing).length >= MAX_LABELS) {
    return `invalid label: the server has ${MAX_LABELS} labels, which is the limit`;
  }
  return undefined;
}
