import { activeAutoscaler, sizeLeftByAutoscaler } from "../../../shared/domain/autoscalers.ts";
import { fleetKey } from "../../../shared/domain/keys.ts";
import type { Reader } from "../../../shared/log/reader.ts";
import type { Syncing } from "../syncing.ts";
import type { AdmissionRequest } from "./review.ts";

/** Twice this is within the time that the API server gives the webhook for scaling. */
const STEP_WITHIN_MS = 750;

/**
 * A fleet may be scaled the moment that its autoscaler is deleted, before the size that it left has been written to
 * `spec.replicas`. That write would undo the scaling, so it goes first, and the API server applies the request on top.
 */
export async function awaitSizeLeft(reader: Reader, syncing: Pick<Syncing, "settle">, request: AdmissionRequest) {
  const { resource, namespace = "", name = "", oldObject } = request;
  if (resource?.resource !== "fleets" || !oldObject) return;
  const key = fleetKey(namespace, name);
  const autoscaler = activeAutoscaler(reader.state, key);
  if (autoscaler) await syncing.settle(autoscaler.key, STEP_WITHIN_MS);
  const fleet = reader.state.fleet(key);
  if (fleet && sizeLeftByAutoscaler(reader.state, fleet) !== undefined) await syncing.settle(key, STEP_WITHIN_MS);
}
