import { sizeOwnership } from "./autoscalers.ts";
import type { Fleet } from "./entities.ts";
import { inventoryOf } from "./fleet-inventory.ts";
import { cappedReplicas } from "./replicas.ts";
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

/** `Ready` says done. While it is false, `Progressing` tells working from stuck. */
export function fleetConditions(state: StateView, fleet: Fleet): Condition[] {
  const { active, held, fresh, stale, cordoned } = inventoryOf(state, fleet);
  const desired = cappedReplicas(fleet.desiredReplicas);
  const wanted = Math.max(0, desired - held);
  const remaining = stale.ready + stale.notReady;
  const isDone = active !== undefined && remaining + fresh.notReady === 0 && fresh.ready === wanted;
  const limit = desired < fleet.desiredReplicas ? `; its size is limited to ${desired}` : "";
  const counts = `${fresh.ready} of ${wanted} wanted servers are Ready, with ${remaining} to replace and ${held} in matches${limit}`;
  const working = remaining > cordoned.length ? "RollingOut" : remaining > 0 ? "LeavingCordonedNodes" : "Scaling";
  const [stuck, why] = active?.backOff
    ? ["CreationBackOff", active.backOff.message]
    : ["ProgressDeadlineExceeded", active?.stalled];
  const [reason, message] = isDone ? ["Complete", counts] : why ? [stuck, why] : [working, counts];
  const ready = fresh.ready + stale.ready;
  const owner = sizeOwnership(state, fleet);
  return [
    condition("Ready", isDone, reason, message),
    condition("Progressing", isDone || !why, reason, message),
    condition(
      "Available",
      ready > 0,
      ready > 0 ? "ServersReady" : "NoServerReady",
      `${ready} servers can be allocated`,
    ),
    condition(
      "Autoscaled",
      owner !== undefined,
      owner ? "AutoscalerOwnsSize" : "NoAutoscaler",
      owner ?? "changing spec.replicas changes the size",
    ),
  ];
}
