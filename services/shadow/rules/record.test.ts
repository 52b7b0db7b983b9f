import { expect, test } from "vitest";
import { listViews } from "../../../shared/domain/views.ts";
import { ADDRESS, MIGRATED, POLICY, Shadowed } from "../../../test/support/shadow.ts";
import { fleetSpec, readyServer, templateSpec, typesOf, World } from "../../../test/support/world.ts";
import { beginRecording } from "./begin.ts";
import { recordFleet, recordSet } from "./fleets.ts";
import { recordNodeRead } from "./nodes.ts";
import { recordGone } from "./objects.ts";
import { recordServer } from "./servers.ts";

const cluster = () => new Shadowed().addresses([ADDRESS]);
const stamp = (second) => ({ annotations: { "agones.dev/last-allocated": `2026-01-01T00:00:0${second}.123456789Z` } });
const ownedBy = (kind, name) => ({ ownerReferences: [{ kind, name, uid: `uid-${name}`, controller: true }] });

test("only an empty log or a shadow's is taken", () => {
  expect(new World().given(readyServer("one")).run(beginRecording, POLICY)).toEqual({ events: [], result: false });
  expect(cluster().run(beginRecording, POLICY)).toEqual({ events: [], result: true });
});

test("a server follows its object from state to state", () => {
  const world = cluster();
  const steps = [
    ["PortAllocation", { address: "", nodeName: "" }, "GameServerApplied"],
    ["Scheduled", {}, "PortsAssigned AddressAssigned"],
    ["RequestReady", {}, ""],
    ["Ready", {}, "Readied"],
    ["Reserved", {}, "Reserved"],
    ["Allocated", { metadata: stamp(1) }, "Allocated MetadataChanged"],
    ["Allocated", { metadata: stamp(1) }, ""],
    ["Allocated", { metadata: stamp(2) }, "Allocated MetadataChanged"],
    [
      "Shutdown",
      { metadata: { ...stamp(2), deletionTimestamp: "now" } },
      "ShutdownRequested MatchEnded GameServerDeletionRequested",
    ],
  ];
  for (const [state, more, types] of steps) {
    expect(
      typesOf(world.see(world.object("one", state, more)))
        .slice(0, -1)
        .join(" "),
      state,
    ).toBe(types);
  }
  expect(world.server("one")).toMatchObject({ ...stamp(2), placement: { nodeUid: "uid-node-1" } });
});

test("a recorder that lags neither rolls a server back nor revives it", () => {
  const world = cluster();
  const old = world.observed("gs/default/one", world.object("one", "Ready"));
  world.starts("one");
  expect(world.run(recordServer, old).events).toEqual([]);
  world.ends("one");
  expect(world.run(recordServer, old).events).toEqual([]);
});

test("after a gap, an Event shows that a server which is shutting down was Unhealthy first", () => {
  const world = cluster().starts("one", "Ready");
  const events = world.see(world.object("one", "Shutdown", { metadata: stamp(1) }), { event: MIGRATED });
  expect(typesOf(events).join(" ")).toBe(
    "Allocated MetadataChanged MarkedUnhealthy MatchEnded ShutdownRequested ObjectObserved",
  );
  expect(world.server("one").ending).toEqual({ reason: "NodeMigration", message: MIGRATED });
});

test("objects that Matchyard would refuse are recorded as far as they can be", () => {
  const world = cluster();
  const spec = {
    container: "absent",
    novelty: true,
    ports: [{ portPolicy: "Novel", containerPort: 70_000, novelty: 1 }],
    health: { periodSeconds: -1, novelty: 1 },
    counters: { constructor: { count: 2n ** 63n - 1n, capacity: null } },
    template: { spec: { containers: [{ name: "a" }, { name: "b" }], activeDeadlineSeconds: 2n ** 62n } },
  };
  const counters = { constructor: { count: 2n ** 63n - 2n, capacity: 1 } };
  world.see(world.object("odd", "Allocated", { spec, counters, addresses: null, lists: { a: null } }));
  world.see({ ...world.object("bare", ""), spec: undefined, status: undefined });
  world.run(
    recordFleet,
    world.observed("fleet/default/odd", world.object("odd", "", { spec: { strategy: { type: "" } } })),
  );
  expect(listViews(world.state, "gs")).toMatchObject([
    { metadata: { name: "bare" } },
    {
      spec: { container: "absent", ports: [{ containerPort: 70_000 }] },
      status: { state: "Allocated", counters: { constructor: { count: 2n ** 63n - 2n } } },
    },
  ]);
  expect(listViews(world.state, "fleet")).toHaveLength(1);
});

test("a fleet counts its members, and scaling does not log its template again", () => {
  const world = cluster();
  const fleet = (replicas) =>
    world.run(recordFleet, world.observed("fleet/default/f", world.object("f", "", { spec: fleetSpec(replicas) })));
  fleet(2);
  const set = world.object("s", "", {
    metadata: ownedBy("Fleet", "f"),
    spec: { replicas: 2, template: { spec: templateSpec() } },
  });
  world.run(recordSet, world.observed("gss/default/s", set));
  const metadata = ownedBy("GameServerSet", "s");
  expect(world.see(world.object("a", "Ready", { metadata }))[0].type).toBe("GameServerCreated");
  world.see(world.object("b", "Allocated", { metadata }));
  expect([typesOf(fleet(5).events), fleet(5).events]).toEqual([["FleetReplicasSet", "ObjectObserved"], []]);
  expect(listViews(world.state, "fleet")[0].status).toMatchObject({
    readyReplicas: 1,
    allocatedReplicas: 1,
    desiredReplicas: 5,
  });
  world.run(recordGone, { key: "fleet/default/f", uid: "uid-f" });
  expect(world.state.count("fleet")).toBe(0);
});

test("a node is read while an address is awaited, once for all recorders, and not for ever", () => {
  const reads = (world) => world.records.filter(({ commits }) => commits[0].events[0].type === "NodeRead").length;
  const world = cluster().at(10).addresses([]).at(40);
  expect(reads(world)).toBe(3);
  expect(world.run(recordNodeRead, { seen: world.state.nodeNamed("node-1"), readMs: world.now }).events).toEqual([]);
  expect(reads(world.at(86_400))).toBe(180);
  expect(reads(cluster().at(10).addresses([]).at(25).addresses([ADDRESS]).at(900))).toBe(1);
});
