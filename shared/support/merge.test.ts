import { expect, test } from "vitest";
import { mergeChanges } from "./merge.ts";

test("changes to different keys join, and those to one key or one list conflict", () => {
  const base = { a: 1, b: { c: 1, d: 1 }, list: [1, 2] };
  const merge = (ours, theirs) => mergeChanges(base, { ...base, ...ours }, { ...base, ...theirs }, "spec");
  expect(merge({ a: 2, b: { c: 1 } }, { a: 2, b: { c: 3, d: 1 }, e: 1 })).toStrictEqual({
    value: { a: 2, b: { c: 3 }, list: [1, 2], e: 1 },
    conflicts: [],
  });
  const { conflicts } = merge({ b: { c: 1 }, list: [0, 2] }, { b: { c: 1, d: 2 }, list: [1, 3] });
  expect(conflicts).toEqual(["spec.b.d", "spec.list"]);
});
