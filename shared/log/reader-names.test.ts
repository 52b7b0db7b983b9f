import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { NEWEST_LEVEL } from "../domain/format.ts";
import { levelOfReader, readerName } from "./reader-names.ts";

test("a consumer's name tells the level of its reader, in older and newer releases too", () => {
  const names = [readerName(), `reader-${randomUUID()}`, `reader-l13-${randomUUID()}`];
  expect(names.map(levelOfReader)).toEqual([NEWEST_LEVEL, 1, 13]);
});

test.each(["billing", "reader-of-billing", "reader-l2-", `my-reader-${randomUUID()}`])("%s is not ours", (name) => {
  expect(levelOfReader(name)).toBeUndefined();
});
