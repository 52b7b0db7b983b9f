import { expect, test } from "vitest";
import { State } from "../../../../shared/domain/state.ts";
import { foldRecord } from "../../../../shared/log/fold.ts";
import { Incident } from "../../../../test/scenarios/incident.ts";
import { readyServer, START_MS, World } from "../../../../test/support/world.ts";
import { explain } from "./explain.ts";
import { explanationLines } from "./text.ts";

function ask({ records, now: endMs }, subject, { skip = 0, ...request } = {}) {
  const base = new State("world");
  for (const record of records.slice(0, skip)) foldRecord(base, record);
  return explain({ base, position: records.length, endMs, records: records.slice(skip) }, { subject, ...request });
}

function outage(seconds, servers = { a: [1, "Allocated"], b: [2, "Ready"] }, lost = [1]) {
  const incident = new Incident({ nodes: 3, servers });
  incident.runUntil(10);
  incident.lose(...lost);
  incident.runUntil(seconds);
  return incident.world;
}

const entity = "gs/default/a";

test("a lost match is explained with its evidence, and its reads are one line", async () => {
  const world = outage(700);
  const explanation = await ask(world, entity, { sinceMs: START_MS + 1 });
  expect(explanation.answer[0]).toMatch(/ended at 2026-01-01T00:10:10Z \(NodeMigration\).*A match was on it/);
  expect(explanation.timeline.map(({ type, count }) => `${type} ${count}`)).toEqual([
    "NodeAddressChanged 1",
    "MigrationSuspected 1",
    "NodeRead 20",
    "MigrationConfirmed 1",
    "MarkedUnhealthy 1",
    "MatchEnded 1",
  ]);
  expect(explanationLines(explanation).join("\n")).toContain("node-1 (UID uid-node-1, Ready) had InternalIP 10.0.0.1");
  expect((await ask(world, entity, { sinceMs: START_MS + 1, all: true })).timeline).toHaveLength(25);
  expect((await ask(world, "gs/default/b", { sinceMs: START_MS + 1 })).timeline).toEqual([]);
});

test.each([
  ["a replaced node", (incident) => incident.edit(1, { uid: "new" }), "node-1 (UID new)", "a new UID"],
  ["a moved pod", (incident) => incident.movePod("a", 2), "node-2 (UID uid-node-2)", "another node"],
])("the verdict on %s shows the move, and no mismatches or deadline", async (_name, move, foundOn, proof) => {
  const incident = new Incident({ nodes: 2, servers: { a: [1, "Allocated"] } });
  incident.runUntil(10);
  move(incident);
  incident.runUntil(20);
  const lines = explanationLines(await ask(incident.world, entity));
  expect(lines.flatMap((line) => line.split("| ").slice(1))).toEqual([
    "started on: node-1 (UID uid-node-1)",
    `found on:   ${foundOn}`,
    `rule:       ${proof} is proof by itself, whatever the addresses, so no grace period applies`,
  ]);
});

test("an open suspicion says what is still needed, or that the brake holds it", async () => {
  const { answer } = await ask(outage(700), entity, { untilMs: START_MS + 11_000 });
  expect(answer[2]).toMatch(/needs 2 more mismatching observations.*2026-01-01T00:10:10Z/);
  const servers = { a: [1, "Allocated"], b: [2, "Allocated"], c: [3, "Allocated"] };
  const braked = await ask(outage(700, servers, [1, 2, 3]), entity);
  expect(braked.answer[2]).toContain("The brake holds the verdict");
  expect(braked.timeline.map(({ type }) => type)).toContain("MigrationBrakeEngaged");
});

test("the same verdict on many servers is one line, and matches stand apart", async () => {
  const idle = Object.fromEntries(Array.from({ length: 20 }, (_, index) => [`s${index}`, [1, "Ready"]]));
  const { answer, timeline } = await ask(outage(700, { ...idle, a: [1, "Allocated"] }), "node/node-1");
  expect(answer.slice(-2)).toEqual([
    "Servers ended: 21 by NodeMigration (1 with a match on).",
    "Latest matches cut short: gs/a (NodeMigration, 2026-01-01T00:10:10Z).",
  ]);
  const verdicts = timeline.filter(({ type }) => type === "MigrationConfirmed");
  expect(verdicts.map(({ count, match }) => [count, match])).toEqual([
    [20, undefined],
    [1, true],
  ]);
});

test("a name used twice is told twice, without secrets or control characters", async () => {
  const world = new World().given(readyServer("a"));
  world.given(
    { type: "Allocated", entity, via: "allocator", annotations: { key: "hunter2" } },
    { type: "MetadataChanged", entity, annotations: { key: "hunter2" } },
    { type: "ListChanged", entity, name: "guests", capacity: "5", added: ["hunter2"], removed: [] },
    { type: "MarkedUnhealthy", entity, reason: "GameCrashed", message: "boom\u001b[2J\nforged" },
    { type: "GameServerDeleted", entity },
  );
  expect((await ask(world, entity)).answer[2]).toContain("It was deleted at");
  const explanation = await ask(world.given(readyServer("a")), entity, { all: true });
  const lines = explanationLines(explanation);
  expect(lines[0]).toMatch(/is Ready.*No match/);
  expect(lines[1]).toMatch(/previous server.*GameCrashed.*A match was on it/);
  expect(lines).toContain("-- the name is used again --");
  expect(lines.join("")).not.toMatch(/\p{Cc}/u);
  expect(JSON.stringify(explanation)).not.toContain("hunter2");
});

test("a history that begins at a snapshot says so, and guesses nothing", async () => {
  const world = outage(700);
  const text = explanationLines(await ask(world, entity, { skip: world.records.length })).join("\n");
  expect(text).toMatch(/ended before this history begins.*does not show whether a match.*begins at a snapshot/s);
});

test("an unknown name gets a suggestion", async () => {
  const world = new World().given(readyServer("lobby"), readyServer("arena", { namespace: "eu" }));
  await expect(ask(world, "gs/default/loby")).rejects.toThrow("did you mean gs/lobby?");
  await expect(ask(world, "gs/default/arena")).rejects.toThrow("did you mean gs/arena -n eu?");
  await expect(ask(world, "node/zzz")).rejects.toThrow(/has no node "zzz"$/);
});
