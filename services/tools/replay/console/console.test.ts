import { expect, test } from "vitest";
import { RESULT_SCHEMAS } from "../../../../shared/console/contract.ts";
import { runQuery } from "../../../../shared/console/query.ts";
import { allocationKey } from "../../../../shared/domain/keys.ts";
import { State } from "../../../../shared/domain/state.ts";
import { foldRecord } from "../../../../shared/log/fold.ts";
import { Incident } from "../../../../test/scenarios/incident.ts";
import { ADDRESS, MIGRATED, Shadowed } from "../../../../test/support/shadow.ts";
import { fleetSpec, readyServer, START_MS, World } from "../../../../test/support/world.ts";
import { buildHistory, HistoryBuilder } from "./history-builder.ts";
import { estimateBytes } from "./memory-limit.ts";

const second = (seconds) => START_MS + seconds * 1000;

function recordingOf({ records, now }, skipped = 0) {
  const base = new State("world");
  for (const record of records.slice(0, skipped)) foldRecord(base, record);
  return { base, records: records.slice(skipped), position: records.length, endMs: now, redacted: false };
}

/** Through JSON, as a file carries it, and with each answer checked against its schema. */
async function consoleOf(...args) {
  const history = JSON.parse(JSON.stringify(await buildHistory(...args)));
  return (topic, question = {}) => RESULT_SCHEMAS[topic].parse(runQuery(history, topic, question));
}

/** Node 1 has a blip from 10 s to 18 s. Node 3 changes its address at 30 s, which ends a match at 90 s. */
function incident() {
  const servers = { kept: [1, "Allocated"], calm: [2, "Ready"], idle: [3, "Ready"], lost: [3, "Allocated"] };
  const run = new Incident({ nodes: 3, servers });
  run.runUntil(10);
  run.lose(1);
  run.runUntil(18);
  run.restore(1);
  run.runUntil(30);
  run.change(3, "198.51.100.3");
  run.runUntil(100);
  run.world.given({ type: "GameServerDeleted", entity: "gs/default/lost" });
  run.runUntil(120);
  return run.world;
}

test("every moment shows what a fold up to it holds, also when the history starts from a snapshot", async () => {
  const world = incident();
  for (let skipped = 0; skipped < world.records.length; skipped += 3) {
    const ask = await consoleOf(recordingOf(world, skipped));
    const state = new State("world");
    for (const [index, record] of world.records.entries()) {
      foldRecord(state, record);
      if (index + 1 < skipped || world.records[index + 1]?.timeMs === record.timeMs) continue;
      const { servers, nodes } = ask("overview", { at: record.timeMs });
      const shown = servers.items.map(({ name, phase, sinceMs, suspicion }) => [
        name,
        phase,
        sinceMs,
        suspicion?.deadlineMs,
      ]);
      const folded = [...state.all("gs")].map(({ name, state, stateSinceMs, suspicion }) => [
        name,
        state,
        stateSinceMs,
        suspicion?.deadlineMs,
      ]);
      expect(shown.sort()).toEqual(folded.sort());
      for (const { name, addresses } of nodes.items) expect(addresses).toEqual(state.nodeNamed(name).addresses);
    }
  }
});

test("incidents are listed, and their lanes come first with the match on top", async () => {
  const ask = await consoleOf(recordingOf(incident()));
  expect(ask("frame", { at: second(18) })).toMatchObject({
    previousMs: second(10),
    nextMs: second(30),
    incidents: [
      { node: "node-3", fromMs: second(30), toMs: second(90), open: false, suspected: 2, ended: 2, matchesEnded: 1 },
      { node: "node-1", fromMs: second(10), toMs: second(18), open: false, suspected: 1, ended: 0, matchesEnded: 0 },
    ],
  });
  const order = (question) =>
    ask("timeline", question).groups.items.flatMap(({ node, servers }) =>
      [node, ...servers.items].map(({ name }) => name),
    );
  expect(order({})).toEqual(["node-3", "lost", "idle", "node-1", "kept", "node-2", "calm"]);
  expect(order({ to: second(15) }).slice(0, 2)).toEqual(["node-1", "kept"]);
  expect(order({ q: "calm" })).toEqual(["node-2", "calm"]);
  expect(order({ from: second(110), node: "node-3" })).toEqual(["node-3", "idle"]);

  const { cluster, groups } = ask("timeline");
  const [lane] = groups.items[0].servers.items;
  expect(cluster.bars).toEqual([]);
  expect(lane.graces).toEqual([{ fromMs: second(30), toMs: second(90), deadlineMs: second(90) }]);
  expect(lane.marks.map(({ kind }) => kind)).toEqual(["suspected", "verdict"]);
  expect(ask("detail", { open: lane.id, mark: lane.marks[1].id }).selected).toMatchObject({
    ended: "match",
    evidence: { nodeName: "node-3", count: 3, readMs: second(90) },
  });
});

test("an incident keeps its outcome in a period that holds only a part of it", async () => {
  const ask = await consoleOf(recordingOf(incident()));
  const [whole] = ask("frame").incidents;
  expect(whole).toMatchObject({ matchesEnded: 1 });
  expect(ask("frame", { from: second(25), to: second(40) }).incidents).toEqual([whole]);
  expect(ask("frame", { from: second(19), to: second(29) }).incidents).toEqual([]);
});

test.each([
  ["a replaced node", (run) => run.edit(1, { uid: "new" }), { nodeName: "node-1", nodeUid: "new" }],
  ["a pod that moved", (run) => run.movePod("match", 2), { nodeName: "node-2", nodeUid: "uid-node-2" }],
])("the verdict on %s says where the server had been", async (_name, move, evidence) => {
  const run = new Incident({ nodes: 2, servers: { match: [1, "Allocated"] } });
  run.runUntil(10);
  move(run);
  run.runUntil(20);
  const ask = await consoleOf(recordingOf(run.world));
  const open = "gs/default/match";
  const { id } = ask("detail", { open }).story.find(({ kind }) => kind === "verdict");
  expect(ask("detail", { open, mark: id }).selected).toMatchObject({
    movedFrom: { nodeName: "node-1", nodeUid: "uid-node-1" },
    evidence,
  });
});

test("a fleet is marked as it stood at the moment shown", async () => {
  const world = new World().given(readyServer("bystander"));
  const applied = { type: "FleetApplied", metadata: { labels: {}, annotations: {} }, spec: fleetSpec(0) };
  for (const event of [
    { ...applied, uid: "first" },
    { type: "FleetDeletionRequested", reason: "Deleted", message: "" },
    { type: "FleetDeleted" },
    { ...applied, uid: "second" },
  ]) {
    world.now += 1000;
    world.given({ ...event, entity: "fleet/eu/arena" });
  }
  const ask = await consoleOf(recordingOf(world));
  const moments = [0, 1, 2, 3, 4].map(second);
  const phases = ["NotCreated", "Present", "Deleting", "Deleted", "Present"];
  expect(moments.map((at) => ask("overview", { at }).fleets.items[0].phase)).toEqual(phases);
  expect(moments.map((at) => ask("search", { at, q: "eu/arena" }).fleets[0].phase)).toEqual(phases);
  expect(ask("search", { q: "default/arena" }).fleets).toEqual([]);
});

test("the brake is shown for as long as it holds", async () => {
  const run = new Incident({ nodes: 3, servers: { a: [1, "Allocated"], b: [2, "Allocated"], c: [3, "Allocated"] } });
  run.runUntil(10);
  run.lose(1, 2, 3);
  run.runUntil(20);
  run.restore(1, 2, 3);
  run.runUntil(30);
  const ask = await consoleOf(recordingOf(run.world));
  expect([5, 15, 25].map((seconds) => ask("frame", { at: second(seconds) }).braked)).toEqual([false, true, false]);
  expect(ask("timeline").cluster.bars).toMatchObject([{ fromMs: second(10), toMs: second(20) }]);
});

test("a shadow's log shows Agones's endings as verdicts, under the reasons that it gave in the end", async () => {
  const world = new Shadowed().addresses([ADDRESS]).starts("told").starts("late").starts("sick");
  world.at(10).addresses([]).at(11).ends("told").ends("late", "").ends("sick", "");
  world.at(12).eventComes("late", MIGRATED).eventComes("sick", "Health check failure");
  const ask = await consoleOf(world.at(19).addresses([ADDRESS]).at(30).recording());
  expect(ask("frame")).toMatchObject({ shadow: true, incidents: [{ node: "node-1", matchesEnded: 2 }] });
  const lanes = ask("timeline").groups.items[0].servers.items;
  expect(lanes.map(({ name, marks }) => `${name} ${marks[0].kind}`)).toEqual([
    "told verdict",
    "late verdict",
    "sick failure",
  ]);
  expect(ask("detail", { open: lanes[0].id, mark: lanes[0].marks[0].id })).toMatchObject({
    selected: { ended: "match", stood: { advertised: { address: ADDRESS }, seen: [{ type: "InternalIP" }] } },
    backMs: second(19),
  });
  expect(ask("search", { q: "sick" }).servers.items[0].ending.reason).toBe("HealthCheckFailed");
});

function matches() {
  const world = new World();
  const labels = { "agones.dev/fleet": "arena" };
  const allocate = (key, match) => [
    { type: "Allocated", entity: "gs/default/one", via: "allocator", labels: { match } },
    {
      type: "AllocationKeyAnswered",
      entity: allocationKey("default", key),
      server: "gs/default/one",
      request: "",
      expiresMs: 0,
    },
  ];
  world.node("node-1");
  world.node("node-10");
  world.given(
    readyServer("one", { labels }),
    readyServer("two", { node: "node-10", namespace: "other", address: "2001:db8::a", port: 7001 }),
  );
  world.now += 1000;
  world.given(allocate("node:a/b c=", "first"), allocate("Ticket(7)", "second"));
  world.now += 1000;
  return world.given({ type: "GameServerDeleted", entity: "gs/default/one" });
}

test.each([
  ["", ["two", "one"]],
  ["gs/ONE", ["one"]],
  ["node-1", ["two", "one"]],
  ["node:node-1", ["one"]],
  ["fleet/arena state:deleted", ["one"]],
  ["fleet:arena state:ready", []],
  ["namespace:other", ["two"]],
  ["match=first", ["one"]],
  ["label:match=second", ["one"]],
  ["match=sec", []],
  ["constructor=x", []],
  ["ticket(7", ["one"]],
  ['"node:a/b c="', ["one"]],
  ["key:b", ["one"]],
  [".*", []],
  ["other/two", ["two"]],
  ["Other/", ["two"]],
  ["default/two", []],
  ["gameserver/other/two", ["two"]],
  ["default/arena", ["one"]],
  ["fleet:other/arena", []],
  ["agones.dev/fleet=arena", ["one"]],
  ["203.0.113.1", ["one"]],
  ["203.0.113.1:7000", ["one"]],
  ["203.0.113.1:7001", []],
  ["2001:DB8::A", ["two"]],
  ["[2001:db8::a]:7001", ["two"]],
  ["2001:db8::a:7001", ["two"]],
  ["Match=FIRST", ["one"]],
  ["Label:MATCH=Second", ["one"]],
])("a search for `%s` finds %j", async (q, names) => {
  const ask = await consoleOf(recordingOf(matches()));
  expect(ask("search", { q }).servers.items.map(({ name }) => name)).toEqual(names);
});

test("a file can end early and hold one namespace", async () => {
  const ask = await consoleOf(recordingOf(matches()), { timeMs: second(1.5) }, "default");
  const { servers, fleets, period } = ask("overview");
  expect(period.toMs).toBe(second(1.5));
  expect(servers.items).toMatchObject([{ name: "one", phase: "Allocated" }]);
  expect(fleets.items[0].series).toEqual([
    [second(0), 1, 0, null],
    [second(1), 0, 1, null],
  ]);
  await expect(buildHistory(recordingOf(matches()), { position: 99 })).rejects.toThrow("outside the recording");
});

test("a long history keeps within its memory limit, and says that its start is gone", () => {
  const world = new World().given(readyServer("steady"));
  for (let number = 0; number < 1_000; number++) {
    world.now += 1000;
    world.given(readyServer(`s${number}`), { type: "GameServerDeleted", entity: `gs/default/s${number}` });
  }
  const maxBytes = 100_000;
  const builder = new HistoryBuilder(new State("world"), { maxBytes });
  for (const record of world.records) builder.add(record);
  const { history } = builder;
  expect(estimateBytes(history)).toBeLessThan(maxBytes * 1.2);
  expect(runQuery(history, "frame", {})).toMatchObject({ cut: true, older: true });
  expect(runQuery(history, "frame", { span: 10 }).cut).toBe(false);
  expect(runQuery(history, "overview", { at: history.startMs }).totals.ready).toBe(1);
  expect(runQuery(history, "search", { q: "s999" }).servers.total).toBe(1);
});
