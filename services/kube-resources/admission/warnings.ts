import { sizeOwnership } from "../../../shared/domain/autoscalers.ts";
import { fleetKey } from "../../../shared/domain/keys.ts";
import { missingFleet } from "../../../shared/domain/missing-fleet.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { sameValue } from "../../../shared/support/records.ts";
import type { AdmissionRequest, Verdict } from "./review.ts";

function adviceOn(state: StateView, request: AdmissionRequest): string | undefined {
  const { resource, subResource, namespace = "", name = "", object, oldObject } = request;
  if (subResource !== "scale" && sameValue(object?.spec, oldObject?.spec)) return undefined;
  if (resource?.resource === "fleetautoscalers") {
    const missing = missingFleet(state, namespace, String(object?.spec?.fleetName));
    return missing && `spec.fleetName: ${missing}`;
  }
  const fleet = resource?.resource === "fleets" && oldObject && state.fleet(fleetKey(namespace, name));
  return fleet ? sizeOwnership(state, fleet) : undefined;
}

/** Only advice comes from the log, so a state that is behind refuses nothing. */
export function withWarnings(state: StateView, request: AdmissionRequest, verdict: Verdict): Verdict {
  const warning = verdict.allowed && adviceOn(state, request);
  return warning ? { ...verdict, warnings: [...(verdict.warnings ?? []), warning] } : verdict;
}
