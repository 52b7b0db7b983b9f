import { expect, test } from "vitest";
import { GameFleet } from "../../../test/support/game-fleet.ts";

/** Runs in steps of half a second. Servers start in one step, and those of the given builds die 4 s after Ready. */
function run(game, seconds, badBuilds) {
  let crashes = 0;
  for (let step = 0; step < 2 * seconds; step++) {
    game.wait(0.5).start();
    const isDue = ({ labels, readiedMs }) => badBuilds.includes(labels.build) && game.world.now - readiedMs >= 4_000;
    for (const server of game.servers(isDue)) {
      game.crash(server);
      crashes += 1;
    }
    game.settle();
  }
  return crashes;
}

test("a new build that dies after 4 s crashes at most 10 times in 45 s, and the good build serves again", () => {
  const game = new GameFleet({ replicas: 3 }).apply({ build: "2" }).settle();
  expect(run(game, 45, ["2"])).toBeLessThanOrEqual(10);
  expect(game.ready("1")).toHaveLength(3);
  expect(game.progress()).toMatchObject({ status: "False", reason: "CrashLoopBackOff" });
  expect(game.progress().message).toMatch(
    /^revision 2: servers still die within 4 s of .*GameCrashed.*revision 1 serves/,
  );
  expect(run(game, 3_600, ["2"])).toBeLessThanOrEqual(16);
  expect(game.ready("1")).toHaveLength(3);
  expect(game.fleet.spec.template.metadata.labels.build).toBe("2");
});

test("a trial server gets a match only when no good server is Ready", () => {
  const game = new GameFleet({ replicas: 3 }).apply({ build: "2" }).settle();
  run(game, 12, ["2"]);
  while (game.ready("2").length === 0) run(game, 0.5, ["2"]);
  expect([1, 2, 3, 4].map(() => game.allocate().labels.build)).toEqual(["1", "1", "1", "2"]);
});

test("the rollout goes on once a trial server survives", () => {
  const game = new GameFleet({ replicas: 3 }).apply({ build: "2" }).settle();
  run(game, 15, ["2"]);
  run(game, 30, []);
  expect(game.logged("GameServerSetRecovered")).toHaveLength(1);
  expect([game.readyBuilds(), game.progress().reason]).toEqual(["222", "Complete"]);
  expect(game.world.state.count("gss")).toBe(1);
});

test("a trial server that finishes a match ends the crash loop too", () => {
  const game = new GameFleet({ replicas: 3 });
  run(game, 12, ["1"]);
  while (game.ready().length === 0) run(game, 0.5, ["1"]);
  expect(game.progress().reason).toBe("CrashLoopBackOff");
  expect(game.finish(game.allocate()).converge().readyBuilds()).toBe("111");
});

test("a build that was replaced before its crash loop showed is not the last good one", () => {
  const game = new GameFleet({ replicas: 3 }).apply({ build: "2" }).converge().apply({ build: "3" }).settle();
  run(game, 45, ["2", "3"]);
  expect(game.ready("1")).toHaveLength(3);
});

test("a template that has served for long backs off, but its fleet does not go back to the one before", () => {
  const game = new GameFleet({ replicas: 3 }).apply({ build: "2" }).converge().wait(3_600);
  expect(run(game, 45, ["2"])).toBeLessThanOrEqual(13);
  expect(game.progress().reason).toBe("CrashLoopBackOff");
  expect(game.servers(({ labels }) => labels.build === "1")).toEqual([]);
});

test("under Recreate, the old template is not refilled", () => {
  const game = new GameFleet({ replicas: 3, spec: { strategy: { type: "Recreate" } } }).apply({ build: "2" }).settle();
  expect(run(game, 45, ["2"])).toBeLessThanOrEqual(10);
  expect([game.progress().reason, game.ready("1")]).toEqual(["CrashLoopBackOff", []]);
});

test("a fix replaces the refilled servers, with the usual rolling update", () => {
  const game = new GameFleet({ replicas: 3 }).apply({ build: "2" }).settle();
  run(game, 15, ["2"]);
  expect(game.apply({ build: "3" }).converge().readyBuilds()).toBe("333");
  expect(game.world.state.count("gss")).toBe(1);
});

test("one blow that kills every server is no crash loop", () => {
  const game = new GameFleet({ replicas: 5 });
  for (const server of game.wait(1).ready()) game.crash(server);
  expect(game.wait(1).converge().ready()).toHaveLength(5);
});

test("a few early crashes in a large fleet are no crash loop", () => {
  const game = new GameFleet({ replicas: 40 });
  for (let count = 0; count < 10; count++) game.wait(1).crash(game.ready().at(-1)).converge();
  expect(game.logged("GameServerSetCrashLooped")).toEqual([]);
});

test.each(["NodeMigration", "PodDeleted", "PodFailed"])("servers that end by %s are no crash loop", (reason) => {
  const game = new GameFleet({ replicas: 1 });
  for (let count = 0; count < 6; count++) game.wait(1).crash(game.ready()[0], reason).converge();
  expect(game.logged("GameServerSetCrashLooped")).toEqual([]);
});

test("a game that keeps exiting with 0 is in a crash loop only if it has had no match", () => {
  const exitRepeatedly = (pick) => {
    const game = new GameFleet({ replicas: 1 });
    for (let count = 0; count < 3; count++) {
      game
        .wait(1)
        .world.given({ type: "ShutdownRequested", entity: pick(game).key, reason: "GameFinished", message: "" });
      game.converge();
    }
    return game.progress().reason;
  };
  expect(exitRepeatedly((game) => game.ready()[0])).toBe("CrashLoopBackOff");
  expect(exitRepeatedly((game) => game.allocate())).toBe("Complete");
});

test("a set that is deleted during its crash loop comes back on trial, and can recover", () => {
  const game = new GameFleet({ replicas: 3 }).apply({ build: "2" }).settle();
  run(game, 15, ["2"]);
  const { entity } = game.logged("GameServerSetCrashLooped")[0];
  game.world.given({ type: "GameServerSetDeletionRequested", entity, reason: "Deleted", message: "" });
  run(game, 2, []);
  expect([game.readyBuilds(), game.progress().reason]).toEqual(["1112", "CrashLoopBackOff"]);
  run(game, 70, []);
  expect([game.readyBuilds(), game.progress().reason]).toEqual(["222", "Complete"]);
});

test("a revision that is refilled has left its old crash loop behind, so a canary is compared with it", () => {
  const game = new GameFleet({ replicas: 3 }).wait(3_600);
  run(game, 15, ["1"]);
  game.apply({ build: "2" }).converge();
  run(game, 15, ["2"]);
  game.apply({ build: "3", annotations: { "matchyard.dev/canary": "25%" } });
  expect(game.converge().readyBuilds()).toBe("113");
});

test("a build whose trial server survived by luck, long after its start, still falls back", () => {
  const game = new GameFleet({ replicas: 3 }).apply({ build: "2" }).settle();
  run(game, 15, ["2"]);
  game.wait(3_600).converge().wait(60).converge();
  expect(game.logged("GameServerSetRecovered")).toHaveLength(1);
  run(game, 45, ["2"]);
  expect(game.ready("1")).toHaveLength(3);
});

test.each(["promote", "resume"])("a build that was held back for an hour falls back after a %s", (action) => {
  const annotations = action === "promote" ? { "matchyard.dev/canary": "25%" } : {};
  const game = new GameFleet({ replicas: 4, annotations }).apply({ build: "2" }).settle();
  if (action === "resume") game.control("pause");
  game.converge().wait(3_600).control(action);
  run(game, 45, ["2"]);
  expect(game.ready("1")).toHaveLength(4);
});
