import { describe, expect, test } from "vitest";
import { DEFAULT_CANARY_POLICY } from "../../../shared/domain/canary-odds.ts";
import { canaryPolicyIn } from "../../../shared/settings/sections/canary.ts";
import { DEFAULT_SETTINGS } from "../../../shared/settings/settings.ts";
import { GameFleet, selectorFor } from "../../../test/support/game-fleet.ts";

const CANARY = { "matchyard.dev/canary": "25%" };

const startCanary = (replicas = 8, annotations = CANARY) =>
  new GameFleet({ replicas, annotations }).wait(60).apply({ build: "2" }).converge();

/** Plays matches one after another, and returns the build of each. `end` ends those of build 2. */
function play(game, count, end = (server) => game.finish(server), request = {}) {
  let builds = "";
  for (let match = 0; match < count; match++) {
    const server = game.wait(61).allocate(request);
    builds += server.labels.build;
    if (server.labels.build === "2") end(server);
    else game.finish(server);
    game.converge();
  }
  return builds;
}

const countOf = (build, builds) => builds.split(build).length - 1;

function rolledBack() {
  const game = startCanary();
  play(game, 20, game.crash);
  return game;
}

test("the policy's defaults are those of the settings", () => {
  expect(canaryPolicyIn(DEFAULT_SETTINGS)).toEqual(DEFAULT_CANARY_POLICY);
});

test("a fleet's first template has no canary, and the next gets its share of the servers", () => {
  expect(new GameFleet({ replicas: 8, annotations: CANARY }).progress().reason).toBe("Complete");
  expect([1, 2, 8].map((replicas) => startCanary(replicas).readyBuilds())).toEqual(["12", "12", "11111122"]);
});

test("stable servers beyond maxUnavailable stay until the canary's are Ready", () => {
  const game = new GameFleet({ replicas: 8 }).apply({ build: "2", annotations: { "matchyard.dev/canary": "75%" } });
  expect(game.settle().readyBuilds()).toBe("111111");
  expect(game.servers()).toHaveLength(10);
  expect(game.converge().readyBuilds()).toBe("11222222");
});

describe("the share of allocations", () => {
  const ofFleet = selectorFor({ "agones.dev/fleet": "f" });
  test.each([
    ["Packed", {}],
    ["Distributed", { scheduling: "Distributed" }],
    ["with a spread", { spread: 8 }],
    ["with no labels", { selectors: [selectorFor()] }],
    ["with the new build preferred", { selectors: [selectorFor({ build: "2" }), ofFleet] }],
    ["with the old build preferred", { selectors: [selectorFor({ build: "1" }), ofFleet] }],
    ["with running matches preferred", { selectors: [{ ...ofFleet, state: "Allocated" }, ofFleet] }],
  ])("holds %s", (_name, request) => {
    const onCanary = countOf("2", play(startCanary(2), 80, undefined, request));
    expect(Math.abs(onCanary - 20)).toBeLessThanOrEqual(1);
  });

  test("gives way when a side has no Ready server, or none that the request takes", () => {
    const game = startCanary(4);
    expect([1, 2, 3, 4].map(() => game.allocate().labels.build).sort()).toEqual(["1", "1", "1", "2"]);
    expect(play(startCanary(), 8, undefined, { selectors: [selectorFor({ build: "1" })] })).toBe("11111111");
  });
});

test("a build that loses every match is rolled back after three, and no other match or spec is touched", () => {
  const game = startCanary();
  const running = game.allocate({ selectors: [selectorFor({ build: "2" })] });
  const { spec, generation } = game.fleet;
  expect(countOf("2", play(game, 40, game.crash))).toBe(3);
  expect(game.logged("CanaryRolledBack")).toMatchObject([
    { revision: 2, reason: "Evidence", evidence: { stableRevision: 1, canary: { started: 4, lost: 3 } } },
  ]);
  expect(game.world.state.server(running.key).state).toBe("Allocated");
  expect(game.fleet).toMatchObject({ spec, generation });
  expect(game.readyBuilds()).toBe("1111111");
  expect(game.progress()).toMatchObject({ status: "False", reason: "CanaryRolledBack" });
  expect(game.progress().message).toMatch(
    /^revision 2 lost 3 of 3 matches \(with 1 more running\), and revision 1 lost 0/,
  );
});

test("a good build is promoted, and then replaces the old one", () => {
  const game = startCanary();
  expect(game.progress().message).toContain("waiting for about 43 more matches to finish on it");
  play(game, 220);
  expect(game.logged("CanaryPromoted")).toMatchObject([{ revision: 2, reason: "Evidence" }]);
  expect([game.readyBuilds(), game.progress().reason]).toEqual(["22222222", "Complete"]);
});

test("promotion waits for the canary's first matches, but not for ever", () => {
  const game = startCanary();
  game.allocate({ selectors: [selectorFor({ build: "2" })] });
  play(game, 220);
  expect(game.progress().message).toContain("waiting for 1 of its first 40 matches to end");
  expect(game.wait(7_200).converge().logged("CanaryPromoted")).toHaveLength(1);
});

test.each([
  ["a migration", (game, server) => game.crash(server, "NodeMigration")],
  ["an eviction", (game, server) => game.crash(server, "PodFailed")],
  [
    "a delete",
    (game, { key }) =>
      game.world.given({ type: "GameServerDeletionRequested", entity: key, reason: "Deleted", message: "" }),
  ],
  [
    "a lapsed claim",
    (game, { key }) => game.world.given({ type: "ShutdownRequested", entity: key, reason: "Unclaimed", message: "" }),
  ],
])("%s is not held against the build, nor for it", (_name, end) => {
  const game = startCanary();
  expect(
    countOf(
      "2",
      play(game, 40, (server) => end(game, server)),
    ),
  ).toBeGreaterThan(8);
  const { verdict, canary, firstRunning } = game.fleet.rollout.canary;
  expect([verdict, canary.lost, canary.finished, firstRunning]).toEqual([undefined, 0, 0, 0]);
  expect(canary.started).toBe(canary.excluded);
});

test("an outage that ends the matches of both builds rolls nothing back", () => {
  const game = startCanary();
  for (let match = 0; match < 60; match++) game.crash(game.wait(61).allocate()).converge();
  expect(game.fleet.rollout.canary).toMatchObject({ canary: { lost: 15 } });
  expect(game.logged("CanaryRolledBack")).toEqual([]);
});

describe("a revision that was rolled back", () => {
  test("stays so through an apply, a scaling, and the loss of the annotation", () => {
    const game = rolledBack();
    expect(game.apply({}).converge().readyBuilds()).toBe("11111111");
    expect(
      game.apply({ replicas: 0 }).converge().apply({ replicas: 2, annotations: {} }).converge().readyBuilds(),
    ).toBe("11");
  });

  test("gives way to a new template, which is compared with the stable one", () => {
    const game = rolledBack().apply({ build: "3" }).converge();
    expect([game.readyBuilds(), game.logged("RolloutStarted").at(-1).previous]).toEqual(["11111133", 1]);
  });

  test("is dropped, with no canary and no new server, when the spec goes back", () => {
    const game = rolledBack();
    const before = game.ready();
    expect(game.apply({ build: "1" }).converge().ready()).toEqual(before);
    expect(game.progress().reason).toBe("Complete");
    expect(game.fleet.rollout.revisions.map(({ number }) => number)).toEqual([2, 3]);
  });

  test("is retried at once, even if its lost matches made a crash loop", () => {
    const game = startCanary();
    for (let match = 0; match < 3; match++) game.finish(game.allocate({ selectors: [selectorFor({ build: "1" })] }));
    for (let match = 0; match < 3; match++) {
      game.converge().wait(1);
      const youngest = game.ready("2").at(-1);
      game.world.given({ type: "Allocated", entity: youngest.key, via: "allocator" });
      game.crash(youngest);
    }
    expect(game.converge().logged("GameServerSetCrashLooped")).toHaveLength(1);
    expect(game.control("retry")).toEqual({ is: "done" });
    expect([game.converge().readyBuilds(), game.progress().reason]).toEqual(["11111122", "Canary"]);
  });

  test("gets a fresh canary on a retry", () => {
    const byCommand = rolledBack();
    expect(byCommand.control("retry")).toEqual({ is: "done" });
    const byAnnotation = rolledBack().apply({ annotations: { ...CANARY, "matchyard.dev/rollout-retry": "1" } });
    for (const game of [byCommand, byAnnotation]) {
      expect(game.converge().readyBuilds()).toBe("11111122");
      expect(countOf("2", play(game, 40, game.crash))).toBe(3);
    }
  });
});

describe("an operator", () => {
  test("promotes by command, or by removing the canary's annotation", () => {
    const game = startCanary();
    expect([game.control("promote"), game.control("promote")]).toEqual([{ is: "done" }, { is: "unchanged" }]);
    expect(game.converge().readyBuilds()).toBe("22222222");
    expect(startCanary().apply({ annotations: {} }).converge().readyBuilds()).toBe("22222222");
    expect(new GameFleet().control("promote")).toEqual({ is: "refused", message: "it has no canary to promote" });
  });

  test("promotes by an annotation, which does not act on the next template", () => {
    const game = startCanary().apply({ annotations: { ...CANARY, "matchyard.dev/rollout-promote": "a" } });
    expect(game.converge().readyBuilds()).toBe("22222222");
    expect(game.apply({ build: "3" }).converge().readyBuilds()).toBe("22222233");
  });

  test("goes back one step without a canary, but not forward again", () => {
    const game = startCanary();
    game.control("promote");
    expect(game.converge().apply({ build: "1" }).converge().readyBuilds()).toBe("11111111");
    expect(game.apply({ build: "2" }).converge().readyBuilds()).toBe("11111122");
  });

  test("pauses a canary, which holds back its promotion and not its rollback", () => {
    const good = startCanary();
    good.control("pause");
    expect(Math.abs(countOf("2", play(good, 240)) - 60)).toBeLessThanOrEqual(1);
    expect([good.progress().reason, good.logged("CanaryPromoted")]).toEqual(["Paused", []]);
    good.control("resume");
    expect(good.converge().readyBuilds()).toBe("22222222");

    const bad = startCanary();
    bad.control("pause");
    expect(countOf("2", play(bad, 40, bad.crash))).toBe(3);
  });

  test("pauses a fleet, whose next template then waits while used servers are still replaced", () => {
    const game = new GameFleet().apply({ build: "2", annotations: { "matchyard.dev/rollout-paused": "true" } });
    expect(play(game.converge(), 8)).toBe("11111111");
    expect(game.control("resume").message).toContain("matchyard.dev/rollout-paused");
    expect(game.apply({ annotations: {} }).converge().readyBuilds()).toBe("2222");
  });

  test("pauses a fleet and changes its template at once, and the template that was serving stays", () => {
    const game = new GameFleet().apply({ build: "2" }).converge();
    game.apply({ build: "3", annotations: { "matchyard.dev/rollout-paused": "true" } });
    expect(game.converge().readyBuilds()).toBe("2222");
  });

  test("pauses a rolling update where it stands", () => {
    const game = new GameFleet({ replicas: 8 }).apply({ build: "2" }).settle();
    game.control("pause");
    expect(game.converge().readyBuilds()).toBe("11111222");
    game.control("resume");
    expect(game.converge().readyBuilds()).toBe("22222222");
  });
});

test("a fleet keeps ten revisions, and among them the stable one", () => {
  const game = startCanary();
  for (let build = 3; build <= 14; build++) game.apply({ build: String(build) }).converge();
  expect(game.fleet.rollout.revisions.map(({ number }) => number)).toEqual([1, 6, 7, 8, 9, 10, 11, 12, 13, 14]);
  expect([game.ready("1").length, game.ready("14").length, game.world.state.count("gss")]).toEqual([6, 2, 2]);
});

test("a change's cause may be annotated afterwards, and stays with a template that returns", () => {
  const because = (cause) => ({ "kubernetes.io/change-cause": cause });
  const game = new GameFleet({ annotations: because("first") }).apply({ build: "2" }).converge();
  const causes = () => game.fleet.rollout.revisions.map(({ annotations }) => Object.values(annotations)[0]);
  game.apply({ annotations: because("second") });
  expect(causes()).toEqual(["first", "second"]);
  game.apply({ build: "1" }).converge();
  expect(causes()).toEqual(["second", "first"]);
  game.apply({ build: "2", annotations: because("once more") }).converge();
  expect(causes()).toEqual(["first", "once more"]);
});
