// Finds users' values by the names of their fields, wherever a template, an entity or a rule's input holds them.
import { createHmac } from "node:crypto";
import {
  AUTO_READY_ANNOTATION,
  DEV_ADDRESS_ANNOTATION,
  ERRORED_AT_ANNOTATION,
  LAST_ALLOCATED_ANNOTATION,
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
/** From this size a pseudonym is as long as its value: the allocator passes over a server whose annotations are full. */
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

const READ_BY_RULES = new Set([
  DEV_ADDRESS_ANNOTATION,
  LAST_ALLOCATED_ANNOTATION,
  ERRORED_AT_ANNOTATION,
  SCALE_DOWN_DELAY_ANNOTATION,
  AUTO_READY_ANNOTATION,
  RECYCLE_ANNOTATION,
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

function annotation(key: string, value: unknown, hide: Hide): unknown {
  // A game that sets the annotation "version" writes this key too.
  const isVersion = key === SDK_VERSION_ANNOTATION && /^\d+\.\d+\.\d+$/.test(String(value));
  return isVersion || READ_BY_RULES.has(key) ? value : hideAll(value, hide);
}

/** A kind of SDK call that is added later has its text hidden unless its fields are named above. */
function sdkRequest(request: Record<string, unknown>, hide: Hide): unknown {
  const { kind, key, value } = request;
  if (kind === "label") return request;
  if (kind === "annotation") return { ...request, value: annotation(`${SDK_KEY_PREFIX}${key}`, value, hide) };
  return mapValues(request, (item, field) => (KEPT_IN_REQUEST.has(field) ? item : hideAll(item, hide)));
}

/** `secret` is a field that holds values only here: a label selector has `values` too, and a toleration a `value`. */
function walk(value: unknown, hide: Hide, secret?: string): unknown {
  if (Array.isArray(value)) return value.map((item) => walk(item, hide, secret));
  if (!isRecord(value)) return value;
  return mapValues(value, (item, field) => {
    if (field === secret || LIST_VALUE_FIELDS.has(field)) return hideAll(item, hide);
    if (KEPT_FIELDS.has(field)) return item;
    // An autoscaler's URLs and module settings can hold credentials.
    if (field === "webhook" || field === "url") return walk(item, hide, "url");
    if (field === "wasm") return walk(item, hide, "config");
    if (field === "env") return walk(item, hide, "value");
    if (field === "players") return walk(item, hide, "ids");
    if (!isRecord(item)) return walk(item, hide, field === "lists" ? "values" : undefined);
    if (field === "lists") return mapValues(item, (list) => walk(list, hide, "values"));
    if (field === "annotations") return mapValues(item, (text, key) => annotation(key, text, hide));
    return field === "request" && "kind" in item ? sdkRequest(item, hide) : walk(item, hide);
  });
}

export const redactFields = <Value>(value: Value, hide: Hide): Value => walk(value, hide) as Value;
