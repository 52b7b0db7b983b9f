// The defaults that the mutating webhook fills in before an object is stored.
import { policyView } from "../../../shared/agones/autoscaler-schema.ts";
import type { Manifest } from "../../../shared/agones/check-manifest.ts";
import type { ObjectMeta } from "../../../shared/agones/kube-objects.ts";
import { API_VERSION } from "../../../shared/agones/manifest-schemas.ts";
import {
  AGONES_VERSION,
  BASELINE_ANNOTATION,
  FINALIZER,
  LAST_APPLIED_ANNOTATION,
  SDK_VERSION_ANNOTATION,
} from "../../../shared/agones/names.ts";
import { filterKeys } from "../../../shared/agones/synced-fields.ts";
import { newResource } from "../../../shared/domain/evolve/resource.ts";
import { newServer } from "../../../shared/domain/evolve/server.ts";
import { serverKey } from "../../../shared/domain/keys.ts";
import { gameServerView } from "../../../shared/domain/views.ts";
import { isRecord } from "../../../shared/support/json.ts";
import { getOwn } from "../../../shared/support/records.ts";
import { withoutOurFinalizers } from "../rules/export.ts";

/** Not yet checked against the CRD's schema, though the API server has parsed its metadata. */
export interface SubmittedObject {
  apiVersion?: string;
  kind?: string;
  metadata: Partial<ObjectMeta>;
  spec?: Record<string, unknown>;
  status?: unknown;
}

/** Adds fields and never changes one, so that a second `kubectl apply` finds what the first one sent. */
function withMissingFields(written: unknown, defaults: unknown): unknown {
  if (!isRecord(written) || !isRecord(defaults)) return written ?? defaults;
  const fields = Object.entries(defaults).map(([key, value]) => [key, withMissingFields(getOwn(written, key), value)]);
  return { ...written, ...Object.fromEntries(fields) };
}

function defaultedSpecAndStatus(object: SubmittedObject, manifest: Manifest) {
  if (manifest.kind === "Fleet") {
    const { replicas, scheduling, strategy } = manifest.spec;
    return { spec: withMissingFields(object.spec, { replicas, scheduling, strategy }) as SubmittedObject["spec"] };
  }
  if (manifest.kind === "FleetAutoscaler") {
    const { sync, policy } = manifest.spec;
    return { spec: { ...object.spec, sync, policy: withMissingFields(object.spec?.policy, policyView(policy)) } };
  }
  if (manifest.kind !== "GameServer") return {};
  const key = serverKey(manifest.namespace, manifest.name ?? "");
  const resource = newResource(key, "", manifest.metadata, { position: 0, timeMs: 0 });
  const { spec, status } = gameServerView(newServer(resource, manifest.spec));
  return { spec: { ...spec, template: object.spec?.template }, status };
}

/** Whether it is a copy of an object of ours, as from `kubectl get`. The UID cannot tell: the API server clears it. */
export const isCopy = (object: SubmittedObject): boolean =>
  getOwn(object.metadata.annotations, BASELINE_ANNOTATION) !== undefined ||
  Boolean(isRecord(object.status) && object.status.state);

export function withCreateDefaults(object: SubmittedObject, manifest: Manifest): SubmittedObject {
  const { annotations, finalizers, ownerReferences } = object.metadata;
  const metadata = {
    ...object.metadata,
    annotations: {
      ...filterKeys(annotations, (key) => key === LAST_APPLIED_ANNOTATION),
      ...manifest.metadata.annotations,
      ...(object.apiVersion === API_VERSION && { [SDK_VERSION_ANNOTATION]: AGONES_VERSION }),
    },
    ...(manifest.kind === "GameServer" && { finalizers: [...withoutOurFinalizers(finalizers), FINALIZER] }),
    // A copy is no member of the original's set or fleet, and must not be collected with it.
    ...(isCopy(object) && { ownerReferences: ownerReferences?.filter(({ apiVersion }) => apiVersion !== API_VERSION) }),
  };
  return { ...object, ...defaultedSpecAndStatus(object, manifest), metadata };
}

export function withUpdateDefaults(object: SubmittedObject, old: SubmittedObject, manifest: Manifest): SubmittedObject {
  const sdkVersion = filterKeys(old.metadata.annotations, (key) => key === SDK_VERSION_ANNOTATION);
  const metadata = { ...object.metadata, annotations: { ...sdkVersion, ...object.metadata.annotations } };
  return { ...object, ...defaultedSpecAndStatus(object, manifest), metadata };
}
