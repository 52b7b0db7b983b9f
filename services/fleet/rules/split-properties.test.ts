// Split fleets under random operations. `SPLIT_RUNS=N` tries more sequences than the quick set.
import fc from "fast-check";
import { expect, test } from "vitest";
import { canaryPolicy, DEFAULT_CANARY_POLICY } from "../../../shared/domain/canary-odds.ts";
import { setsOf } from "../../../shared/domain/fleet-status.ts";
import { holdsMatch, isBeforeReady } from "../../../shared/domain/game-server.ts";
import { splitOf } from "../../../shared/domain/rollout.ts";
import { foldRecord } from "../../../shared/log/fold.ts";
import { SnapshotLoader, snapshotLines } from "../../../shared/log/snapshot-format.ts";
import { GameFleet } from "../../../test/support/game-fleet.ts";

const HASTY = { ...DEFAULT_CANARY_POLICY, rollbackOdds: 2, minLostMatches: 1, promotionOdds: 2, marginPercent: 40 };

const pick = (items, n) => items[n % Math.max(1, items.length)];
const withOne = (items, n, action) => items.length > 0 && action(pick(items, n));
const isIdle = (server) => !holdsMatch(server);
const buildOf = (holder) => holder.template.metadata.labels.build;
const annotate = (game, name, value) => {
  const { [`matchyard.dev/${name}`]: _old, ...others } = game.fleet.annotations;
  game.apply({ annotations: value ? { ...others, [`matchyard.dev/${name}`]: value } : others });
};

/** Each takes the fleet and a random number. */
const OPERATIONS = {
  template: (game, n) => game.apply({ build: String(1 + (n % 4)) }),
  scale: (game, n) => game.apply({ replicas: n % 10 }),
  share: (game, n) => annotate(game, "canary", pick(["0%", "10%", "25%", "50%", "90%", "100%", undefined], n)),
  pauseInGit: (game, n) => annotate(game, "rollout-paused", n % 3 === 0 ? "true" : undefined),
  control: (game, n) => game.control(pick(["pause", "resume", "promote", "retry"], n)),
  start: (game) => game.start(),
  converge: (game) => game.converge(),
  allocate: (game) => game.allocate(),
  finish: (game, n) => withOne(game.servers(holdsMatch), n, game.finish),
  crash: (game, n) => withOne(game.servers(), n, game.crash),
  loseMatch(game) {
    game.converge().allocate();
    for (const server of game.servers(holdsMatch))
      if (server.labels.build === buildOf(game.fleet.spec)) game.crash(server);
  },
  crashRepeatedly(game) {
    for (let round = 0; round < 3; round++) {
      for (const server of game.converge().wait(1).ready(buildOf(game.fleet.spec))) game.crash(server);
    }
  },
  failToStart(game) {
    for (let round = 0; round < 3; round++)
      for (const server of game.settle().servers(isBeforeReady)) game.crash(server);
  },
  cordon: (game, n) => game.world.node("node-1", undefined, { unschedulable: n % 2 === 0 }),
  deleteSet: (game, n) =>
    withOne(setsOf(game.world.state, game.fleet), n, ({ key: entity }) =>
      game.world.given({ type: "GameServerSetDeletionRequested", entity, reason: "Deleted", message: "" }),
    ),
  wait: (game, n) => game.wait(pick([5, 70, 700], n)),
};

function checkCreations(game, firstRecord, maxSurge) {
  const { fleet, world } = game;
  const split = splitOf(fleet);
  const events = world.records.slice(firstRecord).flatMap(({ commits }) => commits[0].events);
  if (!split || !events.some(({ type }) => type === "GameServerCreated")) return;
  if (events.some(({ type }) => /^(Rollout|Canary|GameServerSetCrashLooped)/.test(type))) return;
  const wantedIdle = Math.max(0, fleet.desiredReplicas - game.servers(holdsMatch).length);
  expect(game.servers(isIdle).length).toBeLessThanOrEqual(wantedIdle + maxSurge + 1);
}

/** Once all is well, the idle servers are those of the one or two revisions that should serve, in their shares. */
function checkAtRest(game) {
  const split = splitOf(game.fleet);
  const wantedIdle = Math.max(0, game.fleet.desiredReplicas - game.servers(holdsMatch).length);
  const current = game.ready(buildOf(game.fleet.spec)).length;
  const stable = split ? game.ready(buildOf(split.stable)).length : 0;
  const percent = split?.percent ?? 100;
  expect(current + stable).toBe(game.servers(isIdle).length);
  if (wantedIdle === 0) return expect(current + stable).toBe(0);
  expect(split?.cause).not.toBe("crashLoop");
  expect([current > 0, stable > 0]).toEqual([percent > 0, percent < 100]);
  expect(Math.abs(current - (wantedIdle * percent) / 100)).toBeLessThanOrEqual(2);
  expect([wantedIdle, wantedIdle + 1]).toContain(current + stable);
}

function copyThroughSnapshot(state) {
  const [header, ...lines] = JSON.parse(JSON.stringify([...snapshotLines(state)]));
  const loader = new SnapshotLoader(header);
  for (const line of lines) loader.add(line);
  return loader.finish();
}

const entitiesOf = (state) => Object.fromEntries(Array.from(state.entities(), (entity) => [entity.key, entity]));

const operations = fc.array(fc.tuple(fc.constantFrom(...Object.keys(OPERATIONS)), fc.nat(419)), {
  maxLength: 30,
  size: "max",
});
const limits = fc.record({ maxSurge: fc.integer({ min: 1, max: 3 }), maxUnavailable: fc.nat(2) });

test("a split fleet keeps its matches and its surge, comes to rest, and folds alike from a snapshot", () => {
  const causes = new Set();
  const property = fc.property(fc.integer({ min: 1, max: 9 }), limits, operations, (replicas, rollingUpdate, steps) => {
    const spec = { strategy: { type: "RollingUpdate", rollingUpdate } };
    const game = new GameFleet({ replicas, spec, annotations: { "matchyard.dev/canary": "50%" } });
    const { world } = game;
    world.run(canaryPolicy.rule, HASTY);
    game.wait(1).apply({ build: "2" }).converge();
    let fromSnapshot = copyThroughSnapshot(world.state);

    for (const [index, [name, n]] of steps.entries()) {
      OPERATIONS[name](game.wait(1), n);
      const firstRecord = world.records.length;
      const isRejected = splitOf(game.fleet)?.cause === "rolledBack" && name !== "template";
      const before = game.servers().map(({ key }) => key);
      checkCreations(game.wait(1).settle(), firstRecord, rollingUpdate.maxSurge);
      const made = game.servers(({ key }) => !before.includes(key)).map(({ labels }) => labels.build);
      if (isRejected) expect(made).not.toContain(buildOf(game.fleet.spec));
      causes.add(splitOf(game.fleet)?.cause);
      if (index === steps.length >> 1) fromSnapshot = copyThroughSnapshot(world.state);
    }
    for (let round = 0; round < 4; round++) game.wait(301).converge();
    checkAtRest(game);
    const ends = game.logged("MatchEnded").map(({ reason }) => reason);
    expect(ends.filter((reason) => !["SdkShutdown", "GameCrashed", "OwnerDeleted"].includes(reason))).toEqual([]);

    game.apply({ annotations: {}, replicas: 12 }).settle().control("resume");
    game.control("promote");
    for (let round = 0; round < 3; round++) game.wait(301).converge();
    expect(game.progress().reason).toBe("Complete");
    for (const record of world.records.slice(fromSnapshot.position)) foldRecord(fromSnapshot, record);
    expect(entitiesOf(fromSnapshot)).toEqual(entitiesOf(world.state));
  });
  fc.assert(property, { seed: 15, numRuns: Number(process.env.SPLIT_RUNS ?? 40) });
  expect([...causes].sort()).toEqual(["canary", "crashLoop", "paused", "rolledBack", undefined]);
}, 600_000);
