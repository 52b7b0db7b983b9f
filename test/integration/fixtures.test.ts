// Files stored by a released Matchyard. They must open, whole, in every later one: never make them anew.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { openRecording } from "../../services/tools/cli/recordings.ts";
import { writeLines } from "../../services/tools/replay/archive-file.ts";
import { State } from "../../shared/domain/state.ts";
import { archiveLines } from "../../shared/log/archive.ts";
import { foldRecord } from "../../shared/log/fold.ts";
import { decodeRecord } from "../../shared/log/record.ts";
import { unpackState } from "../../shared/log/snapshot-format.ts";
import { temporaryFolder } from "../support/folders.ts";
import { MAIN } from "../support/services.ts";
import { runProgram } from "../support/stack.ts";

const INCIDENT = fileURLToPath(new URL("../../infra/example/incident.gz", import.meta.url));
const cli = (...args) => runProgram(process.execPath, [MAIN, ...args]);

test("the incident archive gives the state that the stack had", async () => {
  const { gameServers } = JSON.parse((await cli("replay", INCIDENT, "-o", "json")).stdout);
  expect(
    gameServers.map(({ metadata, status }) => [metadata.name, status.state, status.address, status.ports[0].port]),
  ).toEqual([
    ["arena-29lkn-56sjg", "Allocated", "127.0.0.1", 7164],
    ["arena-29lkn-kn2jc", "Ready", "127.0.0.2", 7957],
    ["arena-29lkn-pchlw", "Allocated", "127.0.0.1", 7903],
    ["arena-29lkn-r6qgw", "Ready", "127.0.0.2", 7207],
  ]);
  expect(JSON.parse((await cli("replay", INCIDENT, "--verify", "-o", "json")).stdout)).toMatchObject({
    ok: true,
    checkedCount: 66,
    skippedCount: 0,
    verified: { migration: 8, "sdk-call": 6, apply: 1 },
    // Since then, a fleet makes the servers of its sets.
    changed: [7, 33].map((position) => ({ position, rule: "set", version: 1 })),
  });
});

test("with a verdict altered, it fails to verify", async () => {
  const recording = await openRecording(INCIDENT, {});
  const records = [];
  for await (const record of recording.records) records.push(record);
  records.find(({ position }) => position === 30).commits[0].events[0].evidence.count = 1;
  const altered = join(temporaryFolder(), "altered.gz");
  await writeLines(altered, archiveLines({ ...recording, records }));
  const { code, stdout, stderr } = await cli("replay", altered, "--verify");
  expect([code, stderr]).toEqual([1, "matchyard: the log does not follow from the rules, first at position 30\n"]);
  expect(stdout).toContain("events.0.evidence.count is 1 in the log, and 3 when recomputed");
  expect(stdout).toContain("Checked 66 of 66 commits. Not checked: 0.");
});

/** Checks that the three agree. `positions` are the ends of the log, the snapshot and the archive's base. */
async function openFixtures(format, { folder = `format-${format}`, hasDemand = false } = {}) {
  const stored = (name) => fileURLToPath(new URL(`../fixtures/${folder}/${name}`, import.meta.url));
  // Each line is a message of the stream, with its body as NATS held it.
  const messages = String(gunzipSync(readFileSync(stored("log.jsonl.gz"))))
    .split("\n")
    .map((line) => JSON.parse(line));
  const log = messages.map((message) => decodeRecord({ ...message, data: Buffer.from(message.data) }));
  const entitiesAfter = async (state, records) => {
    for await (const record of records) if (record.position > state.position) foldRecord(state, record);
    // A fleet in a snapshot without demand counts its demand from there on.
    const compared = (entity) => (hasDemand || format === 1 ? entity : { ...entity, demand: undefined });
    return Object.fromEntries(Array.from(state.entities(), (entity) => [entity.key, compared(entity)]));
  };
  const entities = await entitiesAfter(new State(log[0].log), log);
  const snapshot = await unpackState([readFileSync(stored("snapshot.gz"))]);
  const archive = await openRecording(stored("archive.gz"), {});
  const stood = { inSnapshot: await entitiesAfter(snapshot, []), inArchive: await entitiesAfter(archive.base, []) };
  const positions = [log.length, snapshot.position, archive.base.position];
  expect([snapshot.level, archive.format]).toEqual([format, format]);
  expect(await entitiesAfter(snapshot, log)).toEqual(entities);
  expect(await entitiesAfter(archive.base, archive.records)).toEqual(entities);
  const events = log.flatMap(({ commits }) => commits.flatMap((commit) => commit.events));
  return { entities, events, positions, timeMs: snapshot.timeMs, ...stood };
}

test("a log, a snapshot and an archive of format 1 give the state that their stack had", async () => {
  const { entities, positions } = await openFixtures(1);
  expect(positions).toEqual([34, 33, 19]);
  expect(Object.keys(entities)).toHaveLength(15);
  expect(entities).toMatchObject({
    "gs/default/arena-mfj86-47t4d": { state: "Allocated", counters: { gold: { capacity: "9223372036854775807" } } },
    "gs/default/arena-mfj86-glmbm": { state: "Allocated", lists: { maps: { values: ["pier"] } } },
    "gs/default/arena-mfj86-6spjp": { state: "Ready" },
    "gs/default/laptop": { state: "Scheduled" },
    "fleet/default/arena": { desiredReplicas: 4 },
    "fas/default/arena": { status: { desiredReplicas: 4 } },
    "gsap/default/east": { spec: { weight: "100" } },
    "key/default/match-1": { position: 18 },
  });
});

// The log of format 1, raised. Then the stream's clock jumps an hour, one record comes late, and one is withdrawn.
test("a log, a snapshot and an archive of format 2 give the state that their writer had", async () => {
  const { entities, positions, timeMs } = await openFixtures(2);
  const { labels } = entities["gs/default/arena-mfj86-47t4d"];
  expect(positions).toEqual([40, 36, 32]);
  expect(["plain", "corrected", "late", "withdrawn"].filter((key) => labels[`agones.dev/sdk-${key}`])).toEqual([
    "plain",
    "corrected",
  ]);
  expect(timeMs - entities["gs/default/arena-mfj86-47t4d"].createdMs).toBeLessThan(600_000);
});

// A canary is rolled back, retried, promoted and undone. The next one is paused in a crash loop, and recovers.
test("a log, a snapshot and an archive of format 2 keep matches, revisions, verdicts and crash loops", async () => {
  const { entities, events, positions, inSnapshot, inArchive } = await openFixtures(2, { folder: "format-2-rollouts" });
  const logged = (type) => events.filter((event) => event.type === type);
  expect(positions).toEqual([103, 100, 36]);
  expect(logged("MatchEnded")).toMatchObject([
    { outcome: "Finished", revision: 1 },
    { outcome: "CutShort", reason: "NodeMigration" },
    { outcome: "CutShort", revision: 2, causedByBuild: true },
    { outcome: "CutShort", revision: 2, causedByBuild: true },
  ]);
  expect(logged("CanaryRolledBack")).toMatchObject([{ evidence: { canary: { lost: 2 }, oddsOfWorse: 20.51 } }]);
  const others = ["CanaryRetried", "CanaryPromoted", "RolloutResumed", "GameServerSetRecovered"];
  expect(others.filter((type) => logged(type).length === 0)).toEqual([]);

  expect(inArchive["fleet/default/f"].rollout.canary).toMatchObject({
    stable: { started: 2, finished: 1, lost: 0, excluded: 1 },
    verdict: { is: "rolledBack" },
  });
  expect(inSnapshot["fleet/default/f"].rollout).toMatchObject({
    revisions: [
      { number: 2, annotations: { "kubernetes.io/change-cause": "new maps" } },
      { number: 3, isRollback: true },
      { number: 4, previous: 3, crashLoopMs: 1_767_227_327_000 },
    ],
    canary: { deficit: 25 },
    paused: { by: "command", percent: 0 },
  });
  expect(inSnapshot["gss/default/f-jgbdw"]).toMatchObject({
    revision: 4,
    crashLoop: { round: 1, trialServer: "gs/default/f-jgbdw-fwk28" },
  });
  expect(entities["fleet/default/f"].rollout.revisions.at(-1).crashLoopMs).toBeUndefined();
});

// A waiter and a keyed retry wake an empty fleet that has an availability target. Then a request is refused.
test("a log, a snapshot and an archive of format 2 keep demand, and what a target has learned", async () => {
  const { entities, positions, inSnapshot } = await openFixtures(2, { folder: "format-2-demand", hasDemand: true });
  expect(positions).toEqual([21, 14, 10]);
  expect(inSnapshot["fleet/default/f"].demand).toMatchObject({ waiting: { length: 2 }, unreported: { servers: 1 } });
  expect(entities).toMatchObject({
    "fleet/default/f": { demand: { requests: 4, missed: 3, waiting: [], starts: { meanMs: 20_000 } } },
    "fas/default/scaler": { status: { correction: { deviations: 0.03924 } } },
  });
});
