// Gauges of canaries and crash loops.
import { runningMatches } from "../../../shared/domain/canary-odds.ts";
import { progressOf } from "../../../shared/domain/fleet-conditions.ts";
import { inventoryOf } from "../../../shared/domain/fleet-inventory.ts";
import { splitOf } from "../../../shared/domain/rollout.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import type { MetricFamilies } from "../../../shared/service/metrics.ts";

export function describeRollouts(state: StateView, families: MetricFamilies): void {
  const gauge = (name: string, help: string, ...extraLabels: ("side" | "result")[]) =>
    families.gauge(name, help, ["name", "namespace", ...extraLabels]);
  const share = gauge("matchyard_fleet_canary_share", "The share of new matches for a canary that awaits its verdict.");
  const matches = gauge("matchyard_fleet_canary_matches", "The matches that a canary has counted.", "side", "result");
  const rolledBack = gauge("matchyard_fleet_canary_rolled_back", "1 while a fleet's template is a rejected canary.");
  const crashLooping = gauge("matchyard_fleet_crash_looping", "1 while a fleet's servers keep dying soon after Ready.");
  for (const fleet of state.all("fleet")) {
    const labels = { name: fleet.name, namespace: fleet.namespace };
    const { reason } = progressOf(state, fleet, inventoryOf(state, fleet));
    const split = splitOf(fleet);
    const canary = fleet.rollout?.canary;
    share.set(labels, split && canary && !canary.verdict ? split.percent / 100 : 0);
    rolledBack.set(labels, Number(reason === "CanaryRolledBack"));
    // The conditions speak only of the current revision, but the one that serves beside it can crash too.
    crashLooping.set(labels, Number(reason === "CrashLoopBackOff" || split?.stable.crashLoopMs !== undefined));
    if (!canary) continue;
    for (const side of ["canary", "stable"] as const) {
      const { finished, lost, excluded } = canary[side];
      const counts = { running: runningMatches(canary[side]), finished, lost, excluded };
      for (const [result, count] of Object.entries(counts)) matches.set({ ...labels, side, result }, count);
    }
  }
}
