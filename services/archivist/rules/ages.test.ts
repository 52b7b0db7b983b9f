import { expect, test } from "vitest";
import { agesByStamps } from "./ages.ts";

const DAY_MS = 86_400_000;
const policy = { retentionMs: 7 * DAY_MS, snapshotMs: 600_000 };

test.each([
  ["steady clocks", [0, 0.5, 1, 1.5], 2, [2, 1.5, 1, 0.5]],
  ["a jump forwards before the start", [0, 0.5, 1], 400, [2, 1.5, 1]],
  ["a jump forwards between snapshots", [0, 0.5, 400, 400.5], 401, [2.5, 2, 1, 0.5]],
  ["a jump back before the start", [400, 400.5], 1, [0, 0]],
  ["one stamp far ahead", [0, 400, 1], 1.5, [1.5, 0.5, 0.5]],
])("ages in days after %s", (_what, stamps, now, ages) => {
  const stored = stamps.map((days) => ({ timeMs: days * DAY_MS, storedMs: days * DAY_MS }));
  expect(agesByStamps(stored, policy, now * DAY_MS).map((ageMs) => ageMs / DAY_MS)).toEqual(ages);
});

test("of a snapshot's two stamps, the later counts", () => {
  const stored = [
    { timeMs: 0, storedMs: 900 },
    { timeMs: 950, storedMs: 0 },
  ];
  expect(agesByStamps(stored, policy, 1_000)).toEqual([100, 50]);
});
