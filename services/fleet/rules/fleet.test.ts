import { describe, expect, test } from "vitest";
import { withDefaults } from "../../../shared/agones/defaults.ts";
import { fleetStatus } from "../../../shared/domain/fleet-status.ts";
import { isLeaving } from "../../../shared/domain/game-server.ts";
import { inScaleDownOrder } from "../../../shared/domain/server-order.ts";
import {
  becomesReady,
  fleetSpec,
  readyServer,
  serverApplied,
  templateSpec,
  typesOf,
  World,
} from "../../../test/support/world.ts";
import { fleetController } from "./fleet.ts";
import { ERROR_KEPT_MS, setController } from "./set.ts";

const entity = "fleet/default/f";
const metadata = { labels: {}, annotations: {} };
const applied = (replicas, overrides) => ({
  type: "FleetApplied",
  entity,
  uid: "f",
  metadata,
  spec: fleetSpec(replicas, overrides),
});
const withTemplate = (spec, labels = {}) => ({
  template: { metadata: { ...metadata, labels }, spec: templateSpec(spec) },
});
const settle = (world) => world.settle(fleetController, setController);
const staying = (world) => [...world.state.all("gs")].filter((server) => !isLeaving(server));
const status = (world) => fleetStatus(world.state, world.state.fleet(entity));
const allocate = (server) => ({ type: "Allocated", entity: server.key, via: "allocator" });

function readyFleet(replicas, overrides) {
  const world = new World().given(applied(replicas, overrides));
  settle(world);
  return world.given(...staying(world).map((server) => becomesReady(server.key)));
}

describe("keeping size", () => {
  test("members take the set's template, labels and scheduling, and the template is not logged again", () => {
    const world = new World().given(applied(70, { scheduling: "Distributed", ...withTemplate({}, { mode: "duel" }) }));
    const events = settle(world);
    expect(staying(world)).toHaveLength(70);
    const [set] = world.state.all("gss");
    expect(staying(world)[0]).toMatchObject({
      name: expect.stringMatching(/^f-\w{5}-\w{5}$/),
      labels: { mode: "duel", "agones.dev/fleet": "f", "agones.dev/gameserverset": set.name },
      annotations: { "agones.dev/sdk-version": "1.60.0" },
      spec: { scheduling: "Distributed", container: "game" },
    });
    expect(events.filter((event) => JSON.stringify(event).includes("example/game"))).toHaveLength(1);
  });

  test("two replicas that see the same gap fill it once", () => {
    const world = new World().given(applied(3));
    const race = (rule, key) =>
      [world.decide(rule, key), world.decide(rule, key)].map(({ commit }) => world.land(commit));
    expect(race(fleetController.rule, entity)).toEqual([true, false]);
    expect(race(fleetController.rule, entity)).toEqual([true, false]);
    expect(settle(world)).toEqual([]);
    expect(staying(world)).toHaveLength(3);
  });

  test("a set without a fleet keeps its own size", () => {
    const { template: _template, ...serverSpec } = withDefaults(templateSpec());
    const key = "gss/default/s";
    const spec = { replicas: 3, template: fleetSpec(0).template };
    const world = new World().given({
      type: "GameServerSetApplied",
      entity: key,
      uid: "s",
      metadata,
      spec,
      serverSpec,
    });
    const racing = [1, 2].map(() => world.decide(setController.rule, key).commit);
    expect(racing.map((commit) => world.land(commit))).toEqual([true, false]);
    world.given(allocate(staying(world)[2]), { type: "GameServerSetScaled", entity: key, from: 3, to: 0 });
    settle(world);
    expect(staying(world).map(({ state }) => state)).toEqual(["Allocated"]);
  });

  test("scaling spares Allocated and Reserved servers", () => {
    const world = readyFleet(10);
    const [reserved, ...others] = staying(world);
    world.given({ type: "Reserved", entity: reserved.key }, others.slice(0, 3).map(allocate), applied(2));
    settle(world);
    expect(status(world)).toEqual({
      replicas: 4,
      readyReplicas: 0,
      reservedReplicas: 1,
      allocatedReplicas: 3,
      allocations: 3n,
    });
  });

  test("a scale-down loses to an allocation of the same server", () => {
    const world = readyFleet(1).given(applied(0));
    const { commit } = world.decide(fleetController.rule, entity);
    world.given(allocate(staying(world)[0]));
    expect(world.land(commit)).toBe(false);
    expect(typesOf(settle(world))).toEqual(["GameServerSetScaled"]);
  });

  test("Unhealthy is replaced at once, Error after its wait", () => {
    const world = readyFleet(2);
    const [sick, refused] = staying(world);
    const why = { reason: "Test", message: "cause" };
    world.given(
      { type: "MarkedUnhealthy", entity: sick.key, ...why },
      { type: "MarkedError", entity: refused.key, ...why },
    );
    expect(typesOf(settle(world))).toEqual(["ShutdownRequested", "GameServerCreated"]);
    expect(world.state.server(sick.key)).toMatchObject({ state: "Shutdown", ending: why });
    expect(world.run(setController.rule, sick.owner.key).result).toBe(world.now + ERROR_KEPT_MS);
    world.now += ERROR_KEPT_MS;
    expect(typesOf(settle(world))).toEqual(["ShutdownRequested", "GameServerCreated"]);
  });

  test("deleting a fleet takes its sets and all their servers, then the fleet", () => {
    const world = readyFleet(2);
    const servers = staying(world);
    world.given(allocate(servers[0]), { type: "FleetDeletionRequested", entity, reason: "User", message: "" });
    expect(typesOf(settle(world)).sort()).toEqual([
      ...servers.map(() => "GameServerDeletionRequested"),
      "GameServerSetDeletionRequested",
      "MatchEnded",
    ]);
    world.given(servers.map(({ key }) => ({ type: "GameServerDeleted", entity: key })));
    expect(typesOf(settle(world))).toEqual(["GameServerSetDeleted", "FleetDeleted"]);
  });

  test("totals are exact, saturate, and hold the template's keys without servers", () => {
    const counters = { big: { count: "9007199254740993", capacity: "9223372036854775807" } };
    const world = readyFleet(2, withTemplate({ counters }));
    world.given(allocate(staying(world)[0]));
    const max = 2n ** 63n - 1n;
    expect(status(world).counters.big).toEqual({
      count: 18014398509481986n,
      capacity: max,
      allocatedCount: 9007199254740993n,
      allocatedCapacity: max,
    });
    const empty = new World().given(applied(0, withTemplate({ counters })));
    settle(empty);
    expect(status(empty).counters.big).toEqual({ count: 0n, capacity: 0n, allocatedCount: 0n, allocatedCapacity: 0n });
  });
});

describe("scale-down order", () => {
  const order = (world, spec) => inScaleDownOrder(world.state, world.state.all("gs"), spec).map(({ name }) => name);

  test("Packed: no node, then the emptiest node, then by name", () => {
    const world = new World();
    for (const node of ["a", "b"]) world.node(node);
    world.given(
      readyServer("b2", { node: "b" }),
      readyServer("b1", { node: "b" }),
      readyServer("z", { node: "a" }),
      serverApplied("zz"),
    );
    expect(order(world, { scheduling: "Packed" })).toEqual(["zz", "z", "b1", "b2"]);
  });

  test("Distributed: priorities, those with the key first, then the oldest", () => {
    const world = new World();
    const rooms = (count) => ({ spec: { counters: { rooms: { count, capacity: "10" } } } });
    for (const [name, options] of [
      ["old", {}],
      ["new", {}],
      ["roomy", rooms("1")],
      ["full", rooms("9")],
    ]) {
      world.given(readyServer(name, options)).now += 1_000;
    }
    const by = (direction) => ({
      scheduling: "Distributed",
      priorities: [{ type: "Counter", key: "rooms", order: direction }],
    });
    expect(order(world, by("Ascending"))).toEqual(["full", "roomy", "old", "new"]);
    expect(order(world, by("Descending"))).toEqual(["roomy", "full", "old", "new"]);
  });
});
