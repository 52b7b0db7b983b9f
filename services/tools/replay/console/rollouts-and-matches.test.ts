import { expect, test } from "vitest";
import { RESULT_SCHEMAS } from "../../../../shared/console/contract.ts";
import { matchesIn } from "../../../../shared/console/matches.ts";
import { runQuery } from "../../../../shared/console/query.ts";
import { State } from "../../../../shared/domain/state.ts";
import { foldRecord } from "../../../../shared/log/fold.ts";
import { FLEET, GameFleet } from "../../../../test/support/game-fleet.ts";
import { readyServer, START_MS, World } from "../../../../test/support/world.ts";
import { HistoryBuilder } from "./history-builder.ts";

const CANARY = { "matchyard.dev/canary": "50%" };

/** Through JSON, as a file carries it. The first `skipped` records are in a snapshot. */
function consoleOf({ records }, skipped = 0) {
  const base = new State("world");
  for (const record of records.slice(0, skipped)) foldRecord(base, record);
  const builder = new HistoryBuilder(base);
  for (const record of records.slice(skipped)) builder.add(record);
  const history = JSON.parse(JSON.stringify(builder.history));
  const ask = (topic, question = {}) => RESULT_SCHEMAS[topic].parse(runQuery(history, topic, question));
  return {
    history,
    ask,
    rolloutAt: (at) => ask("rollouts", { at }).fleets.items[0],
    matches: (question = {}) => matchesIn(history, { limit: 50, ...question }),
  };
}

/** Each server is named after what happens to it, a second after the one before. */
function endings() {
  const world = new World();
  const allocated = (match) => ({ type: "Allocated", via: "allocator", labels: { match } });
  const end = (type, reason) => ({ type, reason, message: "" });
  const stories = {
    finished: [allocated("1"), end("ShutdownRequested", "SdkShutdown")],
    crashed: [allocated("2"), end("MarkedUnhealthy", "GameCrashed")],
    deleted: [allocated("3"), end("GameServerDeletionRequested", "Deleted"), { type: "GameServerDeleted" }],
    lapsed: [allocated("4"), end("ShutdownRequested", "Unclaimed")],
    reserved: [{ type: "Reserved" }, end("MarkedUnhealthy", "GameCrashed")],
    reused: [allocated("5"), { type: "Readied", call: { session: "s", number: 1 } }, allocated("6")],
  };
  for (const [name, events] of Object.entries(stories)) {
    world.given(readyServer(name));
    for (const event of events) {
      world.now += 1_000;
      world.given({ ...event, entity: `gs/default/${name}` });
    }
  }
  return world;
}

const withoutMatchEnded = ({ records }) => ({
  records: records.map((record) => ({
    ...record,
    commits: record.commits.map((commit) => ({
      ...commit,
      events: commit.events.filter(({ type }) => type !== "MatchEnded"),
    })),
  })),
});

test.each([
  ["with", endings()],
  ["from before", withoutMatchEnded(endings())],
])(
  "in a log %s MatchEnded, a delete cuts a match short, and a reservation or a lapsed claim is none",
  (_name, world) => {
    const { ask, matches } = consoleOf(world);
    expect(
      matches().items.map(({ server, labels, outcome, reason }) => [server, labels.match, outcome, reason]),
    ).toEqual([
      ["reused", "6", "Running", undefined],
      ["reused", "5", "Finished", "SdkReady"],
      ["deleted", "3", "CutShort", "Deleted"],
      ["crashed", "2", "CutShort", "GameCrashed"],
      ["finished", "1", "Finished", "SdkShutdown"],
    ]);
    expect(ask("overview").totals.matchesEnded).toBe(2);
    expect(ask("overview", { at: START_MS + 5_000 }).totals.matchesEnded).toBe(1);
    const lanes = ask("timeline").groups.items[0].servers.items.filter(({ marks }) => marks.length > 0);
    const ended = lanes.map(({ id, name, marks }) => [
      name,
      ask("detail", { open: id, mark: marks[0].id }).selected.ended,
    ]);
    expect(Object.fromEntries(ended)).toEqual({ crashed: "match", deleted: "match", reserved: "server" });
    const { story, server } = ask("detail", { open: "gs/default/deleted" });
    expect(story.map(({ text }) => text)).toContain("The match was cut short after 1 s (Deleted)");
    expect(server.lastMatch).toMatchObject({ outcome: "CutShort", endedMs: START_MS + 6_000 });
  },
);

test("a file's matches are filtered and paged", () => {
  const { matches } = consoleOf(endings());
  const found = (question) => matches(question).items.map(({ labels }) => labels.match);
  const time = (seconds) => new Date(START_MS + seconds * 1_000).toISOString();
  expect(found({ labelSelector: "match in (2,5)" })).toEqual(["5", "2"]);
  expect(found({ outcome: "CutShort", node: "node-1", namespace: "default" })).toEqual(["3", "2"]);
  expect(found({ fleet: "other" })).toEqual([]);
  expect(found({ since: time(2.5), until: time(6.5) })).toEqual(["3", "2"]);
  expect(found({ limit: 3, continue: matches({ limit: 3 }).continue })).toEqual(["2", "1"]);
  expect(matches({ limit: 5 }).continue).toBeUndefined();
  expect(() => matches({ labelSelector: "a b" })).toThrow("cannot read");
});

/** Plays a match a second. Those on the build `crashes` are lost. */
function play(game, count, crashes = undefined) {
  for (let played = 0; played < count && !game.fleet.rollout.canary?.verdict; played++) {
    const server = game.wait(1).allocate();
    if (server.labels.build === crashes) game.crash(server);
    else game.finish(server);
    game.converge();
  }
}

test("a canary is shown as it stood at each moment, and its rollback with the evidence", () => {
  const game = new GameFleet({ annotations: CANARY });
  game.wait(10).apply({ build: "2" }).converge().wait(100);
  play(game, 2, "2");
  const judgingMs = game.world.now;
  play(game, 50, "2");
  const verdictMs = game.world.now;
  const { ask, rolloutAt, matches } = consoleOf(game.world);

  expect(rolloutAt(START_MS).rollout).toMatchObject({ phase: "Complete", revisions: [{ revision: 1, percent: 100 }] });
  expect(rolloutAt(judgingMs).rollout).toMatchObject({
    reason: "Canary",
    message: expect.stringContaining("waiting for about"),
    revisions: [
      { revision: 2, percent: 50, matches: { finished: 0, lost: 1 } },
      { revision: 1, percent: 50, matches: { finished: 1, lost: 0 } },
    ],
  });
  const { rollout, verdictMark } = rolloutAt(verdictMs);
  expect(rollout).toMatchObject({ phase: "Failed", revisions: [{ percent: 0 }, { percent: 100 }] });
  const [{ evidence }] = game.logged("CanaryRolledBack");
  expect(ask("detail", { open: FLEET, mark: verdictMark }).selected.canary).toMatchObject(evidence);
  expect(ask("timeline").fleets.items[0].bars.map(({ text }) => text)).toEqual([
    "Complete, revision 1",
    "Canary, revision 2",
    "Rolled back, revision 2",
  ]);
  expect(matches({ outcome: "CutShort" }).items[0]).toMatchObject({ fleet: "f", revision: 2, causedByBuild: true });

  const failure = { name: "f", namespace: "default", revision: 2, reason: "CanaryRolledBack", fromMs: verdictMs };
  expect(ask("frame").failedRollouts).toEqual([failure]);
  game.wait(60).world.node("node-2");
  expect(consoleOf(game.world, game.world.records.length).ask("frame").failedRollouts).toEqual([failure]);
});

test("a crash loop is listed until the template changes, and a pause is shown", () => {
  const game = new GameFleet();
  game.wait(10).apply({ build: "2" }).converge();
  for (let round = 0; round < 20 && game.logged("GameServerSetCrashLooped").length === 0; round++) {
    for (const server of game.wait(4).ready("2")) game.crash(server);
    game.converge();
  }
  const fromMs = game.world.now;
  game.wait(5).apply({ build: "3", annotations: CANARY }).converge();
  game.wait(5).control("pause");
  const { ask, rolloutAt } = consoleOf(game.world);
  expect(ask("frame").failedRollouts).toMatchObject([
    { revision: 2, reason: "CrashLoopBackOff", fromMs, toMs: fromMs + 5_000 },
  ]);
  expect(rolloutAt(fromMs).rollout.message).toContain("revision 1 serves in its place");
  expect(ask("overview").fleets.items[0].rollout).toEqual({ phase: "Progressing", reason: "Paused", paused: true });
  const story = ask("detail", { open: FLEET }).story.map(({ kind }) => kind);
  expect(story).toEqual(["note", "rollout", "failure", "rollout", "rollout"]);
});

test("a fleet at rest adds no steps, and a long canary keeps a sample of its counts", () => {
  const game = new GameFleet({ annotations: CANARY });
  play(game, 20);
  expect(consoleOf(game.world).history.fleets[0].rollouts).toHaveLength(1);

  game.wait(1).apply({ build: "2" }).converge().control("pause");
  play(game, 600);
  const { history, rolloutAt } = consoleOf(game.world);
  expect(history.fleets[0].rollouts.length).toBeLessThan(300);
  const finishedAt = (at) => rolloutAt(at).rollout.revisions.reduce((sum, { matches }) => sum + matches.finished, 0);
  expect(finishedAt(game.world.now)).toBe(600);
  expect(finishedAt(game.world.now - 400_000)).toBeGreaterThan(180);
  expect(finishedAt(game.world.now - 400_000)).toBeLessThanOrEqual(200);
});
