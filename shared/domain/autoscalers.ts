import type { AutoscalerStatus } from "../agones/autoscaler-spec.ts";
import { compareText } from "../support/records.ts";
import type { Autoscaler, Fleet } from "./entities.ts";
import type { Event } from "./events.ts";
import { groupedBy } from "./indexes.ts";
import { type EntityKey, fleetKey } from "./keys.ts";
import type { StateView } from "./state.ts";

export const NOT_EVALUATED: AutoscalerStatus = {
  ableToScale: false,
  currentReplicas: 0,
  desiredReplicas: 0,
  scalingLimited: false,
  lastAppliedPolicy: "",
};

export const targetOf = ({ namespace, spec }: Autoscaler): EntityKey => fleetKey(namespace, spec.fleetName);

/** By the key of the fleet that they name, which need not exist. */
export const autoscalersByFleet = groupedBy("fas", (autoscaler) =>
  autoscaler.deletionMs === undefined ? targetOf(autoscaler) : undefined,
);

/** The autoscaler that owns a fleet's size: of several, the oldest. */
export const activeAutoscaler = (state: StateView, fleet: EntityKey): Autoscaler | undefined =>
  [...state.index(autoscalersByFleet).of(fleet).values()].sort(
    (a, b) => a.createdMs - b.createdMs || compareText(a.name, b.name),
  )[0];

/** What to tell whoever sets `spec.replicas`, if an autoscaler owns the size. */
export function sizeOwnership(state: StateView, fleet: Fleet): string | undefined {
  const autoscaler = activeAutoscaler(state, fleet.key);
  return (
    autoscaler &&
    `FleetAutoscaler ${autoscaler.name} owns this fleet's size, now ${fleet.desiredReplicas}; spec.replicas is only its initial size`
  );
}

/**
 * The size that a fleet's last autoscaler left it with, until `spec.replicas` holds that too, as it would in Agones.
 * Only then is every other number a change, which `kubectl scale` needs to write anything.
 */
export const sizeLeftByAutoscaler = (state: StateView, fleet: Fleet): number | undefined =>
  fleet.spec.replicas === fleet.desiredReplicas || activeAutoscaler(state, fleet.key)
    ? undefined
    : fleet.desiredReplicas;

/** What goes before a scaling. For a fleet with a Kubernetes object, the change is made there and imported. */
export function keepSizeLeft(state: StateView, fleet: Fleet): Event[] {
  const to = fleet.object ? undefined : sizeLeftByAutoscaler(state, fleet);
  return to === undefined ? [] : [{ type: "FleetReplicasSet", entity: fleet.key, from: fleet.spec.replicas, to }];
}
