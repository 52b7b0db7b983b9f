import { expect, test } from "vitest";
import { budgetFor, budgetNeedsSnapshot, nextTrimPoint } from "./budget.ts";

const MB = 1_000_000;
const at = (...positions) => positions.map((position) => ({ position }));

test("the budget is half the limit, or what is set if that leaves room", () => {
  const budgets = [budgetFor(0, 100), budgetFor(70, 100), budgetFor(500, 100), budgetFor(500, Infinity)];
  expect([...budgets, budgetFor(0, Infinity)]).toEqual([50, 70, 80, 500, Infinity]);
});

test("a trim goes to the next snapshot, but never to the newest", () => {
  expect([nextTrimPoint(at(5, 7, 8, 9), 5), nextTrimPoint(at(5, 9), 5)]).toEqual([{ position: 7 }, undefined]);
});

test.each([
  ["an eighth of the budget was written", at(5, 9), 2, 0, 1, true],
  ["less was written", at(5, 9), 2, 0, 0.9, false],
  ["the log is over budget, with nowhere to trim", at(5, 9), 9, 0, 0, true],
  ["the log is over budget, and can be trimmed", at(5, 7, 9), 9, 0, 0, false],
  ["the snapshots alone are over budget", at(5, 9), 0.1, 9, 0, false],
])("whether a snapshot is needed when %s", (_when, stored, log, snapshots, grown, isNeeded) => {
  const usage = { logBytes: log * MB, snapshotBytes: snapshots * MB, matchIndexBytes: 0 };
  const status = { usage, budgetBytes: 8 * MB, grownBytes: grown * MB, first: 5, position: 10 };
  expect(budgetNeedsSnapshot(stored, status)).toBe(isNeeded);
});
