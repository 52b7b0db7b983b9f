import { describe, expect, test } from "vitest";
import { warningsAbout } from "../../../shared/agones/check-manifest.ts";
import { applyManifests, deleteResource, scaleResource } from "../../../shared/domain/apply.ts";
import { isLeaving } from "../../../shared/domain/game-server.ts";
import { listViews } from "../../../shared/domain/views.ts";
import { autoscalerManifest, fleetManifest, readObjects } from "../../../test/support/manifests.ts";
import { becomesReady, templateSpec, typesOf, World } from "../../../test/support/world.ts";
import { fleetController } from "../../fleet/rules/fleet.ts";
import { autoscale } from "./autoscale.ts";

const key = "fas/default/scaler";
const buffer = (bufferSize, minReplicas, maxReplicas) => ({
  type: "Buffer",
  buffer: { bufferSize, minReplicas, maxReplicas },
});
const hook = { type: "Webhook", webhook: { url: "http://127.0.0.1:1/scale" } };
const template = { spec: templateSpec({ counters: { rooms: { capacity: 10 } }, lists: { players: { capacity: 2 } } }) };

class Scaled extends World {
  /** One server for each count of rooms; those with a count are Allocated unless `ready` says otherwise. */
  constructor(counts, policy, { ready = 0, annotations = {} } = {}) {
    super();
    this.apply(fleetManifest({ replicas: counts.length, scheduling: "Distributed", template }));
    for (const [index, { key: entity }] of this.servers().entries()) {
      this.given(becomesReady(entity), {
        type: "CounterChanged",
        entity,
        name: "rooms",
        count: String(counts[index]),
        capacity: "10",
      });
      if (counts[index] > 0 && index >= ready) this.given({ type: "Allocated", entity, via: "allocator" });
    }
    this.apply(autoscalerManifest(policy, { annotations }));
  }

  apply(...objects) {
    const { result } = this.run(applyManifests, readObjects(objects));
    return { ...result, events: this.settle(fleetController) };
  }

  servers = () => [...this.state.all("gs")].filter((server) => !isLeaving(server));
  size = () => this.state.fleet("fleet/default/arena").desiredReplicas;
  status = (name = key) => this.state.get("fas", name).status;

  sync(answers = {}, isSync = true) {
    const { uid, generation } = this.state.get("fas", key);
    return this.run(autoscale, { key, isSync, outside: { uid, generation, answers } });
  }
}

const outcome = (world) => {
  world.sync();
  return [world.size(), world.status().scalingLimited];
};

test.each([
  [7, buffer(5, 10, 20), 12, false],
  [2, buffer(5, 10, 20), 10, true],
  [18, buffer(5, 10, 20), 20, true],
  [8, buffer("30%", 1, 20), 12, false],
  [0, buffer("30%", 1, 20), 1, true],
])("Buffer: %i Allocated under %j gives %i", (allocated, policy, ...expected) => {
  expect(outcome(new Scaled(Array(allocated).fill(1), policy))).toEqual(expected);
});

test.each([
  [[10, 10, 8], 0, [5, 10, 100], 4, false],
  [[10, 10, 8], 0, [25, 0, 45], 4, true],
  [[], 0, [5, 25, 100], 3, true],
  [[0, 0, 0, 6, 6], 0, [15, 0, 100], 3, false],
  [[1, 1, 1], 0, [5, 0, 100], 3, false],
  [[9, 9, 10, 10, 10], 2, [5, 0, 35], 3, true],
  [[9, 9, 10, 10, 10], 0, [5, 0, 35], 5, true],
  [[10, 10, 8], 0, ["20%", 10, 100], 4, false],
  [[0, 0, 0, 0], 0, ["20%", 10, 100], 1, true],
])(
  "Counter: %j, %i of them Ready, under %j gives %i",
  (counts, ready, [bufferSize, minCapacity, maxCapacity], ...expected) => {
    const policy = { type: "Counter", counter: { key: "rooms", bufferSize, minCapacity, maxCapacity } };
    expect(outcome(new Scaled(counts, policy, { ready }))).toEqual(expected);
  },
);

test("List counts values, and a key that the template lacks changes nothing", () => {
  const list = (name) => ({ type: "List", list: { key: name, bufferSize: 5, maxCapacity: 2n ** 63n - 1n } });
  expect(outcome(new Scaled([0], list("players")))).toEqual([3, false]);
  const wrong = new Scaled([0], list("constructor"));
  expect([outcome(wrong)[0], wrong.status()]).toMatchObject([
    1,
    { ableToScale: false, message: expect.stringContaining("no list") },
  ]);
});

describe("the size belongs to the autoscaler", () => {
  test("so applying or scaling shuts nothing down, and says why", () => {
    const world = new Scaled([1, 1], buffer(2, 0, 9));
    world.sync();
    world.settle(fleetController);
    const { applied, events } = world.apply(fleetManifest({ replicas: 1, scheduling: "Distributed", template }));
    const { result } = world.run(scaleResource, { kind: "fleet", namespace: "default", name: "arena", replicas: 0 });
    expect([events, world.settle(fleetController), world.servers().length]).toEqual([[], [], 4]);
    for (const warning of [applied[0].warnings[0], result.warning])
      expect(warning).toContain("FleetAutoscaler scaler owns");
    const [{ spec, status }] = listViews(world.state, "fleet");
    expect([spec.replicas, status.desiredReplicas, status.conditions.at(-1).message]).toEqual([0, 4, result.warning]);
  });

  test("even before it has given one; and once it is deleted, until spec.replicas next changes", () => {
    const world = new Scaled([0, 0, 0], hook);
    const fleet = (replicas) =>
      world.apply(fleetManifest({ replicas, scheduling: "Distributed", template })) && world.size();
    expect(fleet(1)).toBe(3);
    world.run(deleteResource, { kind: "fas", namespace: "default", name: "scaler" });
    expect([world.size(), fleet(1), fleet(2)]).toEqual([3, 3, 2]);
  });

  test("that is the older of two, and the newer says so", () => {
    const world = new Scaled([], buffer(2, 0, 9));
    world.now += 1;
    expect(world.apply(autoscalerManifest(buffer(7, 0, 9), { name: "a-newer" })).applied[0].warnings[0]).toContain(
      "scaler is older",
    );
    world.sync();
    world.run(autoscale, { key: "fas/default/a-newer", isSync: true });
    expect([world.size(), world.status("fas/default/a-newer")]).toMatchObject([
      2,
      { ableToScale: false, message: expect.stringContaining("scaler is older") },
    ]);
  });
});

test("between syncs a fleet grows at once and loses no server, and an unchanged sync logs nothing", () => {
  const world = new Scaled([1, 0, 0], buffer(2, 0, 9));
  world.sync();
  expect(world.sync().events).toEqual([]);
  const { key: entity } = world.servers()[1];
  const { events } = world.given({ type: "Allocated", entity, via: "allocator" }).sync({}, false);
  expect(events[0]).toMatchObject({ type: "FleetScaled", from: 3, to: 4, inputs: { allocated: "2", bufferSize: "2" } });
  world.settle(fleetController);
  expect(world.given({ type: "Readied", entity }).sync({}, false).events).toEqual([]);
  expect(outcome(world)[0]).toBe(3);
});

test("a delayed scale-down goes to the most that was wanted meanwhile, and is dropped if the demand returns", () => {
  const world = new Scaled([0, 0, 0, 0, 0], hook, { annotations: { "matchyard.dev/scale-down-delay": "1m" } });
  const after = (seconds, replicas) => {
    world.now += seconds * 1000;
    world.sync({ 0: { replicas } });
    return world.size();
  };
  expect([after(0, 1), after(50, 5), after(20, 1), after(30, 3), after(29, 1), after(1, 1), after(0, 9)]).toEqual([
    5, 5, 5, 5, 5, 3, 9,
  ]);
});

test("a chain calls a webhook only when it gets that far, and falls through what fails", () => {
  const schedule = { activePeriod: { startCron: "0 14 * * *", duration: "1h" }, policy: buffer(50, 0, 99) };
  const chain = [
    { id: "event", type: "Schedule", schedule },
    { id: "hook", ...hook },
    { id: "base", ...buffer(5, 0, 99) },
  ];
  const world = new Scaled(Array(10).fill(1), { type: "Chain", chain });
  world.now += 14.5 * 3_600_000;
  expect([outcome(world)[0], world.status().lastAppliedPolicy]).toEqual([60, "Chain:event:Schedule"]);
  world.now += 1.5 * 3_600_000;
  expect(world.sync()).toMatchObject({ events: [], result: { question: { entry: 1, policy: hook } } });
  expect(typesOf(world.sync({ 1: {} }).events)).toEqual(["AutoscalerStatusChanged"]);
  world.sync({ 1: { error: "refused" } });
  expect([world.size(), world.status()]).toMatchObject([
    15,
    { lastAppliedPolicy: "Chain:base:Buffer", message: expect.stringContaining("refused") },
  ]);
});

test.each([
  [{ type: "Buffer" }, "spec.policy.buffer: is required"],
  [buffer(5, 2, 9), "minReplicas: must be 0, or at least bufferSize"],
  [buffer("100%", 1, 9), "from 1% to 99%"],
  [buffer("10%", 0, 9), "at least 1 with a percentage"],
  [{ type: "Webhook", webhook: {} }, "give either url or service"],
  [{ type: "Webhook", webhook: { url: "file:///etc/hosts" } }, "http or https"],
  [{ type: "Chain", chain: Array(65).fill(hook) }, "64 entries at most"],
  [{ type: "Chain", chain: [hook, { id: "0", ...hook }] }, '"0" is used twice'],
  [{ type: "Schedule", schedule: { activePeriod: { startCron: "* * * * * *" }, policy: hook } }, "five fields"],
  [{ type: "Schedule", schedule: { activePeriod: { timezone: "Mars/Base" }, policy: hook } }, "activePeriod.timezone"],
  [{ type: "Schedule", schedule: { activePeriod: { duration: "1d" }, policy: hook } }, "is not a duration"],
  [{ type: "Schedule", schedule: { policy: buffer("100%", 1, 9) } }, "schedule.policy.buffer.bufferSize"],
])("a policy is refused (%#)", (policy, cause) => {
  expect(() => readObjects([autoscalerManifest(policy)])).toThrow(cause);
});

test.each([
  [{ type: "Schedule", schedule: { policy: buffer(4, 3, 9) } }, "schedule.policy.buffer.minReplicas", 5],
  [{ type: "Schedule", schedule: { policy: buffer(5, 0, 2) } }, "schedule.policy.buffer.maxReplicas", 2],
  [{ type: "Chain", chain: [] }, "chain", 1],
])("%j is taken with a warning, as Agones takes it", (policy, path, size) => {
  expect(warningsAbout(readObjects([autoscalerManifest(policy)])[0])).toMatchObject([{ path: `spec.policy.${path}` }]);
  const world = new Scaled([1], policy);
  world.sync();
  expect(world.size()).toBe(size);
});

test("a fleet obeys `scale` once its autoscaler is gone, also to the number in its spec", () => {
  const fleet = { kind: "fleet", namespace: "default", name: "arena" };
  const world = new Scaled([], buffer(4, 0, 9));
  world.sync();
  world.run(deleteResource, { ...fleet, kind: "fas", name: "scaler" });
  world.settle(fleetController);
  expect(world.size()).toBe(4);
  world.run(scaleResource, { ...fleet, replicas: 0 });
  world.settle(fleetController);
  expect(world.size()).toBe(0);
});

describe("between syncs", () => {
  test("servers that a scale-down has yet to take do not undo it", () => {
    const world = new Scaled([0, 0, 0, 0], {
      type: "Counter",
      counter: { key: "rooms", bufferSize: 5, maxCapacity: 100 },
    });
    world.sync();
    expect([world.size(), world.servers().length]).toEqual([1, 4]);
    expect(world.sync({}, false).events).toEqual([]);
  });

  test.each([{ replicas: 8 }, { error: "down" }])("the old answer %j does not undo a newer one", (old) => {
    const world = new Scaled([0], hook);
    world.sync({ 0: { replicas: 3 } });
    expect(world.size()).toBe(3);
    expect(world.sync({ 0: old }, false).events).toEqual([]);
  });
});

test("a maximum that means no limit is taken, and whatever asks for over 100,000 servers gets so many", () => {
  const unlimited = 2 ** 31 - 1;
  expect(outcome(new Scaled([1], buffer(5, 0, unlimited)))).toEqual([6, false]);
  expect(outcome(new Scaled([1], buffer(100_000, 0, unlimited)))).toEqual([100_000, true]);
  const counter = { key: "rooms", bufferSize: unlimited, maxCapacity: 2n ** 63n - 1n };
  expect(outcome(new Scaled([1], { type: "Counter", counter }))).toEqual([100_000, true]);
  const asked = new Scaled([1], hook);
  asked.sync({ 0: { replicas: 2_000_000_000 } });
  expect([asked.size(), asked.status().scalingLimited]).toEqual([100_000, true]);
});
