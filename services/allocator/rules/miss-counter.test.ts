import { expect, test } from "vitest";
import { MAX_WAITING_REQUESTS } from "../../../shared/domain/demand.ts";
import { selectorFor } from "../../../test/support/game-fleet.ts";
import { buffer, ofFleet, ScaledFleet } from "../../../test/support/scaled-fleet.ts";
import { fleetSpec } from "../../../test/support/world.ts";

/** Its only server has a match, and it cannot grow. */
function fullFleet() {
  const game = new ScaledFleet(buffer(1, 0, 1));
  game.wait(1).request();
  return game.check();
}

test("a request that is served at once leaves nothing to report", () => {
  const game = fullFleet();
  expect(game.allocators.map(({ hasReports }) => hasReports)).toEqual([false, false]);
  expect(game.fleet.demand).toMatchObject({ requests: 1, missed: 0 });
});

test("retries under one key are one request, on any allocator, and its wait runs from the first try", () => {
  const game = fullFleet();
  // The first two tries are in the same interval, so neither allocator knows of the other's.
  game.request({ key: "k", at: 0 });
  game.request({ key: "k", at: 1 });
  for (let second = 0; second < 20; second++) game.report().wait(1).request({ key: "k", at: 0 });
  game.finish(game.servers()[0]).check().converge();
  expect(game.request({ key: "k", at: 1 }).server).toBeDefined();
  expect(game.report().totals()).toMatchObject({ missed: 1, served: 1, refusals: 22, totalWaitMs: 20_000 });
  expect(game.fleet.demand).toMatchObject({ requests: 2, missed: 1, waiting: [] });
});

test("an allocator that never saw the first try counts the retry as served", () => {
  const game = fullFleet();
  game.request({ key: "k", at: 0 });
  game.report().wait(7).finish(game.servers()[0]).check().converge();
  game.request({ key: "k", at: 1 });
  expect(game.report().totals()).toMatchObject({ missed: 1, served: 1, totalWaitMs: 7_000 });
});

test("a wait that runs out is a refusal, with its length", () => {
  const game = fullFleet();
  const call = game.request({ waitSeconds: 90 });
  game.report().wait(90);
  call.attempt();
  expect(game.report().logged("UnmetDemandCounted")).toMatchObject([
    { missed: 1, refusals: 0, waiting: [{ share: 1 }] },
    { missed: 0, served: 0, refusals: 1, longestWaitMs: 90_000 },
  ]);
  expect(game.fleet.demand.waiting).toEqual([]);
});

test("a flood is counted in full by one event, whose list is bounded", () => {
  const game = fullFleet();
  const keys = Array.from({ length: MAX_WAITING_REQUESTS + 200 }, (_, index) => `k${index}`);
  for (const key of [...keys, ...keys]) game.request({ key });
  expect(game.report().logged("UnmetDemandCounted")).toMatchObject([
    { missed: keys.length, refusals: 2 * keys.length, waiting: { length: MAX_WAITING_REQUESTS } },
  ]);
});

test("refusals without a key are each reported, but teach the autoscaler of only one", () => {
  const game = fullFleet();
  for (let second = 0; second < 30; second++) game.wait(1).report().request();
  expect(game.report().totals().missed).toBe(30);
  expect(game.fleet.demand).toMatchObject({ requests: 2, missed: 1 });
});

test.each([
  ["the template's labels", [selectorFor({ build: "1" })], { missed: 1 }],
  ["no labels", [selectorFor()], { missed: 1 }],
  ["a label that the game will set", [selectorFor({ build: "1", "agones.dev/sdk-map": "x" })], { missed: 1 }],
  ["a later selector", [selectorFor({ build: "2" }), selectorFor({ build: "1" })], { missed: 1 }],
  ["the fleet, with a label that it lacks", [selectorFor({ "agones.dev/fleet": "f", a: "b" })], { unsuitable: 1 }],
  ["the fleet, with a counter that it lacks", [{ ...ofFleet("f"), counters: { a: {} } }], { unsuitable: 1 }],
  ["no fleet", [ofFleet("other")], {}],
])("a request with %s is counted accordingly", (_name, selectors, expected) => {
  const game = fullFleet();
  game.request({ selectors });
  expect(game.report().totals()).toMatchObject({ missed: 0, unsuitable: 0, ...expected });
});

test("a request that falls back on another fleet is a miss of the one that it preferred, and wakes that", () => {
  const game = new ScaledFleet(buffer(0));
  const metadata = { labels: {}, annotations: {} };
  game.world.given({ type: "FleetApplied", entity: "fleet/default/g", uid: "g", metadata, spec: fleetSpec(2) });
  game.converge().wait(1);
  game.request({ selectors: [ofFleet("g"), ofFleet("f")] });
  expect(game.report().totals().missed).toBe(0);
  expect(game.request({ selectors: [ofFleet("f"), ofFleet("g")] }).server).toBeDefined();
  expect(game.report().totals()).toMatchObject({ missed: 1, passedOn: 1, refusals: 0 });
  expect(game.size()).toBe(1);
});

test("nothing is counted on a log that release 0.1.0 may share", () => {
  const game = fullFleet();
  game.world.state.format = 1;
  game.request({ key: "k" });
  expect(game.allocators[0].hasReports).toBe(false);
});
