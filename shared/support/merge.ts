import { isRecord } from "./json.ts";
import { getOwn, sameValue } from "./records.ts";

export interface Merged {
  value: unknown;
  /** The paths that both sides changed, each in its own way. */
  conflicts: string[];
}

/** Joins the changes that two sides made to one JSON value. Maps merge key by key, and a list counts as one value. */
export function mergeChanges(base: unknown, ours: unknown, theirs: unknown, path: string): Merged {
  if (sameValue(base, ours)) return { value: theirs, conflicts: [] };
  if (sameValue(base, theirs) || sameValue(ours, theirs)) return { value: ours, conflicts: [] };
  const common = base ?? {};
  if (!isRecord(common) || !isRecord(ours) || !isRecord(theirs)) return { value: ours, conflicts: [path] };
  const fields = Object.keys({ ...theirs, ...ours }).map((key) => ({
    key,
    ...mergeChanges(getOwn(common, key), getOwn(ours, key), getOwn(theirs, key), `${path}.${key}`),
  }));
  return {
    value: Object.fromEntries(fields.flatMap(({ key, value }) => (value === undefined ? [] : [[key, value]]))),
    conflicts: fields.flatMap(({ conflicts }) => conflicts),
  };
}
