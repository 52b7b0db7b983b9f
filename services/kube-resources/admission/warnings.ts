// Warnings that need the log's state: an autoscaler's fleet is missing, or an autoscaler owns a fleet's size.
import { describeSizeOwner } from "../../../shared/domain/autoscalers.ts";
import { fleetKey } from "../../../shared/domain/keys.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { missingFleetMessage } from "../../../shared/domain/view-kinds.ts";
import { sameValue } from "../../../shared/support/records.ts";
import type { AdmissionRequest, AdmissionResponse } from "./review.ts";

function warningFor(state: StateView, request: AdmissionRequest): string | undefined {
  const { resource, subResource, namespace = "", name = "", object, oldObject } = request;
  if (subResource !== "scale" && sameValue(object?.spec, oldObject?.spec)) return undefined;
  if (resource?.resource === "fleetautoscalers") {
    const missing = missingFleetMessage(state, namespace, String(object?.spec?.fleetName));
    return missing && `spec.fleetName: ${missing}`;
  }
  if (resource?.resource !== "fleets" || !oldObject) return undefined;
  const fleet = state.fleet(fleetKey(namespace, name));
  return fleet ? describeSizeOwner(state, fleet) : undefined;
}

/** Only warnings come from the log, so a state that is behind can never cause a refusal. */
export function withWarnings(
  state: StateView,
  request: AdmissionRequest,
  response: AdmissionResponse,
): AdmissionResponse {
  const warning = response.allowed && warningFor(state, request);
  return warning ? { ...response, warnings: [...(response.warnings ?? []), warning] } : response;
}
