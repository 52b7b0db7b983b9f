import { sizeOwnership } from "../../../shared/domain/autoscalers.ts";
import { fleetKey } from "../../../shared/domain/keys.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { sameValue } from "../../../shared/support/records.ts";
import type { AdmissionRequest, Verdict } from "./review.ts";

/** Only advice comes from the log, so a state that is behind refuses nothing. */
export function withWarnings(state: StateView, request: AdmissionRequest, verdict: Verdict): Verdict {
  const { resource, subResource, namespace = "", name = "", object, oldObject } = request;
  if (!verdict.allowed || resource?.resource !== "fleets" || !oldObject) return verdict;
  if (subResource !== "scale" && sameValue(object?.spec, oldObject.spec)) return verdict;
  const fleet = state.fleet(fleetKey(namespace, name));
  const warning = fleet && sizeOwnership(state, fleet);
  return warning ? { ...verdict, warnings: [warning] } : verdict;
}
