import { expect, test } from "vitest";
import { autoscalerManifest, readObjects } from "../../../test/support/manifests.ts";
import { buffer, ScaledFleet } from "../../../test/support/scaled-fleet.ts";
import { WINDOW_MS } from "../demand.ts";
import { bufferForTarget, correctionAfter } from "./availability.ts";
import { estimateRate, estimateStartMs } from "./forecast.ts";

const NOW = 30 * 86_400_000;
const target = (text) => ({ "matchyard.dev/availability-target": text });

/** The demand of a fleet that has had this rate for a month. */
function steady(perMinute, more = {}) {
  const recent = Object.fromEntries(Object.entries(WINDOW_MS).map(([name, ms]) => [name, (perMinute * ms) / 60_000]));
  return { sinceMs: 0, requests: 0, missed: 0, lastRequestMs: NOW, recent, waiting: [], ...more };
}

function poissonTail(mean, from) {
  let term = Math.exp(-mean);
  let below = 0;
  for (let count = 0; count < from; count++) {
    below += term;
    term *= mean / (count + 1);
  }
  return 1 - below;
}

test.each([90, 99, 99.9])("for %s%, the buffer is within one server of the exact Poisson quantile", (targetPercent) => {
  for (const mean of [0.05, 0.5, 2, 9, 40, 200]) {
    const { servers } = bufferForTarget(steady(mean), { targetPercent, correction: 0, startMs: 60_000 }, NOW);
    const allowed = 1 - targetPercent / 100;
    expect(poissonTail(mean, servers + 1), `${mean}`).toBeLessThan(allowed);
    expect(poissonTail(mean, servers - 2), `${mean}`).toBeGreaterThan(allowed);
  }
});

test("a surge shows in the rate within a minute, and chance does not move it", () => {
  const withExtra = (count) => {
    const demand = steady(2);
    for (const name of Object.keys(demand.recent)) demand.recent[name] += count;
    return estimateRate(demand, NOW, 1).perMs * 60_000;
  };
  expect(withExtra(2)).toBeLessThan(2.1);
  expect(withExtra(18)).toBeGreaterThan(18);
});

test("overdue servers raise the start time before any is Ready, unless a newer one has overtaken them", () => {
  const starts = { meanMs: 60_000, weight: 4, lastMs: NOW - 600_000, newestCreatedMs: NOW - 660_000 };
  const estimate = (...ageSeconds) =>
    estimateStartMs(
      steady(2, { starts }),
      ageSeconds.map((age) => ({ createdMs: NOW - age * 1_000 })),
      NOW,
    ) / 1_000;
  expect([estimate(), estimate(10, 50), estimate(240, 240, 240, 240), estimate(700)]).toEqual([60, 60, 150, 60]);
});

test("misses raise the correction, an outage does so only by a bounded step, and success lowers it again", () => {
  const need = { servers: 6, requestsPerMinute: 2, startMs: 60_000 };
  const totals = { requests: 0, missed: 0 };
  let correction = correctionAfter(undefined, steady(2, totals), 99, need);
  const after = (requests, missed) => {
    totals.requests += requests;
    totals.missed += missed;
    correction = correctionAfter(correction, steady(2, totals), 99, need);
    return correction.deviations;
  };
  expect(after(2_000, 19)).toBeCloseTo(0);
  expect([after(5, 5), after(900, 900), after(900, 900)]).toEqual([expect.closeTo(0.2), 0.8, 0.8]);
  expect([after(1_000, 0), after(100_000, 0)]).toEqual([expect.closeTo(0.42), -0.5]);
});

function busyFleet(policy) {
  const game = new ScaledFleet(policy, { annotations: target("99%") });
  for (let index = 0; index < 12; index++) {
    game.request();
    game.report().wait(20).start().sync();
  }
  return game;
}

test("the size follows the requests and the measured start time, and is back at the floor after a quiet hour", () => {
  const game = busyFleet(buffer(2));
  expect(game.logged("FleetScaled").at(-1).message).toMatch(
    /^Buffer policy: [23]\.\d requests a minute and 20 s to start need 5 Ready$/,
  );
  expect([game.ready().length, game.wait(3_600).sync().ready().length]).toEqual([5, 2]);
  const records = game.world.records.length;
  expect(game.wait(30).sync().wait(86_400).sync().world.records.length - records).toBeLessThanOrEqual(1);
});

test("the maximum holds, and the misses that it causes teach the rule nothing", () => {
  const game = busyFleet(buffer(1, 0, 1));
  expect(game.fleet.demand.missed).toBeGreaterThan(0);
  expect([game.size(), game.status().correction.deviations]).toEqual([1, 0]);
});

test.each([
  ["0.99", buffer(1), 'must be a percentage from 50% to 99.999%, such as "99%", not "0.99"'],
  ["100%", buffer(1), "from 50% to 99.999%"],
  ["99%", { type: "Webhook", webhook: { url: "http://127.0.0.1:1" } }, "needs a Buffer policy"],
  ["99%", { type: "Schedule" }, "schedule: is required"],
])("the target %s is refused on %j", (text, policy, cause) => {
  expect(() => readObjects([autoscalerManifest(policy, { annotations: target(text) })])).toThrow(cause);
});
