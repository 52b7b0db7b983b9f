import { expect, test } from "vitest";
import { fleetManifest, readObjects, serverManifest, setManifest } from "../../test/support/manifests.ts";
import { becomesReady, templateSpec, typesOf, World } from "../../test/support/world.ts";
import { applyManifests, deleteResource, scaleResource } from "./apply.ts";
import { listViews } from "./views.ts";

const SERVER = "gs/default/arena";
const STAMP = { "agones.dev/sdk-version": "1.60.0" };
const apply = (world, ...objects) => world.run(applyManifests, readObjects(objects));
const actions = ({ result }) => result.applied.map(({ action }) => action);
const arena = (kind) => ({ kind, namespace: "default", name: "arena" });

function worldWith(...objects) {
  const world = new World();
  apply(world, ...objects);
  return world;
}

test("a file is one commit, and applying it again changes nothing", () => {
  const world = new World();
  const file = [serverManifest(), setManifest({ scheduling: "Distributed" }), fleetManifest()];
  const first = apply(world, ...file);
  expect(typesOf(first.events)).toEqual(["GameServerApplied", "GameServerSetApplied", "FleetApplied"]);
  expect(actions(first)).toEqual(["created", "created", "created"]);
  expect(world.server("arena").annotations).toEqual(STAMP);
  expect(world.state.set("gss/default/arena").serverSpec.scheduling).toBe("Distributed");
  expect(actions(apply(world, ...file))).toEqual(["unchanged", "unchanged", "unchanged"]);
  expect(world.records).toHaveLength(1);
});

test("a fleet keeps its identity, and its size when the manifest gives none", () => {
  const world = worldWith(fleetManifest({ replicas: 5 }));
  const { uid } = world.state.fleet("fleet/default/arena");
  expect(actions(apply(world, fleetManifest({ replicas: undefined, scheduling: "Distributed" })))).toEqual([
    "configured",
  ]);
  expect(world.state.fleet("fleet/default/arena")).toMatchObject({
    uid,
    annotations: STAMP,
    spec: { replicas: 5, scheduling: "Distributed" },
  });
});

test("generateName makes a new server each time", () => {
  const manifest = serverManifest({}, { name: undefined, generateName: "duel-" });
  const world = worldWith(manifest, manifest);
  expect(apply(world, manifest).result.applied[0].name).toMatch(/^duel-[a-z0-9]{5}$/);
  expect(world.state.count("gs")).toBe(3);
});

test("one refusal stops the whole file", () => {
  const world = worldWith(setManifest());
  const changed = setManifest({ template: { spec: templateSpec({ ports: [] }) } });
  const { events, result } = apply(world, fleetManifest(), changed);
  expect([events, result.applied]).toEqual([[], []]);
  expect(result.refusals.map((refusal) => refusal.message)).toEqual([
    expect.stringContaining("f.yaml: document 2: GameServerSet arena: spec.template: cannot change"),
  ]);
});

test.each([
  ["spec.health was left as it is", serverManifest({ health: { disabled: true } })],
  ["it is being deleted", fleetManifest({ replicas: 9 })],
])("a change that Agones would store to no effect is left out with a warning: %s", (warning, manifest) => {
  const world = worldWith(serverManifest(), fleetManifest());
  world.run(deleteResource, arena("fleet"));
  const { events, result } = apply(world, fleetManifest({}, { name: "other" }), manifest);
  expect(events).toMatchObject([{ entity: "fleet/default/other" }]);
  expect(result.applied[1]).toMatchObject({ action: "unchanged", warnings: [expect.stringContaining(warning)] });
});

test("of two differing copies in a file the last counts, with a warning", () => {
  const { events, result } = apply(new World(), fleetManifest(), fleetManifest({ replicas: 9 }));
  expect(events).toMatchObject([{ spec: { replicas: 9 } }]);
  expect(result.applied[0].warnings).toEqual(["it is given again in document 2, which wins"]);
});

test("the same object twice is applied once", () => {
  expect(actions(apply(new World(), fleetManifest(), fleetManifest())).sort()).toEqual(["created", "unchanged"]);
});

test("before any allocation, a server's labels follow the manifest, but for the SDK's", () => {
  const world = worldWith(serverManifest({}, { labels: { a: "1", constructor: "1" } }));
  world.given({ type: "MetadataChanged", entity: SERVER, labels: { "agones.dev/sdk-map": "dust" } });
  expect(apply(world, serverManifest({}, { labels: { a: "2", b: "1" } })).events).toEqual([
    { type: "MetadataChanged", entity: SERVER, labels: { a: "2", b: "1", constructor: null } },
  ]);
});

test("applying again never undoes an allocation", () => {
  const world = worldWith(serverManifest({}, { labels: { available: "true" } }));
  const patch = { labels: { available: "false" }, annotations: { match: "7" } };
  world.given(becomesReady(SERVER), { type: "Allocated", entity: SERVER, via: "allocator", ...patch });
  const { result } = apply(world, serverManifest({}, { labels: { available: "true", team: "red" } }));
  expect(result.applied[0].warnings).toEqual([expect.stringContaining('label "available" was left as it is')]);
  expect(world.server("arena")).toMatchObject({
    ...patch,
    state: "Allocated",
    labels: { available: "false", team: "red" },
  });
});

test("an apply loses to an allocation that it did not see", () => {
  const world = worldWith(serverManifest()).given(becomesReady(SERVER));
  const { commit } = world.decide(applyManifests, readObjects([serverManifest({}, { labels: { a: "1" } })]));
  world.given({ type: "Allocated", entity: SERVER, via: "allocator", labels: { a: "2" } });
  expect(world.land(commit)).toBe(false);
});

test("a printed server, with its ports assigned and split, is the server that was written", () => {
  const both = { name: "game", protocol: "TCPUDP", containerPort: 7654 };
  const world = worldWith(serverManifest({ ports: [both, { name: "voice", portPolicy: "Passthrough" }] }));
  const { spec } = world.server("arena");
  const ports = [
    { ...spec.ports[0], name: "game-tcp", protocol: "TCP", hostPort: 7001 },
    { ...spec.ports[1], hostPort: 7002, containerPort: 7002 },
    { ...spec.ports[0], name: "game-udp", protocol: "UDP", hostPort: 7001 },
  ];
  const printed = {
    ...serverManifest({ ...spec, ports }, { uid: "u", annotations: STAMP }),
    status: { state: "Ready" },
  };
  expect(apply(world, printed).result.applied).toEqual([{ ...arena("GameServer"), action: "unchanged" }]);
  expect(worldWith(printed).server("arena").spec).toEqual(spec);
});

test.each([
  ["gs", "GameServer"],
  ["gss", "GameServerSet"],
  ["fleet", "Fleet"],
])("deleting a %s is asked for once", (kind, word) => {
  const world = worldWith(serverManifest(), setManifest(), fleetManifest());
  expect(typesOf(world.run(deleteResource, arena(kind)).events)).toEqual([`${word}DeletionRequested`]);
  expect(world.run(deleteResource, arena(kind))).toEqual({ events: [], result: {} });
  expect(world.run(deleteResource, { ...arena(kind), name: "other" }).result.refusal).toEqual({
    reason: "NotFound",
    message: `${word} "other" not found in namespace "default"`,
  });
});

test.each([
  ["fleet", "FleetReplicasSet"],
  ["gss", "GameServerSetScaled"],
])("scaling a %s", (kind, type) => {
  const world = worldWith(setManifest(), fleetManifest());
  const scale = (replicas) => world.run(scaleResource, { ...arena(kind), replicas });
  expect(scale(0).events).toEqual([{ type, entity: `${kind}/default/arena`, from: 2, to: 0 }]);
  expect(scale(0)).toEqual({ events: [], result: {} });
  expect([-1, 1.5, 2 ** 31].map((n) => scale(n).result.refusal.reason)).toEqual(["Invalid", "Invalid", "Invalid"]);
  world.run(deleteResource, arena(kind));
  expect(scale(1).result.refusal.reason).toBe("Conflict");
});

test("all that `get` prints applies again as unchanged, and on an empty log as the same specs", () => {
  const extras = { counters: { a: { capacity: 2n ** 63n - 1n } }, lists: { b: { values: ["x"] } }, players: {} };
  const template = { metadata: { labels: { mode: "duel" } }, spec: templateSpec(extras) };
  const world = worldWith(serverManifest(extras), setManifest({ template }), fleetManifest({ template }));
  world.given(
    { type: "GameServerCreated", entity: "gs/default/member", uid: "m", set: "gss/default/arena" },
    becomesReady("gs/default/member"),
    becomesReady(SERVER),
    { type: "Allocated", entity: SERVER, via: "allocator", labels: { match: "7" } },
    { type: "CounterChanged", entity: SERVER, name: "a", count: "3", capacity: "4" },
  );
  const printed = { kind: "List", items: ["gs", "gss", "fleet"].flatMap((kind) => listViews(world.state, kind)) };
  const again = apply(world, printed).result;
  expect(again.refusals).toEqual([]);
  expect(again.applied.map(({ action, warnings }) => [action, warnings])).toEqual(
    Array(4).fill(["unchanged", undefined]),
  );
  const specs = ({ state }) => new Map([...state.entities()].map(({ key, spec }) => [key, spec]));
  expect(specs(worldWith(printed))).toEqual(specs(world));
});
