import fc from "fast-check";
import { expect, test } from "vitest";
import { readyServer, World } from "../../../test/support/world.ts";
import { moveHorizon } from "./horizon.ts";
import { agesByStamps, KEPT_NEWEST, PERIODS, snapshotIsDue, surplusSnapshots, trimPoint } from "./retention.ts";

const policy = { retentionMs: 1_400, snapshotMs: 50, snapshotRecords: 3 };
const at = (position, timeMs) => ({ position, timeMs, storedMs: timeMs });
const aged = (stored, now) => stored.map((snapshot) => Object.assign(snapshot, { ageMs: now - snapshot.timeMs }));

test("a snapshot is due by time or by records, and never for the horizon alone", () => {
  const world = new World().given(readyServer("a")).given(readyServer("b")).given(readyServer("c"));
  const due = (stored, now, trimmed = false) =>
    snapshotIsDue(world.state, aged(stored, now), policy, { runningMs: now, trimmed });
  expect([due([], 0), due([at(1, 0)], 49), due([at(1, 0)], 50)]).toEqual([true, false, true]);
  expect(world.run(moveHorizon, 1).events).toEqual([]);
  expect(world.run(moveHorizon, 2).events).toEqual([{ type: "HorizonMoved", entity: "log/horizon", position: 2 }]);
  expect(world.run(moveHorizon, 2).events).toEqual([]);
  expect(due([at(2, 0), at(3, 0)], 1e9, true)).toBe(false);
  expect(due([at(3, 0)], 0, true)).toBe(true);
});

test("the retention is kept, a fallback remains, and the snapshots stay few", () => {
  const gaps = fc.array(fc.oneof(fc.nat(40), fc.nat(400)), { minLength: 100, maxLength: 200 });
  const holds = (steps) => {
    let stored = [];
    let now = 0;
    let trims = 0;
    for (const [position, gap] of steps.entries()) {
      now += gap;
      stored.push(at(position, now));
      const base = trimPoint(aged(stored, now), policy);
      if (base) {
        trims++;
        expect(now - base.timeMs).toBeGreaterThanOrEqual(policy.retentionMs);
        stored = stored.slice(stored.indexOf(base));
      }
      const dropped = surplusSnapshots(stored, policy);
      stored = stored.filter((snapshot) => !dropped.includes(snapshot));
      if (base) expect([stored[0], stored.length >= 2]).toEqual([base, true]);
      expect(stored.length).toBeLessThanOrEqual(2 * (PERIODS + 2) + KEPT_NEWEST);
    }
    expect(trims).toBeGreaterThan(0);
  };
  fc.assert(fc.property(gaps, holds), { seed: 3, numRuns: 20 });
  expect(trimPoint(aged([at(5, 0)], 1e9), policy)).toBeUndefined();
});

test("snapshots stay spread over a log that is written within one period", () => {
  let stored = [];
  for (let position = 1; position <= 1_000; position++) {
    stored.push(at(position, 0));
    const dropped = surplusSnapshots(stored, policy);
    stored = stored.filter((snapshot) => !dropped.includes(snapshot));
  }
  expect(stored.map(({ position }) => position)).toEqual([1, 128, 256, 384, 512, 640, 768, 896, 998, 999, 1_000]);
});

const DAY_MS = 86_400_000;
const weekPolicy = { retentionMs: 7 * DAY_MS, snapshotMs: 600_000 };

test.each([
  ["steady clocks", [0, 0.5, 1, 1.5], 2, [2, 1.5, 1, 0.5]],
  ["a jump forwards before the start", [0, 0.5, 1], 400, [2, 1.5, 1]],
  ["a jump forwards between snapshots", [0, 0.5, 400, 400.5], 401, [2.5, 2, 1, 0.5]],
  ["a jump back before the start", [400, 400.5], 1, [0, 0]],
  ["one stamp far ahead", [0, 400, 1], 1.5, [1.5, 0.5, 0.5]],
])("ages in days after %s", (_what, stamps, now, ages) => {
  const stored = stamps.map((days) => ({ timeMs: days * DAY_MS, storedMs: days * DAY_MS }));
  expect(agesByStamps(stored, weekPolicy, now * DAY_MS).map((ageMs) => ageMs / DAY_MS)).toEqual(ages);
});

test("of a snapshot's two stamps, the later counts", () => {
  const stored = [
    { timeMs: 0, storedMs: 900 },
    { timeMs: 950, storedMs: 0 },
  ];
  expect(agesByStamps(stored, weekPolicy, 1_000)).toEqual([100, 50]);
});
