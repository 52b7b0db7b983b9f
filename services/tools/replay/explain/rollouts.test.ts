import { describe, expect, test } from "vitest";
import { FLEET, GameFleet } from "../../../../test/support/game-fleet.ts";
import {
  CANARY,
  crashUntilBackOff,
  playMatches,
  recordingOf,
  withCanary,
  withoutMatchEnded,
} from "../../../../test/support/rollout-stories.ts";
import { readyServer, World } from "../../../../test/support/world.ts";
import { explain } from "./explain.ts";
import { explanationLines } from "./text.ts";

const ask = ({ world }, subject = FLEET) => explain(recordingOf(world), { subject });
const evidenceIn = (explanation) => explanationLines(explanation).flatMap((line) => line.split("| ").slice(1));

test("a rollback is told once in the answer, and the timeline has its evidence", async () => {
  const game = playMatches(withCanary(), 8, "2");
  const explanation = await ask(game);
  expect(explanation.answer.filter((sentence) => sentence.includes("rolled back"))).toEqual([
    expect.stringMatching(
      /^Revision 2 was rolled back at \S+: revision 2 lost 3 of 3 matches, and revision 1 lost 0 of \d.* Revision 1 serves/,
    ),
  ]);
  expect(explanation.answer).toContain("Matches ended: 5 finished, 3 cut short.");
  const [{ evidence }] = game.logged("CanaryRolledBack");
  expect(evidenceIn(explanation)).toEqual([
    "canary:     revision 2: 0 finished, 3 lost by the build, 0 cut short by something else, 0 running",
    `stable:     revision 1: ${evidence.stable.finished} finished, 0 lost by the build, 0 cut short by something else, 0 running`,
    `odds:       ${evidence.oddsOfWorse} to 1 that the canary is worse, ${evidence.oddsOfSame} to 1 that it is as good`,
    "policy:     roll back at 60 to 1 with at least 3 lost, promote at 100 to 1 with a margin of 10%",
  ]);
  expect(explanation.timeline.map(({ type }) => type)).not.toContain("MatchEnded");

  const reverted = await ask(game.apply({ build: "1" }).converge());
  expect(reverted.answer[1]).toMatch(/^Earlier, at \S+, revision 2 was rolled back: revision 2 lost 3 of 3/);
});

test("a canary says what it waits for, and then that it is paused, and promoted", async () => {
  const game = playMatches(withCanary(), 2);
  expect((await ask(game)).answer[1]).toMatch(
    /^Revision 2 has been a canary since \S+, and gets 50% of new matches: waiting for about 42 more matches to finish on it\. So far revision 2 lost 0 of 1 match/,
  );
  game.control("pause");
  expect((await ask(game)).answer[2]).toBe(
    "Its rollout is paused by a command: revision 2 stays at 50% of new matches, and revision 1 gets the rest.",
  );
  game.control("resume");
  game.control("promote");
  expect((await ask(game.converge())).answer[1]).toMatch(/^Revision 2 was promoted at .*an operator promoted it\.$/);
});

test("a fleet and its set tell of a crash loop, and the set of its end", async () => {
  const game = crashUntilBackOff(new GameFleet({ replicas: 3 }).apply({ build: "2" }), "2");
  const [{ entity: set, readied, crashed }] = game.logged("GameServerSetCrashLooped");
  const explanation = await ask(game);
  expect(explanation.answer[1]).toMatch(/^It is stuck \(CrashLoopBackOff\): revision 2: .* died .*revision 1 serves/);
  expect(explanation.answer[2]).toMatch(/makes no server until \S+\. It then tries one, which must live for 10 s/);
  expect(evidenceIn(explanation)[0]).toMatch(
    new RegExp(`${readied} became Ready since \\S+, and ${crashed} of them died`),
  );
  expect((await ask(game, set)).answer[1]).toMatch(/^It has been in a crash loop since .*GameCrashed/);
  game.wait(10).converge();
  expect((await ask(game, set)).answer[2]).toContain(`is trying the server ${game.ready("2")[0].name}`);
  expect((await ask(game.wait(10).converge(), set)).answer[1]).toMatch(
    /^It came out of a crash loop at .*lived for 10 s/,
  );
});

test("a fleet whose rollout is complete says nothing of it", async () => {
  const { answer } = await ask(new GameFleet({ annotations: CANARY }));
  expect(answer).toEqual(["Fleet f wants 4 replicas.", "It has 4 servers: 4 Ready."]);
});

describe.each([
  ["with MatchEnded", (recording) => recording],
  ["from before MatchEnded", withoutMatchEnded],
])("on a log %s", (_name, prepare) => {
  const entity = "gs/default/a";
  const because = (type, reason) => ({ type, entity, reason, message: "why" });
  const readied = { type: "Readied", entity, call: { session: "s", number: 1 } };

  /** Each event ends a match of 30 s. */
  function explainAfter(subject, ...endings) {
    const world = new World();
    world.node();
    world.given(readyServer("a"));
    for (const ending of endings) {
      world.given({ type: "Allocated", entity, via: "allocator" });
      world.now += 30_000;
      world.given(ending);
    }
    return explain(prepare(recordingOf(world)), { subject });
  }

  test("each match of a server is told once", async () => {
    const { answer, timeline } = await explainAfter(entity, readied, because("MarkedUnhealthy", "GameCrashed"));
    expect(timeline.flatMap(({ text }) => text.match(/The match .*/) ?? [])).toEqual([
      "The match finished after 30 s (SdkReady)",
      "The match was cut short after 30 s (GameCrashed)",
    ]);
    expect(answer.join(" ").match(/after 30 s/g)).toHaveLength(1);
    expect(answer[0]).toContain("A match was on it. The match was cut short after 30 s.");
    expect(answer.at(-1)).toBe("Matches ended: 1 finished, 1 cut short.");
  });

  test("a server that lives on tells of its last match", async () => {
    const { answer } = await explainAfter(entity, readied);
    expect(answer[1]).toBe("Its match of 2026-01-01T00:00:00Z finished after 30 s (SdkReady).");
  });

  test.each([
    ["the game's shutdown", because("ShutdownRequested", "SdkShutdown"), "1 finished, 0 cut short"],
    ["an operator's shutdown", because("ShutdownRequested", "Edited"), "0 finished, 1 cut short"],
    ["an operator's edit to Ready", { type: "Readied", entity }, "0 finished, 1 cut short"],
    ["a deletion", { type: "GameServerDeleted", entity }, "0 finished, 1 cut short"],
  ])("a node counts %s", async (_what, ending, counts) => {
    const { answer } = await explainAfter("node/node-1", ending);
    expect(answer).toContain(`Matches ended: ${counts}.`);
    expect(answer.at(-1).startsWith("Latest matches cut short: gs/a")).toBe(counts.endsWith("1 cut short"));
  });

  test("a claim that lapsed was never a match", async () => {
    const lapse = because("ShutdownRequested", "Unclaimed");
    expect((await explainAfter(entity, lapse)).answer[0]).toContain("No match was on it");
    const ofNode = explanationLines(await explainAfter("node/node-1", lapse)).join("\n");
    expect(ofNode).toContain("1 by Unclaimed (none with a match on)");
    expect(ofNode).not.toMatch(/Matches ended|, with a match on/);
  });
});
