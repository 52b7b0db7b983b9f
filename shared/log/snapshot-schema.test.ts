import { readdirSync, readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { Incident } from "../../test/scenarios/incident.ts";
import { fleetSpec, readyServer, World } from "../../test/support/world.ts";
import { State } from "../domain/state.ts";
import { MAX_INT64 } from "../support/int64.ts";
import { LogDamagedError, NewerFormatError } from "./errors.ts";
import { foldRecord } from "./fold.ts";
import { decodeRecord } from "./record.ts";
import { SnapshotLoader, snapshotLines } from "./snapshot-format.ts";

const linesOf = (state) => JSON.parse(JSON.stringify([...snapshotLines(state)]));

function load([header, ...lines]) {
  const loader = new SnapshotLoader(header);
  for (const line of lines) loader.add(line);
  return loader.finish();
}

function expectEveryStateToLoad(records) {
  const state = new State(records[0].log);
  for (const record of records) {
    foldRecord(state, record);
    expect(JSON.stringify(linesOf(load(linesOf(state))))).toBe(JSON.stringify(linesOf(state)));
  }
}

test.each([1, 2])("every state of the stored log of format %i loads unchanged", (format) => {
  const file = readFileSync(new URL(`../../test/fixtures/format-${format}/log.jsonl.gz`, import.meta.url));
  const messages = String(gunzipSync(file))
    .split("\n")
    .map((line) => JSON.parse(line));
  expectEveryStateToLoad(messages.map((message) => decodeRecord({ ...message, data: Buffer.from(message.data) })));
});

test("the states of the migration scenarios load unchanged", async () => {
  const folder = new URL("../../test/scenarios/migration/", import.meta.url);
  for (const file of readdirSync(folder)) {
    const { default: scenario } = await import(new URL(file, folder).href);
    const incident = new Incident(scenario);
    for (const [seconds, action, ...details] of scenario.timeline) {
      incident.runUntil(seconds);
      incident[action](...details);
      const { state } = incident.world;
      expect(linesOf(load(linesOf(state)))).toEqual(linesOf(state));
    }
  }
});

test("so do states that no manifest could ask for", () => {
  const entity = "fleet/default/arena";
  const takenOver = { createdMs: -1, allocations: String(MAX_INT64), agonesSidecar: true };
  const world = new World()
    .given({ type: "FleetApplied", entity, uid: "f", metadata: { labels: {}, annotations: {} }, spec: fleetSpec(1) })
    .given({ type: "ObjectObserved", entity, uid: "f", version: "1", generation: 1, takenOver })
    .given({ type: "FleetReplicasSet", entity, from: 1, to: -1 })
    .given(readyServer("a", { labels: { "agones.dev/fleet": "arena", constructor: "" } }))
    .given({ type: "Allocated", entity: "gs/default/a", via: "allocator" });
  expect(world.state.fleet(entity)).toMatchObject({ allocations: String(MAX_INT64 + 1n), spec: { replicas: -1 } });
  expectEveryStateToLoad(world.records);
});

function loadAltered(alter) {
  const world = new World();
  world.node();
  const lines = linesOf(world.given(readyServer("a")).state);
  const entityLine = (key) => lines.find((line) => line.entity?.key === key);
  alter({
    lines,
    header: lines[0],
    node: entityLine("node/node-1").entity,
    serverLine: entityLine("gs/default/a"),
    server: entityLine("gs/default/a").entity,
    spec: lines.find((line) => line.spec?.ports).spec,
  });
  return () => load(lines);
}

test.each([
  [({ header }) => delete header.logId, "the snapshot's first line is malformed (logId: "],
  [({ server }) => delete server.pod.ips, "gs/default/a in the snapshot at position 2 is malformed (entity.pod.ips: "],
  [({ server }) => Object.assign(server, { state: "Paused", uid: 1 }), "is malformed (entity.uid: "],
  [({ node }) => Object.assign(node, { ready: "yes" }), "node/node-1 in the snapshot at position 2 is malformed"],
  [({ node }) => delete node.key, "has an entity without a valid key"],
  [({ spec }) => delete spec.health, "spec 0 in the snapshot at position 2 is malformed (spec.health: "],
  [({ serverLine }) => Object.assign(serverLine, { spec: 1 }), "lacks the spec of gs/default/a"],
  [({ lines }) => delete lines.at(-1).commit, "a version in the snapshot at position 2 is malformed (commit: "],
  [({ lines }) => lines.push(null), "has a line that is not an object"],
])("damage %# is refused with its cause", (alter, message) => {
  expect(loadAltered(alter)).toThrow(LogDamagedError);
  expect(loadAltered(alter)).toThrow(message);
});

test.each([
  [({ header }) => Object.assign(header, { snapshot: 3 }), "the snapshot is in format 3"],
  [({ server }) => Object.assign(server, { state: "Paused" }), "only a newer Matchyard knows (entity.state: "],
  [({ spec }) => Object.assign(spec, { later: true }), "later"],
  [({ node }) => Object.assign(node, { key: "zone/a" }), 'an entity of the kind "zone"'],
])("addition %# is reported as a newer release's, not as damage", (alter, message) => {
  expect(loadAltered(alter)).toThrow(NewerFormatError);
  expect(loadAltered(alter)).toThrow(message);
});
