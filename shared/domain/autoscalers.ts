import { compareText } from "../support/records.ts";
import type { AutoscalerStatus } from "./autoscaler-spec.ts";
import type { Autoscaler, Fleet } from "./entities.ts";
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
export const rulingAutoscaler = (state: StateView, fleet: EntityKey): Autoscaler | undefined =>
  [...state.index(autoscalersByFleet).of(fleet).values()].sort(
    (a, b) => a.createdMs - b.createdMs || compareText(a.name, b.name),
  )[0];

/** What to tell whoever sets `spec.replicas`, if an autoscaler owns the size. */
export function sizeOwnership(state: StateView, fleet: Fleet): string | undefined {
  const autoscaler = rulingAutoscaler(state, fleet.key);
  return (
    autoscaler &&
    `FleetAutoscaler ${autoscaler.name} owns this fleet's size, now ${fleet.desiredReplicas}; spec.replicas is only its initial size`
  );
}
