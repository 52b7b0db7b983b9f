import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { applyManifests, deleteResource, scaleResource } from "../../../../shared/domain/apply.ts";
import { createManifests } from "../../../../shared/domain/create.ts";
import { editResource } from "../../../../shared/domain/edit.ts";
import { migrationPolicy } from "../../../../shared/domain/migration.ts";
import { observeNodeRead } from "../../../../shared/domain/node-reads.ts";
import { observeNodeGone, observePod, observePodRefused } from "../../../../shared/domain/observe.ts";
import { State } from "../../../../shared/domain/state.ts";
import {
  autoscalerManifest,
  fleetManifest,
  readObjects,
  serverManifest,
  setManifest,
} from "../../../../test/support/manifests.ts";
import { buffer, ScaledFleet } from "../../../../test/support/scaled-fleet.ts";
import { becomesReady, readyServer, serverApplied, World } from "../../../../test/support/world.ts";
import { recordRemoteReply } from "../../../allocator/rules/idempotency.ts";
import { observeObjectGone } from "../../../kube-resources/rules/import.ts";
import { resizeSet } from "../../../kube-resources/rules/readopt.ts";
import { beginTakeover, finishTakeover } from "../../../kube-resources/rules/takeover/adoption.ts";
import { observePodMissing } from "../../../kube-runtime/rules/pod-failures.ts";
import { adoptServer } from "../../../local-runtime/rules/adopt.ts";
import { applyCall } from "../../../sdk-gateway/rules/apply-call.ts";
import { beginRecording } from "../../../shadow/rules/begin.ts";
import { recordCause } from "../../../shadow/rules/cause.ts";
import { recordNode, recordNodeRead } from "../../../shadow/rules/nodes.ts";
import { recordGone } from "../../../shadow/rules/objects.ts";
import { recordMissedEnding } from "../../../shadow/rules/servers.ts";
import { beginRecovered } from "../../recovery/successor.ts";
import { redact } from "../redact.ts";
import { readOnlyRules, recomputable, uncheckableRules } from "./recomputable.ts";
import { verifyRecording } from "./verify.ts";

const ROOT = fileURLToPath(new URL("../../../..", import.meta.url));
const POLICY = { graceSeconds: 30, allocatedGraceSeconds: 60, confirmations: 3, brakePercent: 50 };

const recordingOf = ({ records, now }) => ({
  base: new State("world"),
  position: records.length,
  records,
  endMs: now,
});

test("every rule in the tree is recomputed, or is declared a plain fact with a reason", () => {
  const sources = ["services", "shared"]
    .flatMap((folder) => readdirSync(join(ROOT, folder), { recursive: true }).map((file) => join(ROOT, folder, file)))
    .filter((file) => /(?<!\.test)\.ts$/.test(file))
    .map((file) => ({ file, text: readFileSync(file, "utf8").replace(/^\s*\/\/.*\n/gm, "") }));
  const namesIn = (text) => Array.from(text.matchAll(/\bname: "([^"]+)",\s+version: /g), ([, name]) => name);
  const declared = [...recomputable.keys(), ...uncheckableRules.keys(), ...readOnlyRules];
  expect(sources.flatMap(({ text }) => namesIn(text)).sort()).toEqual(declared.sort());

  const rulesIn = (text) => text.match(/^export const \w+: (Rule<|Controller\b)/gm) ?? [];
  const hidden = sources.filter(({ text }) => rulesIn(text).length > namesIn(text).length).map(({ file }) => file);
  expect(hidden, "a rule must begin with its name, as a literal, and its version").toEqual([]);
  const withoutInput = [...recomputable.values()].filter(({ rule, rebuild }) => !rule.logsInput && !rebuild);
  expect(withoutInput).toEqual([]);
});

/** Fails on a step that commits nothing, as that would leave its case untried. */
const committer = (world) => (rule, input) => expect(world.run(rule, input).events, rule.name).not.toEqual([]);

function requests() {
  const world = new World();
  const commit = committer(world);
  const generated = { name: undefined, generateName: "g-" };
  const secret = (note) => ({ labels: { [note]: "x" }, annotations: { note } });
  const buffer = { type: "Buffer", buffer: { bufferSize: 2, maxReplicas: 9 } };
  const file = [serverManifest({}, generated), serverManifest({}, secret("a")), fleetManifest({}, generated)];
  commit(applyManifests, readObjects([...file, setManifest(), fleetManifest(), autoscalerManifest(buffer)]));
  const resized = fleetManifest({ replicas: undefined }, secret("b"));
  commit(applyManifests, readObjects([setManifest(), serverManifest({}, secret("b")), resized, file[0]]));
  commit(createManifests, readObjects([file[2], fleetManifest({}, { name: "new" })]));
  for (const kind of ["gs", "gss", "fleet"])
    commit(editResource, { kind, namespace: "default", name: "arena", ...secret("c") });
  commit(scaleResource, { kind: "gss", namespace: "default", name: "arena", replicas: 7 });
  commit(deleteResource, { kind: "fleet", namespace: "default", name: "arena" });
  commit(migrationPolicy.rule, POLICY);
  commit(recordRemoteReply, { use: { key: "key/default/k", request: "r", keepMs: 500 }, reply: { address: "a" } });
  return world;
}

const CALLS = [
  { kind: "reserve", seconds: "5" },
  { kind: "ready" },
  { kind: "reserve", seconds: "0" },
  { kind: "allocate" },
  { kind: "label", key: "map", value: "dust" },
  { kind: "annotation", key: "note", value: "text" },
  { kind: "counter", name: "rooms", amount: "2" },
  { kind: "counter", name: "rooms", capacity: "1" },
  { kind: "listAdd", name: "guests", value: "c" },
  { kind: "listRemove", name: "guests", value: "b" },
  { kind: "list", name: "guests", values: ["c", "a", "d", "e"] },
  { kind: "list", name: "guests", capacity: "2" },
  { kind: "playerConnect", value: "p" },
  { kind: "playerCapacity", capacity: "3" },
  { kind: "playerDisconnect", value: "p" },
  { kind: "unhealthy", message: "silent" },
];

function play() {
  const spec = {
    counters: { rooms: { count: "0", capacity: "9" } },
    lists: { guests: { capacity: "9", values: ["a", "a", "b"] } },
    players: { initialCapacity: "9" },
  };
  const world = new World().given(readyServer("a", { spec }), readyServer("b"));
  const call = (name, number, request) =>
    committer(world)(applyCall, {
      server: { key: `gs/default/${name}`, uid: `uid-${name}` },
      call: { session: "s", number, allocations: 0, request },
    });
  for (const [index, request] of CALLS.entries()) call("a", index + 1, request);
  call("b", 1, { kind: "shutdown" });
  return world;
}

const node = (version, address, more = {}) => ({
  ...{ name: "node-1", uid: "uid-node-1", version, addresses: [{ type: "ExternalIP", address }] },
  ...{ ready: true, unschedulable: false, deleting: false, ...more },
});

function observations() {
  const world = new World().given(serverApplied("a"), becomesReady("gs/default/a")[0], serverApplied("b"));
  const commit = committer(world);
  world.node();
  world.node("node-1", { ExternalIP: "203.0.113.2" }, { ready: false });
  commit(observeNodeRead, { seen: node("90", "203.0.113.3"), readMs: world.now });
  commit(observeNodeRead, { seen: node("91", "203.0.113.3", { deleting: true }), readMs: world.now });
  // As after a restore of etcd.
  world.node("node-1", { ExternalIP: "203.0.113.4" }, { version: "1", after: world.state.versionOf("node/node-1") });
  commit(observeNodeGone, { name: "node-1", uid: "uid-node-1" });
  const server = { key: "gs/default/a", uid: "uid-a" };
  commit(observePodRefused, { server, message: "no quota" });
  let pod = { uid: "p" };
  for (const [version, news] of [
    { unschedulable: "no room", agonesSidecar: true },
    { nodeName: "node-1", ips: ["10.0.0.1"] },
    { ips: ["10.0.0.1", "::1"], startedMs: 5 },
    { exit: { exitCode: 1, message: "oops" }, failure: { reason: "Evicted", message: "gone" }, terminating: true },
    { version: "1", afterVersion: "4", startedMs: 9 },
    { gone: true },
  ].entries()) {
    pod = { ...pod, version: String(version + 1), ...news };
    commit(observePod, { server, pod });
  }
  world.given({ type: "ObjectObserved", entity: "gs/default/b", uid: "o", version: "1", generation: 1 });
  commit(observeObjectGone, { key: "gs/default/b", uid: "o" });
  return world;
}

function adoptions() {
  const world = new World().given(readyServer("a"));
  const commit = committer(world);
  commit(applyManifests, readObjects([setManifest({ replicas: 0 })]));
  world.land({ ...world.decide(beginRecovered, { replaces: ["old"], trusted: 1, cause: "a gap" }).commit, expect: {} });
  const set = world.state.set("gss/default/arena");
  const { metadata, spec } = serverApplied("b", { annotations: { note: "text" } });
  commit(adoptServer, { key: "gs/default/b", uid: "b", metadata, spec });
  commit(adoptServer, { key: "gs/default/c", uid: "c", metadata, spec, owner: set, ports: world.server("a").ports });
  world.given({ type: "ObjectObserved", entity: set.key, uid: "o", version: "4", generation: 1 });
  commit(resizeSet, { key: set.key, object: { metadata: { resourceVersion: "4" }, spec: { replicas: 3 } } });
  commit(beginTakeover, undefined);
  const entity = "gs/default/d";
  const takenOver = { createdMs: 1, agonesSidecar: true };
  world.given(
    serverApplied("d"),
    becomesReady(entity).filter((event) => !("podUid" in event)),
    { type: "ObjectObserved", entity, uid: "uid-d", version: "1", generation: 1, takenOver },
  );
  commit(observePodMissing, { key: entity, uid: "uid-d" });
  commit(finishTakeover, { leftAlone: 1, heldPorts: [7000] });
  return world;
}

function shadowing() {
  const world = new World();
  const commit = committer(world);
  const key = "node/node-1";
  commit(beginRecording, POLICY);
  commit(recordNode, { key, object: node("1", "203.0.113.1"), after: null });
  commit(recordNode, { key, object: node("2", "203.0.113.2"), seenMs: world.now - 10, after: null });
  commit(recordNode, { key, object: node("3", "203.0.113.3"), after: null });
  world.now += 10_000;
  commit(recordNodeRead, { seen: node("3", "203.0.113.3"), readMs: world.now });
  world.given(readyServer("a"));
  const server = { key: "gs/default/a", uid: "uid-a" };
  const cause = { reason: "PodDeleted", message: "Pod is missing" };
  commit(recordMissedEnding, { ...server, cause });
  commit(recordGone, server);
  commit(recordCause, { ...server, cause, after: world.state.versionOf(server.key) });
  commit(recordGone, { key, uid: "uid-node-1" });
  return world;
}

function unmetDemand() {
  const game = new ScaledFleet(buffer(0), { annotations: { "matchyard.dev/availability-target": "99%" } });
  for (const at of [0, 1]) game.request({ key: "k", at });
  const waiter = game.request({ waitSeconds: 60 });
  game.request();
  game.report().wait(20).start().sync();
  waiter.attempt();
  game.request({ key: "k" });
  return game.report().wait(30).sync().world;
}

const SCENARIOS = [requests, play, observations, adoptions, shadowing, unmetDemand];

test.each([
  ["as they were logged", (recording) => recording],
  ["redacted", redact],
])("the commits of every rule whose input is rebuilt verify, %s", async (_how, prepare) => {
  const verified = new Set();
  for (const scenario of SCENARIOS) {
    const report = await verifyRecording(prepare(recordingOf(scenario())));
    expect(report.differences, scenario.name).toEqual([]);
    expect(report.skipped.filter(({ rule }) => rule !== "given")).toEqual([]);
    for (const rule of Object.keys(report.verified)) verified.add(rule);
  }
  const untried = [...recomputable].filter(([name, { rebuild }]) => rebuild && !verified.has(name));
  expect(untried.map(([name]) => name)).toEqual([]);
});

/** The differences of a scenario that ends with the record at `index`, whose commit is altered. */
async function differencesAfter(world, index, alter) {
  const records = structuredClone(world.records.slice(0, index + 1));
  alter(records[index].commits[0]);
  return (await verifyRecording(recordingOf({ records, now: world.now }))).differences;
}

test.each(SCENARIOS)("an event slipped into any commit is caught: %o", async (scenario) => {
  const world = scenario();
  for (const [index, { commits }] of world.records.entries()) {
    if (commits[0].rule === "given") continue;
    const slipIn = ({ events }) => events.push({ type: "HorizonMoved", entity: "log/horizon", position: 1 });
    expect(await differencesAfter(world, index, slipIn), commits[0].rule).toMatchObject([{ position: index + 1 }]);
  }
});

test.each([
  [play, "Reserved", { untilMs: 1 }],
  [play, "Readied", { type: "Allocated", via: "sdk" }],
  [play, "Allocated", { call: { session: "s", number: 99 } }],
  [play, "MetadataChanged", { labels: { "agones.dev/sdk-map": "other" } }],
  [play, "CounterChanged", { count: "3" }],
  [play, "ListChanged", { added: ["other"] }],
  [play, "PlayersChanged", { added: ["other"] }],
  [play, "ShutdownRequested", { entity: "gs/default/a" }],
  [requests, "GameServerApplied", { uid: "chosen" }],
  [requests, "MetadataChanged", { labels: { "agones.dev/fleet": "other" } }],
  [requests, "GameServerSetScaled", { from: 1 }],
  [observations, "NodeAddressChanged", { addresses: node("1", "203.0.113.1").addresses }],
  [observations, "PodScheduled", { podUid: "another" }],
  [observations, "ObjectDeleted", { uid: "another" }],
])("%o: %s altered by %j is caught", async (scenario, type, change) => {
  const world = scenario();
  const eventIn = ({ rule, events }) => rule !== "given" && events.find((event) => event.type === type);
  const index = world.records.findIndex(({ commits }) => eventIn(commits[0]));
  const differences = await differencesAfter(world, index, (commit) => Object.assign(eventIn(commit), change));
  expect(differences).toMatchObject([{ position: index + 1 }]);
});

test("a call that only its pseudonyms make too large is not checked, and the report says why", async () => {
  const annotations = { short: "x", long: "x".repeat(256 * 1024 - 40) };
  const world = new World().given(readyServer("a", { annotations }));
  const call = { session: "s", number: 1, allocations: 0, request: { kind: "annotation", key: "k", value: "v" } };
  committer(world)(applyCall, { server: { key: "gs/default/a", uid: "uid-a" }, call });
  expect(await verifyRecording(recordingOf(world))).toMatchObject({ verified: { "sdk-call": 1 } });
  const { ok, skipped } = await verifyRecording(redact(recordingOf(world)));
  expect(ok).toBe(true);
  expect(skipped).toContainEqual({ rule: "sdk-call", why: expect.stringContaining("redacted"), count: 1 });
});
