import { expect, test } from "vitest";
import { canaryPolicy, DEFAULT_CANARY_POLICY } from "../../../../shared/domain/canary-odds.ts";
import { FLEET, GameFleet, selectorFor } from "../../../../test/support/game-fleet.ts";
import { playMatches, recordingOf, withCanary } from "../../../../test/support/rollout-stories.ts";
import { canaryCaveats, replayCanaries } from "./canary-what-if.ts";
import { parsePolicies, parseWhatIf } from "./policies.ts";

const under = ({ world }, policies, scope = {}) => replayCanaries(recordingOf(world), policies, scope);
const brief = ({ verdict, reason, canary }) => `${verdict} ${reason} ${canary.lost}`;

function canaryUnder(policy) {
  const game = withCanary();
  game.world.run(canaryPolicy.rule, { ...DEFAULT_CANARY_POLICY, ...policy });
  return game;
}

const rolledBack = playMatches(withCanary(), 10, "2");

test("the logged thresholds give the recorded verdict, and stricter ones give none by then", async () => {
  const result = await under(rolledBack, [{ rollbackOdds: 60 }, { minLostMatches: 4 }, { rollbackOdds: 1e6 }]);
  const [{ recorded, replayed }] = result.canaries;
  expect(brief(recorded)).toBe("RolledBack Evidence 3");
  expect(replayed[0]).toEqual({ ...recorded, settings: { rollbackOdds: 60 } });
  expect(replayed.slice(1).map(brief)).toEqual(["None RecordedVerdict 3", "None RecordedVerdict 3"]);
  expect(replayed[1].time).toBe(recorded.time);
  expect(canaryCaveats(result)).toEqual([expect.stringContaining("the recording cannot say what would have followed")]);
});

test.each([
  [{ rollbackOdds: 5, minLostMatches: 1 }, "2", "RolledBack"],
  [{ minLostMatches: 2, rollbackOdds: 20 }, "2", "RolledBack"],
  [{ promotionOdds: 2, marginPercent: 30 }, "", "Promoted"],
])("an earlier verdict under %j is the one that a real run gives", async (policy, badBuilds, verdict) => {
  const [{ recorded: real }] = (await under(playMatches(canaryUnder(policy), 10, badBuilds), [{}])).canaries;
  const [{ recorded, replayed }] = (await under(playMatches(canaryUnder({}), 10, badBuilds), [policy])).canaries;
  expect(real.verdict).toBe(verdict);
  expect(replayed).toEqual([{ ...real, settings: policy }]);
  expect(replayed[0].time < recorded.time).toBe(true);
});

test("a promotion that waits for a long match comes when its time is up, without any record", async () => {
  const game = withCanary();
  game.allocate({ selectors: [selectorFor({ build: "2" })] });
  playMatches(game, 90).wait(7_000);
  const { firstStartedByMs } = game.fleet.rollout.canary;
  const [{ recorded, replayed }] = (await under(game, [{ longestMatchSeconds: 3_600 }, { longestMatchSeconds: 9_000 }]))
    .canaries;
  expect(replayed[0]).toMatchObject({
    verdict: "Promoted",
    time: new Date(firstStartedByMs + 3_600_000).toISOString(),
  });
  expect([recorded, replayed[1]].map(brief)).toEqual(["None End 0", "None End 0"]);
});

test("each canary is listed, however it ended", async () => {
  const game = playMatches(withCanary(), 8, "2");
  game.control("retry");
  playMatches(game.converge(), 2, "2").apply({ build: "3" }).converge().control("promote");
  game.converge().apply({ build: "4" }).converge();
  game.world.given({ type: "FleetDeletionRequested", entity: FLEET, reason: "Deleted", message: "" });
  const { canaries } = await under(game, [{ rollbackOdds: 1e6 }]);
  expect(canaries.map(({ revision, recorded, replayed }) => [revision, brief(recorded), brief(replayed[0])])).toEqual([
    [2, "RolledBack Evidence 3", "None RecordedVerdict 3"],
    [2, "None Replaced 1", "None Replaced 1"],
    [3, "Promoted Operator 0", "None RecordedVerdict 0"],
    [4, "None Deleted 0", "None Deleted 0"],
  ]);
});

test("a pause holds back a replayed promotion, and settings that are not given follow the log", async () => {
  const paused = withCanary();
  paused.control("pause");
  const lenient = { promotionOdds: 2, marginPercent: 30 };
  expect(brief((await under(playMatches(paused, 10), [lenient])).canaries[0].replayed[0])).toBe("None End 0");
  const patient = playMatches(canaryUnder({ minLostMatches: 4 }), 10, "2");
  expect(brief((await under(patient, [{ rollbackOdds: 2 }])).canaries[0].replayed[0])).toBe("RolledBack Evidence 4");
});

test("a replay begins at a snapshot, stops where it is told to, and keeps to a namespace", async () => {
  const { world } = rolledBack;
  const beforeVerdict = world.records.findIndex(({ commits }) => commits[0].rule === "canary");
  const late = await replayCanaries(recordingOf(world, beforeVerdict), [{ minLostMatches: 1 }]);
  expect(late.canaries).toMatchObject([{ beganEarlier: true, replayed: [{ verdict: "RolledBack" }] }]);
  expect(canaryCaveats(late)).toEqual([expect.stringContaining("may have been due earlier")]);

  const timeMs = world.records[beforeVerdict].timeMs - 1;
  const { canaries, endMs } = await under(rolledBack, [{}], { until: { timeMs } });
  expect([brief(canaries[0].recorded), endMs]).toEqual(["None End 2", timeMs]);
  await expect(under(rolledBack, [{}], { until: { position: 1e6 } })).rejects.toThrow("there is no position");
  expect((await under(rolledBack, [{}], { namespace: "other" })).canaries).toEqual([]);
  expect((await under(new GameFleet(), [{}])).canaries).toEqual([]);
});

test("canary settings are spelt and swept like migration settings, but not mixed with them", () => {
  expect(parseWhatIf(["canary.rollbackOdds=[10,20]", "canary.marginPercent=2.5"])).toEqual({
    about: "canaries",
    policies: [
      { rollbackOdds: 10, marginPercent: 2.5 },
      { rollbackOdds: 20, marginPercent: 2.5 },
    ],
  });
  expect(parseWhatIf(["migration.confirmations=1"])).toEqual({ about: "migrations", policies: [{ confirmations: 1 }] });
  expect(() => parseWhatIf(["canary.rollbackOdds=1"])).toThrow("canary.rollbackOdds");
  expect(() => parseWhatIf(["canary.rolbackOdds=9"])).toThrow("canary.rollbackOdds");
  expect(() => parseWhatIf(["canary.rollbackOdds=9", "migration.confirmations=1"])).toThrow("once for each");
  expect(() => parsePolicies(["canary.rollbackOdds=9"])).toThrow("unknown setting");
});
