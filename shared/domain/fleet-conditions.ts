// The `status.conditions` of a fleet.
import { describeSizeOwner } from "./autoscalers.ts";
import { assessCanary, canaryPolicyOf } from "./canary-odds.ts";
import { canaryTrialOf, describeAssessment, describeCounts } from "./canary-verdicts.ts";
import type { Fleet, GameServerSet } from "./entities.ts";
import { cappedReplicas, type FleetInventory, hasRevisionForTemplate, inventoryOf } from "./fleet-inventory.ts";
import { type Split, splitOf } from "./rollout.ts";
import type { StateView } from "./state.ts";

export interface Condition {
  type: string;
  status: "True" | "False";
  reason: string;
  message: string;
}

const condition = (type: string, holds: boolean, reason: string, message: string): Condition => ({
  type,
  status: holds ? "True" : "False",
  reason,
  message,
});

export interface Progress {
  phase: "done" | "working" | "stuck";
  reason: string;
  message: string;
}

function failureOf(active: GameServerSet | undefined): Progress | undefined {
  if (active?.backOff) return { phase: "stuck", reason: "CreationBackOff", message: active.backOff.message };
  if (active?.crashLoop) return { phase: "stuck", reason: "CrashLoopBackOff", message: active.crashLoop.message };
  if (active?.stalled) return { phase: "stuck", reason: "ProgressDeadlineExceeded", message: active.stalled };
  return undefined;
}

function progressOfSplit(state: StateView, fleet: Fleet, split: Split, active: GameServerSet | undefined): Progress {
  const { cause, percent, current, stable } = split;
  const trial = canaryTrialOf(fleet);
  const stableServes = `revision ${stable.number} serves in its place`;
  if (cause === "rolledBack") {
    const message = `${trial?.counts.verdict?.message}, so it was rolled back, and ${stableServes}`;
    return { phase: "stuck", reason: "CanaryRolledBack", message };
  }
  const failure = failureOf(active);
  if (failure) return { ...failure, message: `revision ${current.number}: ${failure.message}; ${stableServes}` };
  const share = `revision ${current.number} gets ${percent}% of new matches`;
  if (fleet.rollout?.paused || !trial) return { phase: "working", reason: "Paused", message: `paused: ${share}` };
  const assessment = assessCanary(trial.counts, canaryPolicyOf(state), state.timeMs);
  const message = `${share}; ${describeAssessment(trial, assessment)}; so far ${describeCounts(trial)}`;
  return { phase: "working", reason: "Canary", message };
}

export function progressOf(state: StateView, fleet: Fleet, inventory: FleetInventory): Progress {
  const { active, held, fresh, stale, cordoned } = inventory;
  const split = hasRevisionForTemplate(fleet) ? splitOf(fleet) : undefined;
  if (split) return progressOfSplit(state, fleet, split, active);
  const desired = cappedReplicas(fleet.desiredReplicas);
  const wanted = Math.max(0, desired - held);
  const toReplace = stale.ready + stale.notReady;
  const limit = desired < fleet.desiredReplicas ? `; its size is limited to ${desired}` : "";
  const message = `${fresh.ready} of ${wanted} wanted servers are Ready, with ${toReplace} to replace and ${held} in matches${limit}`;
  // A trial server that is Ready can fill a small fleet, and has yet to survive.
  const isOnTrial = active?.crashLoop !== undefined && wanted > 0 && active.crashLoop.trialServer !== undefined;
  if (active && !isOnTrial && toReplace + fresh.notReady === 0 && fresh.ready === wanted) {
    return { phase: "done", reason: "Complete", message };
  }
  const failure = failureOf(active);
  if (failure) return failure;
  if (toReplace > cordoned.length) return { phase: "working", reason: "RollingOut", message };
  return { phase: "working", reason: toReplace > 0 ? "LeavingCordonedNodes" : "Scaling", message };
}

function availableCondition({ fresh, stale }: FleetInventory): Condition {
  const ready = fresh.ready + stale.ready;
  const reason = ready > 0 ? "ServersReady" : "NoServerReady";
  return condition("Available", ready > 0, reason, `${ready} servers can be allocated`);
}

function autoscaledCondition(state: StateView, fleet: Fleet): Condition {
  const message = describeSizeOwner(state, fleet);
  if (message) return condition("Autoscaled", true, "AutoscalerOwnsSize", message);
  return condition("Autoscaled", false, "NoAutoscaler", "changing spec.replicas changes the size");
}

/** `Ready` is true when the fleet is as it was asked to be. Until then, `Progressing` is false only if it is stuck. */
export function fleetConditions(state: StateView, fleet: Fleet): Condition[] {
  const inventory = inventoryOf(state, fleet);
  const { phase, reason, message } = progressOf(state, fleet, inventory);
  return [
    condition("Ready", phase === "done", reason, message),
    condition("Progressing", phase !== "stuck", reason, message),
    availableCondition(inventory),
    autoscaledCondition(state, fleet),
  ];
}
