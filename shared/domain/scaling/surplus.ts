// When a match ends, a fleet has fewer servers than its size, and its autoscaler usually wants fewer too. Replacing the
// server would only make the autoscaler remove a warm one. So the fleet rule and the autoscale rule both use this.
import { scaleDownDelayIn } from "../../agones/autoscaler-annotations.ts";
import { activeAutoscaler } from "../autoscalers.ts";
import type { Fleet } from "../entities.ts";
import { serverCountsOf, setsOf } from "../fleet-status.ts";
import type { StateView } from "../state.ts";
import { evaluate } from "./evaluate.ts";

/**
 * The fleet's size, less the missing servers that its autoscaler's policy no longer wants. It is never below the
 * servers that exist, since only a sync may remove one.
 */
export function sizeWithoutSurplus(state: StateView, fleet: Fleet, now: number): number {
  const { desiredReplicas } = fleet;
  const autoscaler = activeAutoscaler(state, fleet.key);
  // A scale-down delay asks for the size to be held.
  if (!autoscaler || scaleDownDelayIn(autoscaler.annotations) > 0) return desiredReplicas;
  const existing = setsOf(state, fleet).reduce((sum, set) => sum + serverCountsOf(state, set).replicas, 0);
  if (existing >= desiredReplicas) return desiredReplicas;
  const evaluation = evaluate({ state, autoscaler, fleet, now, answers: {}, isSync: false, mayShrink: false });
  // What a webhook or a module wants is not known until the next sync.
  if (evaluation.is !== "size") return desiredReplicas;
  return Math.min(desiredReplicas, Math.max(existing, evaluation.size.replicas));
}
