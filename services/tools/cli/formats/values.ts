import { isRecord, stringifyJson } from "../../../../shared/support/json.ts";
import { compareText } from "../../../../shared/support/records.ts";

/** The same value with the keys of each map in order, as kubectl prints them. */
export function withSortedKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withSortedKeys);
  if (!isRecord(value)) return value;
  const entries = Object.entries(value).sort(([a], [b]) => compareText(a, b));
  return Object.fromEntries(entries.map(([key, item]) => [key, withSortedKeys(item)]));
}

/** Text is shown as it is, and anything else as JSON. */
export const textOf = (value: unknown): string =>
  typeof value === "string" ? value : stringifyJson(withSortedKeys(value));
