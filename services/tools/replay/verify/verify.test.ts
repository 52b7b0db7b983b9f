import { expect, test } from "vitest";
import { State } from "../../../../shared/domain/state.ts";
import { Incident } from "../../../../test/scenarios/incident.ts";
import { readyServer, World } from "../../../../test/support/world.ts";
import { allocate } from "../../../allocator/rules/allocate.ts";
import { verifyRecording } from "./verify.ts";

const verify = ({ records, now }, lookahead = undefined) =>
  verifyRecording({ base: new State("world"), position: records.length, records, endMs: now }, lookahead);

/** The address changes for good at 0. */
function incident(...timeline) {
  const run = new Incident({ servers: { match: [1, "Allocated"] } });
  run.change(1, "198.51.100.9");
  for (const [seconds, action, ...details] of timeline) {
    run.runUntil(seconds);
    run[action](...details);
  }
  run.runUntil(200);
  return { records: structuredClone(run.world.records), now: run.world.now };
}

test("a true record verifies, and every commit is counted as checked or not", async () => {
  const recorded = incident();
  const report = await verify(recorded);
  const verified = { migration: 2, "observe-node-read": 2 };
  expect(report).toMatchObject({ ok: true, verified, differences: [], changed: [], overdue: [] });
  expect(report.skipped).toEqual([
    { rule: "given", why: "this release has no rule of that name", count: report.skippedCount },
  ]);
  expect(report.checkedCount + report.skippedCount).toBe(recorded.records.length);
});

test.each([
  [
    "its evidence",
    (commit) => Object.assign(commit.events[0].evidence, { count: 9 }),
    "events.0.evidence.count is 9 in the log, and 3 when recomputed",
  ],
  [
    "its kind",
    (commit) => Object.assign(commit.events[0], { type: "MigrationCleared" }),
    "the log has MigrationCleared, MarkedUnhealthy, MatchEnded, and the rule gives MigrationConfirmed",
  ],
  ["what it read", (commit) => Object.assign(commit, { read: commit.read - 1 }), "the rule gives nothing"],
  ["what it depends on", (commit) => delete commit.expect["node/node-1"], "expect.node/node-1 is absent in the log"],
  ["its rule's name", (commit) => Object.assign(commit, { rule: "apply" }), "was not decided by a migration rule"],
  ["a fact's name", (commit) => Object.assign(commit, { rule: "import-object" }), "not decided by a migration rule"],
])("a verdict with %s altered fails", async (_what, alter, message) => {
  const recorded = incident();
  alter(recorded.records.at(-1).commits[0]);
  const { ok, differences } = await verify(recorded);
  expect(ok).toBe(false);
  expect(differences).toMatchObject([{ position: recorded.records.length, message: expect.stringContaining(message) }]);
});

test("a verdict of an older rule is recomputed, and a difference is a changed rule and no failure", async () => {
  const recorded = incident();
  const [verdict] = recorded.records.at(-1).commits;
  const currentVersion = verdict.ruleVersion;
  verdict.ruleVersion -= 1;
  expect(await verify(recorded)).toMatchObject({ ok: true, verified: { migration: 2 }, changedCount: 0 });
  verdict.events[0].evidence.count = 9;
  expect(await verify(recorded)).toMatchObject({
    ok: true,
    verified: { migration: 1 },
    differenceCount: 0,
    changedCount: 1,
    changed: [{ version: currentVersion - 1, currentVersion, message: expect.stringContaining("count is 9") }],
  });
});

test("a verdict of a newer rule is not checked, and the report says so", async () => {
  const recorded = incident();
  recorded.records.at(-1).commits[0].ruleVersion = 99;
  const { ok, skipped } = await verify(recorded);
  expect(ok).toBe(true);
  expect(skipped).toContainEqual({ rule: "migration", why: expect.stringContaining("version 99"), count: 1 });
});

test.each([
  [[[1, "migration", "down"]], false, { type: "MigrationConfirmed", outcome: "missing", seconds: 140 }],
  [
    [
      [1, "migration", "down"],
      [95, "migration", "up"],
    ],
    true,
    { type: "MigrationConfirmed", outcome: "late", seconds: 35 },
  ],
  [
    [
      [1, "migration", "down"],
      [95, "restore", 1],
      [96, "migration", "up"],
    ],
    true,
    { outcome: "lapsed", seconds: 35 },
  ],
  [[[1, "runtime", "down"]], true, { entity: "node/node-1", type: "NodeRead", outcome: "missing", seconds: 170 }],
])("overdue: %j", async (timeline, ok, overdue) => {
  expect(await verify(incident(...timeline))).toMatchObject({ ok, differences: [], overdue: [overdue] });
});

test("a decision is recomputed from the state that it read, not the one that it landed on", async () => {
  const world = new World().given(readyServer("b"));
  const selectors = [{ state: "Ready", matchLabels: {}, matchExpressions: [] }];
  const { commit } = world.decide(allocate, { namespace: "default", selectors, scheduling: "Packed" });
  // Decided now, it would take one of these.
  world.given(readyServer("a")).given(readyServer("aa")).land(commit);
  expect(await verify(world)).toMatchObject({ ok: true, verified: { allocate: 1 } });
  expect((await verify(world, 1)).skipped).toContainEqual({
    rule: "allocate",
    why: expect.stringContaining("too far back"),
    count: 1,
  });
});
