// Versions order only the states of one UID, and a restore of etcd sets even those back.

import { describe, expect, test } from "vitest";
import { followNodes } from "../../services/kube-runtime/nodes.ts";
import { recordNodes } from "../../services/shadow/nodes.ts";
import { recordNode } from "../../services/shadow/rules/nodes.ts";
import { NODES } from "../../shared/agones/kube-objects.ts";
import { nextReadMs, observeNodeRead } from "../../shared/domain/node-reads.ts";
import { observeNode, observePod } from "../../shared/domain/observe.ts";
import { Informer } from "../../shared/kube/informer.ts";
import { PodReports } from "../../shared/kube/pod-reports.ts";
import { changesOf } from "../../shared/log/fold.ts";
import { DEFAULT_SETTINGS } from "../../shared/settings/settings.ts";
import { deferred } from "../../shared/support/async.ts";
import { systemClock } from "../../shared/support/clock.ts";
import { NodeApi } from "../support/node-api.ts";
import { readyServer, START_MS, serverApplied, typesOf, World } from "../support/world.ts";
import { Incident } from "./incident.ts";

const KEY = "node/node-1";
const PATIENTLY = { timeout: 20_000 };

const asRuntime = (context) => [followNodes(context)];

function asShadow(context) {
  const mirror = new Informer({ ...context, type: NODES });
  return [recordNodes(context, mirror, mirror.start()), mirror];
}

/** Resolves once the node `first`, at version 900, is logged and watched. */
async function following(start) {
  const api = new NodeApi();
  api.set("first", 900, "203.0.113.1");
  const { reader, writer } = await api.run(start);
  const node = () => reader.state.nodeNamed("node-1");
  const logs = (uid, address) => expect.poll(node, PATIENTLY).toMatchObject({ uid, addresses: [{ address }] });
  await logs("first", "203.0.113.1");
  await expect.poll(() => api.isWatched, PATIENTLY).toBe(true);
  return { api, reader, writer, node, logs };
}

describe.each([
  ["kube-runtime", asRuntime],
  ["the shadow", asShadow],
])("%s", (_name, start) => {
  test.each([
    ["a new UID with a lower version", "second", 5],
    ["the same UID with a lower version", "first", 5],
  ])("logs %s, and follows it from there", async (_what, uid, version) => {
    const { api, logs } = await following(start);
    api.restore(uid, version, "203.0.113.2");
    await logs(uid, "203.0.113.2");
    await expect.poll(() => api.isWatched, PATIENTLY).toBe(true);
    api.set(uid, version + 1, "203.0.113.3");
    await logs(uid, "203.0.113.3");
  });
});

test("a slow read of the former node does not replace the one that another replica has logged since", async () => {
  const { api, reader, writer, node } = await following(asRuntime);
  const slowAnswer = deferred();
  const readsBefore = api.liveReads;
  api.beforeAnswer = () => slowAnswer.promise;
  api.set("first", 901, "203.0.113.2");
  await expect.poll(() => api.liveReads, PATIENTLY).toBe(readsBefore + 1);

  // This replica's watch is told nothing, so its copy stays that of the former node.
  api.set("second", 5, "203.0.113.1");
  await writer.commit(observeNode, { ...node(), uid: "second", version: "5" });
  const logged = [];
  reader.onRecord.add((record) => logged.push(...changesOf(record)));
  slowAnswer.resolve();
  // It reads again only after it has dealt with the slow answer.
  await expect.poll(() => api.liveReads, PATIENTLY).toBeGreaterThan(readsBefore + 1);
  expect([logged, node().uid]).toEqual([[], "second"]);
});

test("a recorder that lags does not bring the former node back", () => {
  const world = new World();
  world.node("node-1", undefined, { version: "900" });
  const lagging = { key: KEY, object: world.state.nodeNamed("node-1"), after: world.state.versionOf(KEY) };
  expect(typesOf(world.node("node-1", undefined, { uid: "second", version: "5" }).events)).toEqual(["NodeRegistered"]);
  expect(world.run(recordNode, lagging).events).toEqual([]);
});

describe("the read of a node under suspicion", () => {
  function suspected() {
    const incident = new Incident({ servers: { match: [1, "Allocated"] } });
    const { world } = incident;
    const healthy = world.state.nodeNamed("node-1");
    incident.lose(1);
    incident.runUntil(1);
    world.now = nextReadMs(world.state, "node-1");
    const after = world.state.versionOf(KEY);
    const read = (seen, readMs = world.now) => typesOf(world.run(observeNodeRead, { seen, readMs }).events);
    return { incident, read, restored: { ...healthy, version: "0", after } };
  }

  test("clears it with a lower version too", () => {
    const { incident, read, restored } = suspected();
    expect(read(restored)).toEqual(["NodeAddressChanged"]);
    incident.runUntil(1_000);
    expect(typesOf(incident.events)).toEqual(["MigrationSuspected", "MigrationCleared"]);
  });

  test("is dropped if the node was replaced while it was made", () => {
    const { incident, read, restored } = suspected();
    incident.edit(1, { uid: "second" });
    expect(read({ ...restored, version: "900" })).toEqual([]);
  });

  test("is dropped if a clock that was ahead timed it", () => {
    const { incident, read, restored } = suspected();
    expect(read(restored, incident.world.now + 3_600_000)).toEqual([]);
  });
});

describe("a live read of a pod with a lower version", () => {
  const server = { key: "gs/default/a", uid: "uid-a" };
  const see = (world, seen) =>
    typesOf(world.run(observePod, { server, pod: { uid: "pod-gs/default/a", ...seen } }).events);
  const exit = { exitCode: 1 };

  test.each([
    ["an exit", { startedMs: START_MS, exit }, ["ContainerExited"]],
    ["an eviction", { failure: { reason: "Evicted", message: "" } }, ["PodFailed"]],
    ["a later start", { startedMs: START_MS + 1_000 }, ["ContainerStarted"]],
    ["no exit of an earlier run", { startedMs: START_MS - 1_000, exit }, []],
    ["no former IP", { ips: ["10.244.0.4"] }, []],
    ["no former want of a node", { unschedulable: "no room" }, []],
  ])("tells of %s", (_what, seen, types) => {
    expect(see(new World().given(readyServer("a")), { version: "0", afterVersion: "1", ...seen })).toEqual(types);
  });

  test("is made when the watch shows one, so that the pod can still start", async () => {
    const world = new World().given(serverApplied("a"));
    see(world, { version: "900" });
    const pod = {
      metadata: { name: "a", uid: "pod-gs/default/a", resourceVersion: "5" },
      spec: { nodeName: "node-1" },
      status: { podIPs: [{ ip: "10.244.0.5" }] },
    };
    const writer = { commit: async (rule, input) => world.run(rule, input) };
    const client = { find: async () => pod };
    const context = { reader: world, writer, clock: systemClock, settings: DEFAULT_SETTINGS, client };
    await new PodReports(context, { get: () => pod }).work(server.key);
    expect(world.server("a").pod).toMatchObject({ version: "5", nodeName: "node-1", ips: ["10.244.0.5"] });
  });
});
