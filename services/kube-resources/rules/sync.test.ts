import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { scaleResource } from "../../../shared/domain/apply.ts";
import { parseJson, stringifyJson } from "../../../shared/support/json.ts";
import { fleetManifest, serverManifest } from "../../../test/support/manifests.ts";
import { readyServer, typesOf, World } from "../../../test/support/world.ts";
import { fleetController } from "../../fleet/rules/fleet.ts";
import { setController } from "../../fleet/rules/set.ts";
import { lifecycle } from "../../lifecycle/rules/lifecycle.ts";
import { newObject, nextUpdate, PASSING_STATE_MS, writeDueMs } from "./export.ts";
import { adoptObject, importObject, observeObjectGone } from "./import.ts";

const key = "gs/default/a";
const copyOf = (object) => parseJson(stringifyJson(object));
const allocated = { type: "Allocated", entity: key, via: "allocator" };
const counted = (count) => ({ type: "CounterChanged", entity: key, name: "seats", count, capacity: "10" });

/** A Ready server and its object, in step. Each `put` is a write to the API server. */
function linked(annotations = {}) {
  const spec = {
    counters: { seats: { count: "3", capacity: "10" } },
    lists: { players: { capacity: "3", values: ["ann"] } },
  };
  const world = new World().given(readyServer("a", { labels: { mode: "duel" }, annotations, spec }));
  let version = 0;
  const pair = {
    world,
    object: undefined,
    get server() {
      return world.server("a");
    },
    put(object, change = (_object) => {}) {
      pair.object = copyOf(object);
      change(pair.object);
      Object.assign(pair.object.metadata, { uid: "object", resourceVersion: String(++version) });
    },
    edit: (change) => pair.put(pair.object, change),
    import: (object = pair.object) => world.run(importObject, { key, object }).events,
    write() {
      pair.import();
      const update = nextUpdate(world.state, pair.server, pair.object);
      if (update) pair.put(update.object);
      return update !== undefined;
    },
  };
  pair.put(newObject(world.state, pair.server));
  pair.write();
  return pair;
}

describe("a GameServer object", () => {
  test("that is in step causes no event and no write, and several changes cause one", () => {
    const pair = linked();
    expect([pair.import(), pair.write()]).toEqual([[], false]);
    pair.world.given(allocated, counted("4"));
    expect([pair.write(), pair.import(), pair.write()]).toEqual([true, [], false]);
    expect(pair.object.status).toMatchObject({ state: "Allocated", counters: { seats: { count: 4 } } });
  });

  test("is not written after a label that was taken whole, and the label can then be taken off again", () => {
    const pair = linked();
    pair.edit(({ metadata }) => Object.assign(metadata.labels, { map: "pier" }));
    expect([pair.write(), pair.server.labels.map]).toEqual([false, "pier"]);
    pair.edit(({ metadata }) => delete metadata.labels.map);
    expect([pair.write(), pair.server.labels]).toEqual([false, { mode: "duel" }]);
  });

  test("without spec.players shows zeros, and is not written again for the null of an older release", () => {
    const pair = linked();
    expect(pair.object.status.players).toEqual({ count: 0, capacity: 0, ids: null });
    pair.edit(({ status }) => Object.assign(status, { players: null }));
    expect(pair.write()).toBe(false);
  });

  test("of a dev server keeps a switch that is edited to nonsense, and is reset by an edit to Shutdown", () => {
    const pair = linked({ "agones.dev/dev-address": "192.0.2.7", "agones.dev/recycle-gs": "true" });
    pair.edit((object) => {
      object.metadata.annotations["agones.dev/recycle-gs"] = "yes";
      object.status.state = "Shutdown";
    });
    pair.import();
    expect(typesOf(pair.world.settle(lifecycle))).toEqual(["GameServerRecycled"]);
    pair.write();
    expect(pair.object.metadata.annotations["agones.dev/recycle-gs"]).toBe("true");
    expect(pair.object.status.state).toBe("Scheduled");
  });

  test("cannot take its server over the limit of its size, and the rest of such an edit counts", () => {
    const pair = linked();
    const added = ["x".repeat(2_000_000)];
    pair.world.given({ type: "ListChanged", entity: key, name: "large", capacity: "1", removed: [], added });
    pair.edit((object) => {
      object.metadata.annotations.note = "x".repeat(200_000);
      object.status.state = "Allocated";
    });
    expect(pair.import()).toMatchObject([
      { type: "ObjectObserved", ignored: [expect.stringContaining("the limit is 2097152")] },
      { type: "Allocated" },
    ]);
  });

  test("labelled while it still shows Ready is not un-allocated", () => {
    const pair = linked();
    pair.world.given({ ...allocated, labels: { mode: "team" } });
    pair.edit(({ metadata }) => Object.assign(metadata.labels, { region: "eu" }));
    pair.write();
    expect(pair.server).toMatchObject({ state: "Allocated", labels: { mode: "team", region: "eu" } });
    expect(pair.object.metadata.labels).toEqual({ mode: "team", region: "eu" });
  });

  test("replaced by an old copy rolls nothing back, and brings only that copy's own edit", () => {
    const pair = linked();
    const old = pair.object;
    pair.world.given(allocated, counted("5"));
    pair.write();
    pair.put(old, ({ metadata }) => delete metadata.labels.mode);
    pair.write();
    expect(pair.server).toMatchObject({ state: "Allocated", counters: { seats: { count: "5" } } });
    expect(pair.server.labels).toEqual({});
  });

  test("has each edit imported once, however often it is seen before the write-back", () => {
    const pair = linked();
    pair.edit(({ metadata }) => Object.assign(metadata.labels, { mode: "edited" }));
    const first = pair.object;
    expect(typesOf(pair.import())).toEqual(["ObjectObserved", "MetadataChanged"]);
    pair.world.given({ type: "MetadataChanged", entity: key, labels: { mode: "later" } });
    pair.edit(({ status }) => Object.assign(status.counters.seats, { count: 4 }));
    expect(typesOf(pair.import())).toEqual(["ObjectObserved", "CounterChanged"]);
    expect([pair.import(first), pair.import()]).toEqual([[], []]);
    expect(pair.server.labels.mode).toBe("later");
  });

  test.each([
    ["Allocated", "Allocated"],
    ["Reserved", "Reserved"],
    ["Unhealthy", "Unhealthy"],
    ["Shutdown", "Shutdown"],
    ["Starting", "Ready"],
  ])("given the state %s is %s", (written, state) => {
    const pair = linked();
    pair.edit(({ status }) => Object.assign(status, { state: written }));
    pair.write();
    expect([pair.server.state, pair.object.status.state]).toEqual([state, state]);
  });

  test("takes a state only from the state that its author saw, and from that very spell in it", () => {
    const pair = linked();
    pair.world.given(allocated);
    pair.edit(({ status }) => Object.assign(status, { state: "Shutdown" }));
    expect(pair.import()).toMatchObject([{ ignored: [expect.stringContaining("the server is Allocated by now")] }]);
    pair.write();
    pair.world.given({ type: "Readied", entity: key }, allocated);
    pair.edit(({ status }) => Object.assign(status, { state: "Ready" }));
    pair.write();
    expect(pair.server.state).toBe("Allocated");
    pair.edit(({ status }) => Object.assign(status, { state: "Ready" }));
    pair.write();
    expect(pair.server.state).toBe("Ready");
  });

  test("keeps the seats and players that arrived while it was being edited", () => {
    const pair = linked();
    pair.world.given(counted("4"), {
      type: "ListChanged",
      entity: key,
      name: "players",
      capacity: "3",
      removed: [],
      added: ["bo"],
    });
    pair.edit(({ status }) => {
      status.counters.seats = { count: 5, capacity: 2n ** 63n - 1n };
      status.lists.players.values = ["cy"];
    });
    pair.write();
    expect(pair.server.counters.seats).toEqual({ count: "6", capacity: "9223372036854775807" });
    expect(pair.server.lists.players.values).toEqual(["bo", "cy"]);
  });

  test("leaves out an annotation that Kubernetes has no room for, without losing it", () => {
    const pair = linked();
    pair.world.given({ ...allocated, annotations: { large: "x".repeat(256 * 1024 - 5), small: "y" } });
    expect([pair.write(), pair.write()]).toEqual([true, false]);
    expect(Object.keys(pair.object.metadata.annotations)).toContain("small");
    expect(Object.keys(pair.object.metadata.annotations)).not.toContain("large");
    expect(pair.server.annotations.large).toHaveLength(256 * 1024 - 5);
  });

  test("keeps its finalizer until its pod is gone, and its server until it is gone itself", () => {
    const pair = linked();
    pair.edit(({ metadata }) => Object.assign(metadata, { deletionTimestamp: "2026-01-01T00:00:00Z" }));
    pair.write();
    expect([pair.server.deletionMs, pair.object.metadata.finalizers]).toEqual([
      pair.world.now,
      ["agones.dev/controller"],
    ]);
    pair.world.given({ type: "PodDeleted", entity: key, podUid: pair.server.pod.uid });
    pair.write();
    expect([pair.object.metadata.finalizers, pair.world.settle(lifecycle)]).toEqual([[], []]);
    pair.world.run(observeObjectGone, { key, uid: "object" });
    expect(typesOf(pair.world.settle(lifecycle))).toEqual(["GameServerDeleted"]);
  });

  test("under any order of edits, imports and writes, loses no increment and undoes no allocation", () => {
    const steps = fc.array(fc.constantFrom("allocate", "sdk", "edit", "label", "import", "stale", "write"), {
      maxLength: 14,
    });
    const holds = (order) => {
      const pair = linked();
      pair.edit(({ status }) => Object.assign(status.counters.seats, { capacity: 100 }));
      pair.write();
      let earlier = pair.object;
      const actions = {
        allocate: () => pair.world.given(allocated),
        sdk: () =>
          pair.world.given({ ...counted(String(Number(pair.server.counters.seats.count) + 1)), capacity: "100" }),
        edit: () => pair.edit(({ status }) => status.counters.seats.count++),
        label: () => pair.edit(({ metadata }) => Object.assign(metadata.labels, { at: metadata.resourceVersion })),
        import: () => pair.import(),
        write: () => pair.write(),
        // A replica whose watch is behind.
        stale() {
          pair.import(earlier);
          earlier = pair.object;
        },
      };
      for (const step of order) actions[step]();
      pair.write();
      expect(pair.write()).toBe(false);
      expect(pair.object.status.state).toBe(order.includes("allocate") ? "Allocated" : "Ready");
      expect(pair.object.status.counters.seats.count).toBe(
        3 + order.filter((step) => step === "sdk" || step === "edit").length,
      );
    };
    fc.assert(fc.property(steps, holds), { seed: 4, numRuns: 300 });
  });
});

describe("an object that a user made", () => {
  const made = (manifest, metadata = {}) => ({
    ...manifest,
    metadata: {
      ...manifest.metadata,
      namespace: "default",
      uid: "object",
      resourceVersion: "1",
      generation: 1,
      ...metadata,
    },
  });

  test("is taken in once, under its own UID, and not again after its deletion", () => {
    const world = new World();
    const input = { key: "gs/default/arena", object: made(serverManifest()), version: null };
    expect(typesOf(world.run(adoptObject, input).events)).toEqual(["GameServerApplied", "ObjectObserved"]);
    expect(world.server("arena").uid).toBe("object");
    world.given({ type: "GameServerDeleted", entity: input.key });
    expect(world.run(adoptObject, input).events).toEqual([]);
  });

  test("if a Fleet, rules its spec; and its deletion leaves linked members to Kubernetes", () => {
    const world = new World();
    const fleet = "fleet/default/arena";
    world.run(adoptObject, { key: fleet, object: made(fleetManifest()), version: null });
    const scaled = made(fleetManifest({ replicas: 1 }), { resourceVersion: "5", generation: 2 });
    for (const object of [scaled, made(fleetManifest(), { resourceVersion: "3" })])
      world.run(importObject, { key: fleet, object });
    expect(world.state.fleet(fleet).spec.replicas).toBe(1);
    expect(
      world.run(scaleResource, { kind: "fleet", namespace: "default", name: "arena", replicas: 9 }).result.refusal
        .message,
    ).toContain("kubectl");
    world.settle(fleetController, setController);
    const [set] = world.state.all("gss");
    const object = made(copyOf(newObject(world.state, set)), { uid: "set" });
    expect(object.metadata.ownerReferences).toMatchObject([{ kind: "Fleet", uid: "object", controller: true }]);
    world.run(importObject, { key: set.key, object });
    world.run(observeObjectGone, { key: fleet, uid: "object" });
    expect(typesOf(world.settle(fleetController, setController))).toEqual(["FleetDeleted"]);
  });
});

describe("the write of a new server's state", () => {
  const dev = (autoReady) => ({ applied: { annotations: { "agones.dev/auto-ready": autoReady } } });
  const dueMs = (fields, shown = "Creating", now = 5_000) => {
    const server = { ...linked().server, stateSinceMs: 5_000, ...fields };
    return writeDueMs(server, { status: { state: shown } }, now);
  };

  test.each([{ state: "Starting" }, { state: "Scheduled", ...dev("true") }])(
    "waits until $state has lasted",
    (fields) => {
      expect(dueMs(fields)).toBe(5_000 + PASSING_STATE_MS);
      expect(dueMs(fields, "Creating", 5_000 + PASSING_STATE_MS)).toBeUndefined();
    },
  );

  test("does not wait for a state in which it may stay, a deletion, an object that shows a match, or a wrong clock", () => {
    expect(dueMs({ state: "Ready" })).toBeUndefined();
    expect(dueMs({ state: "Scheduled", ...dev("false") })).toBeUndefined();
    expect(dueMs({ state: "Starting", deletionMs: 5_000 })).toBeUndefined();
    expect(dueMs({ state: "Starting" }, "Allocated")).toBeUndefined();
    expect(dueMs({ state: "Starting", stateSinceMs: 3_600_000 })).toBeUndefined();
  });
});
