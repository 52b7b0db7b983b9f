import { expect, test } from "vitest";
import { temporaryFolder } from "../../test/support/folders.ts";
import { lockHolder, tryLock } from "./lock.ts";

test("the lock has one holder at a time", () => {
  const directory = temporaryFolder();
  const first = tryLock(directory);
  expect(tryLock(directory)).toBeUndefined();
  expect(lockHolder(directory)).toBe(process.pid);
  first.release();
  expect(lockHolder(directory)).toBeUndefined();
  expect(tryLock(directory)).toBeDefined();
  expect(tryLock(directory)).toBeUndefined();
});
