import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { observePod } from "../../../../shared/domain/observe.ts";
import { RECOVERY_KEY } from "../../../../shared/domain/recovery.ts";
import { slimPod } from "../../../../shared/kube/kube-pod.ts";
import { podObservation } from "../../../../shared/kube/pod-facts.ts";
import {
  ADDRESS,
  adopted,
  adopting,
  allocation,
  finish,
  fleet,
  found,
  keyOf,
  object,
  server,
  set,
  stamp,
} from "../../../../test/support/agones-objects.ts";
import { START_MS, serverApplied, World } from "../../../../test/support/world.ts";
import { allocate } from "../../../allocator/rules/allocate.ts";
import { autoscale } from "../../../autoscaler/rules/autoscale.ts";
import { fleetController } from "../../../fleet/rules/fleet.ts";
import { setController } from "../../../fleet/rules/set.ts";
import { lifecycle } from "../../../lifecycle/rules/lifecycle.ts";
import { nextUpdate } from "../export.ts";
import { importObject } from "../import.ts";
import { beginTakeover, isFromAgones, isStrayOf, needsTakeover, takeOverObject } from "./adoption.ts";

const CONTROLLERS = [fleetController, setController, lifecycle];

describe("an adoption", () => {
  test.each([
    ...[
      "PortAllocation",
      "Creating",
      "Scheduled",
      "Ready",
      "Reserved",
      "Allocated",
      "Unhealthy",
      "Error",
      "Shutdown",
    ].map((state) => [state, state]),
    ["Starting", "Creating"],
    ["RequestReady", "Ready"],
  ])("takes a server that is %s as %s", (state, expected) => {
    const world = adopted(set("duel-a", 1), server("a", state));
    expect(world.server("a")).toMatchObject({ state: expected, uid: "uid-a", owner: { uid: "uid-duel-a" } });
    expect(world.server("a").ports?.[0].hostPort).toBe(state === "PortAllocation" ? undefined : 7000);
  });

  test("keeps all that a match has, and adds nothing that someone took off", () => {
    const status = {
      counters: { score: { count: 9007199254740993n, capacity: 9223372036854775807n } },
      lists: { players: { capacity: 4, values: ["ann"] } },
      players: { count: 1, capacity: 8, ids: ["ann"] },
    };
    const annotations = { "agones.dev/last-allocated": "2025-06-01T00:00:01.000000001Z" };
    const match = server("a", "Allocated", { status, annotations });
    const world = adopted(set("duel-a", 1), match, fleet(1));
    const { labels, ...rest } = world.server("a");
    expect(labels).toEqual(match.metadata.labels);
    expect(rest).toMatchObject({
      annotations,
      createdMs: Date.UTC(2025, 5, 1),
      counters: { score: { count: "9007199254740993", capacity: "9223372036854775807" } },
      lists: { players: { capacity: "4", values: ["ann"] } },
      players: { capacity: "8", ids: ["ann"] },
      placement: { nodeUid: "uid-node-1", advertised: ADDRESS, addresses: [ADDRESS] },
    });
    expect(world.state.fleet("fleet/default/duel").allocations).toBe("9007199254740993");
  });

  test("decides nothing until it is whole, however it is interrupted or repeated, and then starts no rollout", () => {
    const policy = { type: "Buffer", buffer: { bufferSize: 2, maxReplicas: 9 } };
    const scaler = object("FleetAutoscaler", "duel", { fleetName: "duel", policy });
    const sets = [set("duel-a", 2), set("duel-old", 0, "0")];
    const rest = [
      server("a", "Ready"),
      server("b", "Ready"),
      server("c", "Allocated", { owner: "duel-old" }),
      fleet(3),
      scaler,
    ];
    const scale = { key: keyOf(scaler), isSync: true };
    fc.assert(
      fc.property(fc.shuffledSubarray(rest), fc.shuffledSubarray(rest, { minLength: rest.length }), (first, second) => {
        const world = adopting();
        for (const each of [...sets, ...first, ...sets, ...second]) {
          const { commit } = world.decide(takeOverObject, found(each));
          world.run(takeOverObject, found(each));
          if (commit) expect(world.land({ ...commit, id: `${commit.id}-rival` })).toBe(false);
          expect([
            ...world.settle(...CONTROLLERS),
            ...world.run(allocate, allocation).events,
            ...world.run(autoscale, scale).events,
          ]).toEqual([]);
        }
        finish(world);
        expect(world.run(beginTakeover, undefined).events).toEqual([]);
        expect([...world.run(autoscale, scale).events, ...world.settle(...CONTROLLERS)]).toMatchObject([
          { type: "AutoscalerStatusChanged" },
          { type: "RolloutStarted", revision: 1 },
        ]);
        expect(world.run(allocate, allocation).result.is).toBe("allocated");
      }),
      { seed: 8, numRuns: 15 },
    );
  });

  test.each(["Ready", "RequestReady"])("does not trust a %s that a lost log may have handed out", (state) => {
    const world = adopted(set("duel-a", 1));
    world.given({ type: "PolicySet", entity: RECOVERY_KEY, settings: { trusted: 0 } });
    const unwritten = server("a", state);
    world.run(takeOverObject, found(unwritten));
    unwritten.metadata.resourceVersion = "2";
    world.run(importObject, found(unwritten));
    expect([world.server("a").state, world.run(allocate, allocation).result.is]).toEqual(["Allocated", "noCapacity"]);
  });

  test("takes an autoscaler with the empty fields that Go prints", () => {
    const buffer = { type: "Buffer", buffer: { bufferSize: "20%", minReplicas: 1, maxReplicas: 9 } };
    const between = { start: null, end: null };
    const activePeriod = { timezone: "", startCron: "", duration: "" };
    const counter = { key: "rooms", bufferSize: 2, minCapacity: 0, maxCapacity: 9 };
    const chain = [
      { id: "", type: "Schedule", schedule: { between, activePeriod, policy: buffer } },
      { type: "Counter", counter },
    ];
    const world = adopted(object("FleetAutoscaler", "duel", { fleetName: "duel", policy: { type: "Chain", chain } }));
    expect(world.state.get("fas", "fas/default/duel").spec.policy.chain).toHaveLength(2);
  });

  test("lets a rollout go on, which ends no match", () => {
    const old = { owner: "duel-old" };
    const world = adopted(
      ...[set("duel-old", 2, "0"), set("duel-a", 1), server("idle", "Ready", old), server("match", "Allocated", old)],
      ...[server("new", "Ready"), fleet(2)],
    );
    const ended = world.settle(fleetController).filter(({ type }) => type === "ShutdownRequested");
    expect(ended).toMatchObject([{ entity: "gs/default/idle", reason: "RolledOut" }]);
  });

  test("gives out neither an adopted port nor that of a server that was left alone", () => {
    for (const [taken, held, free] of [
      [7000, 7001, 7002],
      [7001, 7002, 7000],
      [7002, 7000, 7001],
    ]) {
      const world = adopting(set("duel-a", 1), server("a", "Ready", { port: taken }));
      finish(world, [held]);
      world.given(serverApplied("new")).settle(lifecycle);
      expect(world.server("new").ports[0].hostPort).toBe(free);
    }
  });

  test("says why it refuses an object, and knows the set that must outlive it", () => {
    const owner = set("duel-old", 0, "0");
    const odd = server("odd", "Sleeping", { owner: "duel-old" });
    const member = server("a", "Allocated", { owner: "duel-old" });
    const detached = server("b", "Allocated", { owner: "duel-old", labels: {} });
    const world = adopted(owner, member, detached);
    expect(world.run(takeOverObject, found(odd))).toEqual({
      events: [],
      result: "status.state: it is none of Agones's states",
    });
    expect(world.run(takeOverObject, found(fleet(-1))).result).toContain("spec.replicas");
    expect([odd, detached, member].map((each) => isStrayOf(world.state, owner, found(each)))).toEqual([
      true,
      true,
      false,
    ]);
    expect([odd, owner, fleet(1), object("GameServer", "new", {})].map(isFromAgones)).toEqual([
      true,
      true,
      false,
      false,
    ]);
  });

  test("is needed for a running server and a fleet's set, which an ordinary installation must leave alone", () => {
    const objects = [server("a", "Ready"), set("duel-a", 1), fleet(1), object("GameServerSet", "own", {})];
    expect(objects.map((each) => needsTakeover(new World().state, each))).toEqual([true, true, false, false]);
  });

  test("finishes a deletion that Agones began, under either name of its finalizer", () => {
    const leaving = server("a", "Allocated", {
      deletionTimestamp: stamp(START_MS),
      finalizers: ["agones.dev", "agones.dev/controller"],
    });
    const world = adopted(set("duel-a", 0), leaving);
    expect(nextUpdate(world.state, world.server("a"), leaving).object.metadata.finalizers).toEqual([]);
  });

  const sidecar = [{ name: "agones-gameserver-sidecar" }];
  test.each([
    ["native", { initContainers: sidecar }, true],
    ["classic", { containers: sidecar }, true],
    ["ours", { initContainers: sidecar, volumes: [{ name: "matchyard-token" }] }, undefined],
  ])("learns from the pod whose sidecar it is: %s", (_form, spec, expected) => {
    const world = adopted(set("duel-a", 1), server("a", "Creating"));
    const pod = podObservation(world.server("a"), slimPod({ metadata: { uid: "pod", resourceVersion: "1" }, spec }));
    world.run(observePod, { server: { key: "gs/default/a", uid: "uid-a" }, pod });
    expect(world.server("a").agonesSidecar).toBe(expected);
  });
});
