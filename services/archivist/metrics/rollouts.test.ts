import { expect, test } from "vitest";
import { foldRecord } from "../../../shared/log/fold.ts";
import { MetricFamilies } from "../../../shared/service/metrics.ts";
import { FLEET, GameFleet } from "../../../test/support/game-fleet.ts";
import { seriesOf } from "../../../test/support/metrics.ts";
import {
  crashUntilBackOff,
  playMatches,
  recordingOf,
  withCanary,
  withoutMatchEnded,
} from "../../../test/support/rollout-stories.ts";
import { FleetSeries } from "./fleet-series.ts";
import { MatchCounters } from "./matches.ts";
import { describeRollouts } from "./rollouts.ts";

/** The series of the fleet, without the labels that name it. */
async function scrape({ world }, prepare = (recording) => recording) {
  const families = new MetricFamilies();
  const fleets = new FleetSeries();
  const counters = new MatchCounters(families, fleets);
  const { base: state, records } = prepare(recordingOf(world));
  for (const record of records) counters.observe(state, foldRecord(state, record));
  fleets.followFleets(state);
  describeRollouts(state, families);
  return seriesOf((await families.text()).replace(/,?(fleet_)?name="f",namespace="default",?/g, ""));
}

test("a canary shows its share and counts, and then its verdict", async () => {
  const game = playMatches(withCanary(), 4, "2");
  expect(await scrape(game)).toMatchObject({
    matchyard_fleet_canary_share: 0.5,
    "matchyard_fleet_canary_matches{result=lost,side=canary}": 2,
    "matchyard_fleet_canary_matches{result=finished,side=stable}": 2,
    matchyard_fleet_canary_rolled_back: 0,
    "matchyard_canary_verdicts_total{verdict=RolledBack}": 0,
  });
  expect(await scrape(playMatches(game, 4, "2"))).toMatchObject({
    matchyard_fleet_canary_share: 0,
    matchyard_fleet_canary_rolled_back: 1,
    matchyard_fleet_crash_looping: 0,
    "matchyard_canary_verdicts_total{verdict=RolledBack}": 1,
    "matchyard_canary_verdicts_total{verdict=Promoted}": 0,
  });
  expect(await scrape(game.apply({ build: "1" }).converge())).toMatchObject({ matchyard_fleet_canary_rolled_back: 0 });
});

test("a crash loop counts once, however many rounds it has, and a fix ends it", async () => {
  const game = crashUntilBackOff(crashUntilBackOff(new GameFleet().apply({ build: "2" }), "2"), "2");
  expect(await scrape(game)).toMatchObject({ matchyard_fleet_crash_looping: 1, matchyard_crash_loops_total: 1 });
  expect(await scrape(game.apply({ build: "3" }).converge())).toMatchObject({ matchyard_fleet_crash_looping: 0 });
});

test.each([
  ["with MatchEnded", undefined],
  ["without it", withoutMatchEnded],
])("each match counts once, under a bounded reason, on a log %s", async (_name, prepare) => {
  const game = playMatches(playMatches(new GameFleet(), 2), 1, "1");
  game.crash(game.allocate(), "SomethingNew");
  game.world.given({ type: "ShutdownRequested", entity: game.allocate().key, reason: "Unclaimed", message: "" });
  const series = Object.entries(await scrape(game, prepare));
  expect(Object.fromEntries(series.filter(([name, value]) => value > 0 && !name.includes("_bucket")))).toEqual({
    "matchyard_matches_ended_total{outcome=Finished,reason=SdkShutdown}": 2,
    "matchyard_matches_ended_total{outcome=CutShort,reason=GameCrashed}": 1,
    "matchyard_matches_ended_total{outcome=CutShort,reason=Other}": 1,
    "matchyard_match_duration_seconds_count{outcome=Finished}": 2,
    "matchyard_match_duration_seconds_sum{outcome=Finished}": 20,
    "matchyard_match_duration_seconds_count{outcome=CutShort}": 2,
    "matchyard_match_duration_seconds_sum{outcome=CutShort}": 10,
  });
});

test("a fleet has series before its first match ends, and none once it is deleted", async () => {
  const game = withCanary();
  expect(await scrape(game)).toMatchObject({
    "matchyard_matches_ended_total{outcome=CutShort,reason=NodeMigration}": 0,
  });
  playMatches(game, 8, "2").world.given({
    type: "FleetDeletionRequested",
    entity: FLEET,
    reason: "Deleted",
    message: "",
  });
  expect(await scrape(game.settle())).toEqual({});
});
