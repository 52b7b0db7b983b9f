// Who owns a fleet's size: its autoscaler, or its `spec.replicas`.
import { availabilityTargetIn } from "../agones/autoscaler-annotations.ts";
import { type AutoscalerSpec, type AutoscalerStatus, hasZeroBuffer } from "../agones/autoscaler-spec.ts";
import type { Metadata } from "../agones/specs.ts";
import { type Autoscaler, type Fleet, oldestFirst } from "./entities.ts";
import { DEMAND_LEVEL, needsLevel } from "./format.ts";
import { groupedBy } from "./indexes.ts";
import { type EntityKey, fleetKey } from "./keys.ts";
import type { StateView } from "./state.ts";

/** The status of an autoscaler that has not run yet. */
export const NOT_EVALUATED: AutoscalerStatus = {
  ableToScale: false,
  currentReplicas: 0,
  desiredReplicas: 0,
  scalingLimited: false,
  lastAppliedPolicy: "",
};

export const targetFleetKey = ({ namespace, spec }: Autoscaler): EntityKey => fleetKey(namespace, spec.fleetName);

/** Autoscalers by the key of the fleet that they name, which need not exist. */
export const autoscalersByFleet = groupedBy("fas", (autoscaler) =>
  autoscaler.deletionMs === undefined ? targetFleetKey(autoscaler) : undefined,
);

/** The autoscaler that owns a fleet's size. If several name the fleet, it is the oldest. */
export function activeAutoscaler(state: StateView, fleet: EntityKey): Autoscaler | undefined {
  const candidates = [...state.index(autoscalersByFleet).of(fleet).values()];
  return candidates.sort(oldestFirst)[0];
}

/** Why a buffer of 0 is refused, if it is: without missed requests in the log, the fleet could never leave 0. */
export function whyNoZeroBuffer(state: StateView, { policy }: AutoscalerSpec): string | undefined {
  if (state.level >= DEMAND_LEVEL) return undefined;
  // This does not look inside a schedule. As in Agones, a buffer of 0 there can simply mean no idle servers.
  const entries = policy.type === "Chain" ? policy.chain : [policy];
  return entries.some(hasZeroBuffer) ? needsLevel("scaling from zero", DEMAND_LEVEL) : undefined;
}

/** Why an availability target is ignored, if it is. */
export function whyNoTarget(state: StateView, { annotations }: Metadata): string | undefined {
  if (state.level >= DEMAND_LEVEL || availabilityTargetIn(annotations) === undefined) return undefined;
  return needsLevel("an availability target", DEMAND_LEVEL);
}

/** What to tell whoever sets `spec.replicas`, if an autoscaler owns the size. */
export function describeSizeOwner(state: StateView, fleet: Fleet): string | undefined {
  const autoscaler = activeAutoscaler(state, fleet.key);
  if (!autoscaler) return undefined;
  return `FleetAutoscaler ${autoscaler.name} owns this fleet's size, now ${fleet.desiredReplicas}; spec.replicas is only its initial size`;
}

/**
 * The size that a deleted autoscaler left the fleet with, for as long as `spec.replicas` says something else. In Agones
 * the two would be equal. They must be made equal here too, or scaling to the stale `spec.replicas` would look like no
 * change, and `kubectl scale` would write nothing.
 */
export function sizeLeftByAutoscaler(state: StateView, fleet: Fleet): number | undefined {
  if (fleet.spec.replicas === fleet.desiredReplicas || activeAutoscaler(state, fleet.key)) return undefined;
  return fleet.desiredReplicas;
}
