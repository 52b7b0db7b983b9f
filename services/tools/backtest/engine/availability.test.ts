// What an availability target promises, through the real rules. The demand is seeded, so each figure is always the same.
import { expect, test } from "vitest";
import { backtest, poissonDemand } from "../../../../test/support/backtests.ts";
import { buffer } from "../../../../test/support/scaled-fleet.ts";
import { START_MS } from "../../../../test/support/world.ts";

const HOUR = 3_600;
const annotations = { "matchyard.dev/availability-target": "99%" };

function play(policy, demand, options) {
  const { result, series } = backtest(policy, demand, options);
  const missedFrom = (seconds) => series.missed.slice((seconds * 1000) / series.stepMs).reduce((a, b) => a + b);
  return { ...result, missedPercent: (100 * result.missed) / result.requests, missedFrom };
}

const withTarget = (demand, options = {}) => play(buffer(1), demand, { annotations, ...options });

test("steady demand misses about 1%, with about the buffer that hindsight would choose", () => {
  const demand = poissonDemand(10 * HOUR, () => 5);
  const { missedPercent, idleServerHours } = withTarget(demand, { warmUpSeconds: HOUR });
  expect(missedPercent).toBeLessThan(1.25);
  // For Poisson demand of 5 a start time, 12 is the least buffer that misses under 1%, and 7 of those are Ready.
  expect(idleServerHours).toBeLessThan(7 * 9 * 1.1);
});

test("over a day, it idles less than a fixed buffer that misses more", () => {
  const demand = poissonDemand(24 * HOUR, (time) => 2.2 - 2 * Math.cos((2 * Math.PI * time) / (24 * HOUR)));
  const target = withTarget(demand);
  const fixed = play(buffer(8), demand);
  expect(target.missedPercent).toBeLessThan(1.25);
  expect(fixed.missedPercent).toBeGreaterThan(1);
  expect(target.idleServerHours).toBeLessThan(0.8 * fixed.idleServerHours);
});

test("a cold start misses only in its first minutes", () => {
  const { missedFrom, longestWaitSeconds } = withTarget(poissonDemand(HOUR / 2, () => 20));
  expect(missedFrom(180)).toBeLessThanOrEqual(6);
  expect(longestWaitSeconds).toBeLessThanOrEqual(61);
});

test("it catches up with a tenfold surge within minutes", () => {
  const { missedFrom, longestWaitSeconds } = withTarget(poissonDemand(1.5 * HOUR, (time) => (time < HOUR ? 3 : 30)));
  expect(missedFrom(HOUR + 180)).toBeLessThanOrEqual(8);
  expect(longestWaitSeconds).toBeLessThanOrEqual(61);
});

test("it learns from its misses that requests come in batches", () => {
  const demand = poissonDemand(12 * HOUR, () => 1).flatMap((request) => Array(4).fill(request));
  expect(withTarget(demand, { warmUpSeconds: 4 * HOUR }).missedPercent).toBeLessThan(2);
});

test("it follows a start time that jumps from 60 s to 240 s", () => {
  const startTimes = { fromMs: [START_MS, START_MS + HOUR * 1000], takesMs: [60_000, 240_000] };
  const { missedFrom } = withTarget(
    poissonDemand(2 * HOUR, () => 10),
    { startTimes },
  );
  expect(missedFrom(HOUR + 600)).toBeLessThanOrEqual(5);
});
