import { expect, test } from "vitest";
import { FLEET, GameFleet } from "../../../test/support/game-fleet.ts";
import { World } from "../../../test/support/world.ts";
import { fleetController } from "./fleet.ts";

const CANARY = { "matchyard.dev/canary": "25%" };
const rollingUpdate = (maxSurge, maxUnavailable) => ({
  strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge, maxUnavailable } },
});
const startCanary = (replicas, spec = {}) =>
  new GameFleet({ replicas, annotations: CANARY, spec }).wait(60).apply({ build: "2" }).converge();

test("both sides share one surge when a third template replaces a canary", () => {
  const game = startCanary(8, rollingUpdate(2, 0)).apply({ build: "3" });
  expect(game.settle().servers()).toHaveLength(10);
  expect(game.converge().readyBuilds()).toBe("11111133");
});

test("both sides share one surge when their node is cordoned", () => {
  const game = startCanary(8, rollingUpdate(2, 0));
  game.wait(1).world.node("node-1", undefined, { unschedulable: true });
  expect(game.wait(1).settle().servers()).toHaveLength(10);
});

test("a fleet of one, whose canary takes the surge, still leaves a cordoned node", () => {
  const game = startCanary(1);
  const before = game.ready().map(({ key }) => key);
  game.wait(1).world.node("node-1", undefined, { unschedulable: true });
  expect(game.wait(1).settle().servers()).toHaveLength(3);
  expect(game.converge().readyBuilds()).toBe("12");
  expect(game.ready().filter(({ key }) => before.includes(key))).toEqual([]);
});

test("an autoscaler that refills a buffer does not make the sides trade servers", () => {
  const game = startCanary(6);
  const removed = () => game.logged("ShutdownRequested").length;
  const before = removed();
  for (let matches = 1; matches <= 40; matches++) {
    game.wait(1).allocate();
    game
      .converge()
      .apply({ replicas: 6 + matches })
      .converge();
  }
  expect(removed() - before).toBeLessThanOrEqual(4);
  expect(game.fleet.rollout.canary.canary.started).toBeCloseTo(10, -0.5);
});

test("matches beyond the size of a split fleet are marked as overflow, the stable revision's first", () => {
  const game = startCanary(4, { allocationOverflow: { labels: { over: "yes" }, annotations: {} } });
  for (let match = 0; match < 4; match++) game.allocate();
  const marked = () => game.servers(({ labels }) => labels.over).map(({ labels }) => labels.build);
  game.apply({ replicas: 2 }).converge();
  expect(marked()).toEqual(["1", "1"]);
  game.apply({ replicas: 0 }).converge();
  expect(marked()).toHaveLength(4);
});

test("a rollout that is under way when the format level is raised goes on as a canary", () => {
  const game = new GameFleet({ replicas: 8, annotations: CANARY });
  game.world = new World();
  game.world.node();
  game.world.state.format = 1;
  game.apply({}).converge().wait(60).apply({ build: "2" }).settle().start();
  expect([game.fleet.rollout, game.readyBuilds()]).toEqual([undefined, "1111112222"]);
  game.world.state.format = 2;
  expect(game.converge().readyBuilds()).toBe("11111122");
  for (let match = 0; match < 8; match++) game.finish(game.wait(1).allocate()).converge();
  expect(game.fleet.rollout.canary).toMatchObject({ stable: { finished: 6 }, canary: { finished: 2 } });
});

test("a fleet that is deleted during a canary loses both sets, and is made again without a history", () => {
  const game = startCanary(4);
  game.world.given({ type: "FleetDeletionRequested", entity: FLEET, reason: "Deleted", message: "" });
  expect([game.converge().fleet, game.world.state.count("gss")]).toEqual([undefined, 0]);
  expect(game.apply({}).converge().readyBuilds()).toBe("2222");
  expect(game.fleet.rollout).toEqual({ revisions: [expect.objectContaining({ number: 1 })] });
});

test("of two replicas that decide the same step of a canary, only one counts", () => {
  const game = startCanary(8).apply({ replicas: 12 });
  const commits = [1, 2].map(() => game.world.decide(fleetController.rule, FLEET).commit);
  expect(commits.map((commit) => game.world.land(commit))).toEqual([true, false]);
  expect(game.converge().readyBuilds()).toBe("111111111222");
});
