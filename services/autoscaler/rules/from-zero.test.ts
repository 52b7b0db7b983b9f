import { describe, expect, test } from "vitest";
import { applyManifests } from "../../../shared/domain/apply.ts";
import { autoscalerManifest, readObjects } from "../../../test/support/manifests.ts";
import { buffer, ofFleet, SCALER, ScaledFleet } from "../../../test/support/scaled-fleet.ts";
import { templateSpec } from "../../../test/support/world.ts";
import { autoscale } from "./autoscale.ts";

const created = (game) => game.logged("GameServerCreated").length;
const metadata = { labels: {}, annotations: {} };
const counts = {
  counters: { players: { count: "0", capacity: "4" } },
  lists: { players: { capacity: "4", values: [] } },
};
const spec = { template: { metadata, spec: templateSpec(counts) } };
const capacity = (type, limits = {}) => ({
  type,
  [type.toLowerCase()]: { key: "players", bufferSize: 0, maxCapacity: 400, ...limits },
});

describe.each([buffer(0), capacity("Counter"), capacity("List")])("a $type policy with a buffer of 0", (policy) => {
  test("starts one server for each waiter, and is back at zero when their matches end", () => {
    const game = new ScaledFleet(policy, { spec });
    const calls = [0, 1, 0].map((at) => game.request({ waitSeconds: 240, at }));
    expect(game.report().starting()).toHaveLength(3);
    game.wait(200).sync().start();
    // The autoscaler sees each allocation before the allocators report on it, and one reports before the other.
    for (const call of calls) game.check() && call.attempt();
    game.check().report([game.allocators[1]]).report();
    for (const { server } of calls) game.wait(600).sync().finish(server).check();
    expect([game.size(), game.servers(), created(game)]).toEqual([0, [], 3]);
  });

  test("keeps the server of a refused request through a slow start, and for a minute more", () => {
    const game = new ScaledFleet(policy, { spec });
    game.request();
    game.report().wait(300).sync().start().wait(59).sync();
    expect(game.ready()).toHaveLength(1);
    expect([game.wait(1).sync().size(), game.servers(), created(game)]).toEqual([0, [], 1]);
  });
});

test.each([
  ["with a key", { key: "k" }],
  ["without a key", {}],
  ["with short waits and no key", { waitSeconds: 1 }],
])("a caller that retries %s gets one server, and no second is started", (_name, options) => {
  const game = new ScaledFleet(buffer(0));
  for (let second = 0; second < 40; second++) {
    const call = game.request({ ...options, at: second % 2 });
    game.report().wait(1);
    if (options.waitSeconds) call.attempt();
  }
  // The last refusal is reported only after the retry has been served.
  if (!options.waitSeconds) game.request(options);
  expect(game.start().request(options).server).toBeDefined();
  game.check().report().wait(5).sync();
  expect(created(game)).toBe(1);
});

test("a waiter whose server another caller takes gets a new one", () => {
  const game = new ScaledFleet(buffer(0));
  game.request({ waitSeconds: 200 });
  game.report().wait(10).start().request({ at: 1 });
  const { wakeAtMs } = game.world.run(autoscale, { key: SCALER, isSync: false }).result;
  game.world.now = wakeAtMs;
  expect(game.check().starting()).toHaveLength(1);
});

test.each([
  [buffer(0, 0, 2), 2],
  [capacity("Counter", { maxCapacity: 11 }), 2],
])("the maximum of %j holds", (policy, most) => {
  const game = new ScaledFleet(policy, { spec });
  for (let index = 0; index < 9; index++) game.request({ waitSeconds: 60 });
  expect([game.report().servers().length, game.status().scalingLimited]).toEqual([most, true]);
});

test.each([
  [buffer(0, 2), 2],
  [capacity("List", { minCapacity: 5 }), 2],
])("the minimum of %j holds", (policy, fewest) => {
  expect(new ScaledFleet(policy, { spec }).wait(999).sync().servers()).toHaveLength(fewest);
});

test.each([
  ["Counter", () => ({ counters: { players: { action: "Increment", amount: "1" } } })],
  ["List", (index) => ({ lists: { players: { addValues: [`p${index}`] } } })],
])("under a %s policy, six players who share servers of four start two", (type, actionOf) => {
  const game = new ScaledFleet(capacity(type), { spec });
  const withRoom = { [`${type.toLowerCase()}s`]: { players: { minAvailable: "1" } } };
  const selectors = ["Allocated", "Ready"].map((state) => ({ ...ofFleet("f"), ...withRoom, state }));
  const calls = [0, 1, 2, 3, 4, 5].map((index) => game.request({ waitSeconds: 60, selectors, ...actionOf(index) }));
  game.report().wait(10).start();
  for (const call of calls) game.check() && call.attempt();
  game.check().report().wait(5).sync();
  expect([new Set(calls.map(({ server }) => server.name)).size, created(game)]).toEqual([2, 2]);
});

test("a scale-down delay is the quiet time", () => {
  const sizeAfter = (delay, seconds) => {
    const game = new ScaledFleet(buffer(0), { annotations: { "matchyard.dev/scale-down-delay": delay } });
    game.request();
    game.report().wait(60).start().sync();
    return game.wait(seconds).sync().size();
  };
  expect([sizeAfter("5s", 4), sizeAfter("5s", 5), sizeAfter("10m", 599), sizeAfter("10m", 600)]).toEqual([1, 0, 1, 0]);
});

test("a rollout does not grow a fleet that keeps a server for a retry", () => {
  const game = new ScaledFleet(buffer(0));
  game.request();
  game.report().wait(1).start().apply({ build: "2" });
  for (let round = 0; round < 5; round++) game.sync().check();
  expect([game.size(), game.converge().readyBuilds()]).toEqual([1, "2"]);
});

test("a plain buffer keeps Agones's size, however many requests wait", () => {
  const game = new ScaledFleet(buffer(2));
  for (let index = 0; index < 9; index++) game.wait(1).request({ waitSeconds: 60 });
  expect(game.report().size()).toBe(4);
});

test("at format level 1 a buffer of 0 is refused, since the fleet could never leave 0", () => {
  const { world } = new ScaledFleet(buffer(1));
  world.state.format = 1;
  const { result } = world.decide(applyManifests, readObjects([autoscalerManifest(buffer(0), {}, { fleetName: "f" })]));
  expect(JSON.stringify(result)).toContain("scaling from zero needs format level 2");
});
