import { expect, test } from "vitest";
import { buffer, ScaledFleet } from "../../../test/support/scaled-fleet.ts";
import { templateSpec } from "../../../test/support/world.ts";
import { fleetController } from "../../fleet/rules/fleet.ts";

const spec = {
  template: {
    metadata: { labels: {}, annotations: {} },
    spec: templateSpec({ counters: { rooms: { count: "0", capacity: "1" } } }),
  },
};
const takesRoom = { counters: { rooms: { action: "Increment", amount: "1" } } };
const counter = { type: "Counter", counter: { key: "rooms", bufferSize: 2, maxCapacity: 99 } };
const readyNames = (game) => game.ready().map(({ name }) => name);

function withMatch(policy, options = {}) {
  const game = new ScaledFleet(policy, { spec, ...options });
  const { server } = game.wait(1).request(takesRoom);
  game.check().converge();
  return { game, server };
}

test.each([
  [buffer(2), "finish"],
  [buffer(2), "crash"],
  [counter, "finish"],
  [{ type: "Chain", chain: [{ type: "Schedule", schedule: { policy: buffer(2) } }] }, "finish"],
])("under %j, a match that ends (%s) leaves the same two Ready servers, and starts none", (policy, end) => {
  const { game, server } = withMatch(policy);
  const before = readyNames(game);
  // This holds while the autoscaler is away, too.
  expect(game[end](server).settle().servers()).toHaveLength(2);
  expect(game.check().size()).toBe(2);
  expect([readyNames(game.wait(30).sync()), game.logged("GameServerCreated").length]).toEqual([before, 3]);
});

test.each([
  ["the minimum", buffer(2, 3), {}],
  ["a buffer that the maximum had cut", buffer(2, 0, 2), {}],
  ["a scale-down delay", buffer(2), { "matchyard.dev/scale-down-delay": "5m" }],
])("the server is replaced if %s asks for that", (_name, policy, annotations) => {
  const { game, server } = withMatch(policy, { annotations });
  expect(game.finish(server).settle().starting()).toHaveLength(1);
});

test("a Ready server that crashes is replaced", () => {
  const { game } = withMatch(buffer(2));
  expect(game.wait(61).crash(game.ready()[0]).settle().starting()).toHaveLength(1);
});

test("a fleet that holds back looks again, since a counter that fills the buffer does not wake it", () => {
  const { game, server } = withMatch(counter);
  game.finish(server).settle();
  expect(game.world.run(fleetController.rule, game.fleet.key).result).toBe(game.world.now + 1_000);
});
