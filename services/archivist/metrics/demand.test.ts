import { expect, test } from "vitest";
import { foldRecord } from "../../../shared/log/fold.ts";
import { MetricFamilies } from "../../../shared/service/metrics.ts";
import { twoShortages } from "../../../test/support/demand-stories.ts";
import { seriesOf } from "../../../test/support/metrics.ts";
import { recordingOf } from "../../../test/support/rollout-stories.ts";
import { buffer, ScaledFleet } from "../../../test/support/scaled-fleet.ts";
import { DemandCounters, describeDemand } from "./demand.ts";
import { FleetSeries } from "./fleet-series.ts";

/** The series of the fleet, without the labels that name it. */
async function scrape({ world }) {
  const families = new MetricFamilies();
  const fleets = new FleetSeries();
  const counters = new DemandCounters(families, fleets);
  const { base: state, records } = recordingOf(world);
  for (const record of records) counters.observe(state, foldRecord(state, record));
  fleets.followFleets(state);
  describeDemand(state, families, world.now);
  return seriesOf((await families.text()).replace(/\{(fleet_)?name="f",namespace="default"\}/g, ""));
}

test("missed requests are counted with their waits and refusals", async () => {
  expect(await scrape(twoShortages())).toMatchObject({
    matchyard_requests_served_total: 2,
    matchyard_requests_missed_total: 121,
    matchyard_requests_served_late_total: 1,
    matchyard_requests_wait_seconds_total: 90,
    matchyard_refusals_total: 120,
    matchyard_requests_waiting: 0,
    matchyard_availability_target: 0,
    matchyard_fleet_scales_from_zero: 0,
  });
});

test("a fleet at zero shows its target, a request while it waits, and how long its server took", async () => {
  const game = new ScaledFleet(buffer(0), { annotations: { "matchyard.dev/availability-target": "99.9%" } });
  expect(await scrape(game)).toMatchObject({
    matchyard_requests_missed_total: 0,
    matchyard_availability_target: 0.999,
    matchyard_fleet_scales_from_zero: 1,
  });
  game.request({ waitSeconds: 60 });
  expect(await scrape(game.report().wait(40).start())).toMatchObject({
    matchyard_requests_waiting: 1,
    matchyard_server_start_seconds: 40,
  });
  // If its allocator is killed, nothing reports the end of the wait.
  expect(await scrape(game.wait(30))).toMatchObject({ matchyard_requests_waiting: 0 });
});
