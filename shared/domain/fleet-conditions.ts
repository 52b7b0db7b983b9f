// The `status.conditions` of a fleet.
import { describeSizeOwner } from "./autoscalers.ts";
import type { Fleet } from "./entities.ts";
import { cappedReplicas, type FleetInventory, inventoryOf } from "./fleet-inventory.ts";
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

interface Progress {
  phase: "done" | "working" | "stuck";
  reason: string;
  message: string;
}

function progressOf(fleet: Fleet, { active, held, fresh, stale, cordoned }: FleetInventory): Progress {
  const desired = cappedReplicas(fleet.desiredReplicas);
  const wanted = Math.max(0, desired - held);
  const toReplace = stale.ready + stale.notReady;
  const limit = desired < fleet.desiredReplicas ? `; its size is limited to ${desired}` : "";
  const message = `${fresh.ready} of ${wanted} wanted servers are Ready, with ${toReplace} to replace and ${held} in matches${limit}`;
  if (active && toReplace + fresh.notReady === 0 && fresh.ready === wanted) {
    return { phase: "done", reason: "Complete", message };
  }
  if (active?.backOff) return { phase: "stuck", reason: "CreationBackOff", message: active.backOff.message };
  if (active?.stalled) return { phase: "stuck", reason: "ProgressDeadlineExceeded", message: active.stalled };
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
  const { phase, reason, message } = progressOf(fleet, inventory);
  return [
    condition("Ready", phase === "done", reason, message),
    condition("Progressing", phase !== "stuck", reason, message),
    availableCondition(inventory),
    autoscaledCondition(state, fleet),
  ];
}
