import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { fleetConditions } from "../../../shared/domain/fleet-conditions.ts";
import { holdsMatch, isBeforeReady, isLeaving } from "../../../shared/domain/game-server.ts";
import { becomesReady, fleetSpec, templateSpec, World } from "../../../test/support/world.ts";
import { PROGRESS_DEADLINE_MS } from "./circuit-breaker.ts";
import { MAX_BACKOFF_MS } from "./crash-loop.ts";
import { fleetController } from "./fleet.ts";
import { plan } from "./plan.ts";
import { setController } from "./set.ts";

const entity = "fleet/default/f";
const rolling = (maxSurge, maxUnavailable) => ({ type: "RollingUpdate", rollingUpdate: { maxSurge, maxUnavailable } });
const amount = (value, whole, round) =>
  typeof value === "number" ? value : round((Number.parseInt(value, 10) * whole) / 100);

/** A fleet whose servers do what the test says. Every commit of the real rules is held to the rollout's promises. */
class Rollout {
  world = new World();
  spec = { replicas: 0, build: 1 };

  constructor(replicas, overrides = {}) {
    this.overrides = overrides;
    for (const node of ["node-1", "node-2"]) this.world.node(node);
    this.apply({ replicas }).converge();
  }

  apply(changes, spec = {}) {
    const { replicas, build } = Object.assign(this.spec, changes);
    const template = { metadata: { labels: { build: String(build) }, annotations: {} }, spec: templateSpec(spec) };
    const metadata = { labels: {}, annotations: {} };
    this.world.given({
      type: "FleetApplied",
      entity,
      uid: "f",
      metadata,
      spec: fleetSpec(replicas, { template, ...this.overrides }),
    });
    return this;
  }

  servers = (which = (_server) => true) =>
    [...this.world.state.all("gs")].filter((server) => !isLeaving(server) && which(server));
  ready = () => this.servers((server) => server.state === "Ready");
  starting = () => this.servers(isBeforeReady);
  held = () => this.servers(holdsMatch);
  isCurrent = (server) => server.labels.build === String(this.spec.build);
  condition = (type) =>
    fleetConditions(this.world.state, this.world.state.fleet(entity)).find((each) => each.type === type);

  each(servers, eventsFor) {
    if (servers.length > 0) this.world.given(servers.flatMap((server) => eventsFor(server.key)));
    return this;
  }

  start = (servers, node = "node-1") => this.each(servers, (key) => becomesReady(key, { node }));
  allocate = (servers) => this.each(servers, (key) => ({ type: "Allocated", entity: key, via: "allocator" }));
  reserve = (servers) => this.each(servers, (key) => ({ type: "Reserved", entity: key }));
  release = (servers) => this.each(servers, (key) => ({ type: "Readied", entity: key }));
  finish = (servers) =>
    this.each(servers, (key) => ({ type: "ShutdownRequested", entity: key, reason: "SdkShutdown", message: "" }));
  crash = (servers) =>
    this.each(servers, (key) => ({ type: "MarkedUnhealthy", entity: key, reason: "GameCrashed", message: "" }));

  /** One pass of each rule. Returns how many events they gave. */
  pass() {
    const { world } = this;
    const { strategy, replicas } = world.state.fleet(entity).spec;
    this.each([...world.state.all("gs")].filter(isLeaving), (key) => ({ type: "GameServerDeleted", entity: key }));
    const before = { held: this.held().length, ready: this.ready().length, total: this.servers().length };
    const events = [fleetController, setController].flatMap(({ rule, subjects }) =>
      subjects(world.state).flatMap((key) => world.run(rule, key).events),
    );
    expect(this.held()).toHaveLength(before.held);
    for (const set of world.state.all("gss")) expect(set.spec.replicas).toBeGreaterThanOrEqual(0);
    const { maxSurge = "25%", maxUnavailable } = strategy.rollingUpdate ?? {};
    if (events.some(({ type }) => type === "GameServerCreated")) {
      expect(this.servers().length).toBeLessThanOrEqual(
        Math.max(replicas, before.held) + Math.max(1, amount(maxSurge, replicas, Math.ceil)),
      );
    }
    if (maxUnavailable) {
      const room = Number(this.starting().some(({ pod }) => pod?.unschedulable));
      const pool = Math.min(before.ready, Math.max(0, replicas - before.held));
      expect(this.ready().length).toBeGreaterThanOrEqual(
        Math.max(pool - Math.max(amount(maxUnavailable, pool, Math.floor), room), Math.min(pool, 1)),
      );
    }
    return events.length;
  }

  settle() {
    let passes = 0;
    while (this.pass() > 0) expect(++passes).toBeLessThan(50);
    return this;
  }

  /** Every server that is made becomes Ready, and no match ends. */
  converge(node = "node-1") {
    for (let round = 0; round < 200; round++) {
      this.settle().world.now += MAX_BACKOFF_MS;
      if (this.settle().starting().length === 0) return this;
      this.start(this.starting(), node);
    }
    throw new Error("the rollout does not end");
  }
}

const share = fc.oneof(
  fc.integer({ min: 1, max: 6 }),
  fc.integer({ min: 1, max: 99 }).map((percent) => `${percent}%`),
);

test("the planner's counts are whole, never negative, and never more than there is", () => {
  const pool = fc.record({ ready: fc.nat(30), notReady: fc.nat(30) });
  const strategy = fc.oneof(fc.constant("recreate"), fc.record({ maxSurge: share, maxUnavailable: share }));
  const counts = { desired: fc.nat(60), held: fc.nat(70), mayCreate: fc.nat(64), mayRemove: fc.nat(64) };
  const inputs = fc.record({
    ...counts,
    fresh: pool,
    stale: pool,
    strategy,
    isBlocked: fc.boolean(),
    isFailing: fc.boolean(),
  });
  const holds = (input) => {
    const { create, refill, removeStale, removeFresh } = plan(input);
    const { fresh, stale } = input;
    return (
      [create, refill, ...Object.values(removeStale), ...Object.values(removeFresh)].every(
        (count) => Number.isInteger(count) && count >= 0,
      ) &&
      removeStale.ready <= stale.ready &&
      removeStale.notReady <= stale.notReady &&
      removeFresh.count <= fresh.notReady + Math.min(fresh.ready, removeFresh.maxReady)
    );
  };
  fc.assert(fc.property(inputs, holds), { seed: 5, numRuns: 5_000 });
});

test("under random allocations, crashes, scaling and edits, a rollout keeps its promises and converges", () => {
  const some = (servers, seed) => servers.filter((_server, index) => (seed >> (index % 8)) & 1);
  const actions = {
    start: (rollout, seed) => rollout.start(some(rollout.starting(), seed), `node-${1 + (seed % 2)}`),
    allocate: (rollout, seed) => rollout.allocate(some(rollout.ready(), seed)),
    reserve: (rollout, seed) => rollout.reserve(some(rollout.ready(), seed).slice(0, 1)),
    release: (rollout, seed) => rollout.release(some(rollout.held(), seed)),
    finish: (rollout, seed) => rollout.finish(some(rollout.held(), seed)),
    crash: (rollout, seed) =>
      rollout.crash(
        some(
          rollout.servers((server) => server.state !== "Unhealthy"),
          seed,
        ),
      ),
    fail: (rollout) => rollout.crash(rollout.starting()),
    scale: (rollout, seed) => rollout.apply({ replicas: seed % 16 }),
    edit: (rollout, seed) => rollout.apply({ build: seed % 4 }),
  };
  const step = fc.tuple(fc.constantFrom(...Object.keys(actions), "edit", "start"), fc.nat(255), fc.nat(2));
  const strategies = fc.oneof(
    { weight: 5, arbitrary: fc.tuple(share, share).map((both) => rolling(...both)) },
    fc.constant({ type: "Recreate" }),
  );
  const holds = (replicas, strategy, scheduling, steps) => {
    const rollout = new Rollout(replicas, { strategy, scheduling });
    for (const [action, seed, passes] of steps) {
      actions[action](rollout, seed);
      rollout.world.now += 1_000;
      for (let pass = 0; pass < passes; pass++) rollout.pass();
    }
    const held = rollout.held().length;
    rollout.converge();
    expect(rollout.ready().filter((server) => !rollout.isCurrent(server))).toEqual([]);
    expect(rollout.servers()).toHaveLength(Math.max(rollout.spec.replicas, held));
    expect(rollout.condition("Ready").status).toBe("True");
    rollout.finish(rollout.held()).converge();
    expect([rollout.ready().length, rollout.world.state.count("gss")]).toEqual([rollout.spec.replicas, 1]);
  };
  const steps = fc.array(step, { minLength: 8, maxLength: 30 });
  fc.assert(fc.property(fc.nat(15), strategies, fc.constantFrom("Packed", "Distributed"), steps, holds), {
    seed: 6,
    numRuns: 200,
  });
});

test("with 93 of 100 Allocated and slow new servers, the Ready pool never empties", () => {
  const rollout = new Rollout(100);
  rollout.allocate(rollout.ready().slice(0, 93)).apply({ build: 2 }).settle();
  expect(rollout.condition("Progressing")).toMatchObject({ status: "True", reason: "RollingOut" });
  const pools = [rollout.ready().length];
  while (rollout.starting().length > 0)
    pools.push(rollout.start(rollout.starting().slice(0, 1)).settle().ready().length);
  expect(pools).toEqual([6, 6, 6, 6, 6, 6, 6, 7]);
  expect(rollout.ready().every(rollout.isCurrent)).toBe(true);
});

test("on a full cluster an old server makes room, even where the percentage rounds to none", () => {
  const rollout = new Rollout(2).apply({ build: 2 }).settle();
  expect(rollout.ready()).toHaveLength(2);
  const pod = { podUid: "pod", version: "1" };
  rollout.each(rollout.starting(), (key) => [
    { type: "PodCreated", entity: key, ...pod },
    { type: "PodUnschedulable", entity: key, ...pod, message: "no room" },
  ]);
  expect(rollout.settle().ready()).toHaveLength(1);
  rollout.world.now += PROGRESS_DEADLINE_MS;
  expect(rollout.settle().condition("Progressing")).toMatchObject({
    status: "False",
    reason: "ProgressDeadlineExceeded",
  });
});

describe("a template edit", () => {
  const withContainer = (container, pod = {}) => ({
    template: { spec: { containers: [{ name: "game", image: "example/game:1", ...container }], ...pod } },
  });
  const sets = (before, after) =>
    new Rollout(0).apply({ replicas: 1 }, before).converge().apply({}, after).settle().starting().length;

  test.each([
    [{}, { health: { periodSeconds: 5 }, scheduling: "Distributed", counters: {} }],
    [
      {},
      withContainer(
        { imagePullPolicy: "IfNotPresent", env: [], resources: {} },
        { dnsPolicy: "ClusterFirst", nodeSelector: {} },
      ),
    ],
    [
      withContainer({ resources: { limits: { cpu: "500m", memory: "1Gi" } } }),
      withContainer({ resources: { limits: { cpu: 0.5, memory: "1024Mi" } } }),
    ],
  ])("that changes nothing starts no rollout: %#", (before, after) => {
    expect(sets(before, after)).toBe(0);
  });

  test.each([
    [{}, withContainer({ imagePullPolicy: "Always" })],
    [withContainer({}, { volumes: [{ name: "v" }] }), withContainer({}, { volumes: [{ name: "v", emptyDir: {} }] })],
    [withContainer({ args: ["a", "b"] }), withContainer({ args: ["b", "a"] })],
  ])("that changes something starts one: %#", (before, after) => {
    expect(sets(before, after)).toBe(1);
  });
});

test("a bad build backs off while the old one serves, and a corrected one takes effect at once", () => {
  const rollout = new Rollout(8).apply({ build: 2 });
  const records = rollout.world.records.length;
  const failFor = (seconds) => {
    for (let second = 0; second < seconds; second += 2) {
      const starting = rollout.settle().starting();
      rollout.crash(starting.filter(rollout.isCurrent)).start(starting.filter((server) => !rollout.isCurrent(server)));
      rollout.world.now += 2_000;
    }
  };
  failFor(3_600);
  expect(rollout.world.records.length - records).toBeLessThan(200);
  expect(rollout.condition("Progressing")).toMatchObject({
    status: "False",
    reason: "CreationBackOff",
    message: expect.stringContaining("GameCrashed"),
  });
  rollout.finish(rollout.allocate(rollout.ready()).held());
  failFor(10);
  expect(rollout.ready().map((server) => server.labels.build)).toEqual(Array(8).fill("1"));
  expect(rollout.apply({ build: 3 }).settle().starting().filter(rollout.isCurrent)).toHaveLength(4);
});

test("Ready servers leave a cordoned node once they are replaced, and its matches stay", () => {
  const rollout = new Rollout(4, { strategy: { type: "Recreate" } });
  rollout.allocate(rollout.ready().slice(0, 1)).world.node("node-1", undefined, { unschedulable: true });
  rollout.world.now += 1;
  expect([rollout.settle().ready().length, rollout.starting().length]).toEqual([3, 1]);
  const where = rollout
    .converge("node-2")
    .servers()
    .map(({ state, pod }) => `${state} ${pod.nodeName}`);
  expect(where).toEqual(["Allocated node-1", "Ready node-2", "Ready node-2", "Ready node-2"]);
});

test("overflow marks the matches beyond a set's size, and all those of an old set", () => {
  const rollout = new Rollout(5, { allocationOverflow: { labels: { over: "" }, annotations: {} } });
  const marked = () => rollout.servers((server) => server.labels.over === "").length;
  rollout.allocate(rollout.ready()).apply({ replicas: 2 }).settle();
  expect(marked()).toBe(3);
  rollout.apply({ build: 2 }).settle();
  expect(marked()).toBe(5);
});

test("overflow that is added after a rollout reaches the old set's matches", () => {
  const rollout = new Rollout(3);
  rollout.allocate(rollout.ready()).apply({ build: 2 }).settle();
  rollout.overrides = { allocationOverflow: { labels: { over: "" }, annotations: {} } };
  rollout.apply({}).settle();
  expect(rollout.servers((server) => server.labels.over === "")).toHaveLength(3);
});
