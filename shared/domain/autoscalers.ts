import { compareText } from "../support/records.ts";
import type { Autoscaler } from "./entities.ts";
import { groupedBy } from "./indexes.ts";
import { type EntityKey, fleetKey } from "./keys.ts";
import type { StateView } from "./state.ts";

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
