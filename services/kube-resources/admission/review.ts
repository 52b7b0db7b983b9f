// The responses to the API server's admission requests. They depend on the request alone, never on the log.

import { withoutAssignedValues } from "../../../shared/agones/assigned-values.ts";
import { checkManifest, type ManifestCheck, warningsAbout } from "../../../shared/agones/check-manifest.ts";
import { API_VERSION, RESOURCE_SCHEMAS } from "../../../shared/agones/manifest-schemas.ts";
import { type Cause, describeCause, invalid, invalidObject } from "../../../shared/agones/metadata.ts";
import { checkRolloutAnnotations } from "../../../shared/agones/rollout-annotations.ts";
import { withoutUnset } from "../../../shared/agones/structure.ts";
import { filterKeys } from "../../../shared/agones/synced-fields.ts";
import { TEMPLATE_IS_FIXED } from "../../../shared/domain/apply.ts";
import { parseJson, stringifyJson } from "../../../shared/support/json.ts";
import { getOwn, sameValue } from "../../../shared/support/records.ts";
import { isCopy, type SubmittedObject, withCreateDefaults, withUpdateDefaults } from "./defaults.ts";

export interface AdmissionRequest {
  operation: string;
  subResource?: string;
  namespace?: string;
  name?: string;
  resource?: { resource?: string };
  object?: SubmittedObject | null;
  oldObject?: SubmittedObject | null;
}

export interface AdmissionResponse {
  allowed: boolean;
  status?: object;
  patchType?: "JSONPatch";
  patch?: string;
  warnings?: string[];
}

const ALLOWED: AdmissionResponse = { allowed: true };

export function refusal(
  { apiVersion = API_VERSION, kind = "object", metadata }: SubmittedObject,
  causes: Cause[],
): AdmissionResponse {
  const name = metadata.name || String(metadata.generateName ?? "");
  const [group = ""] = String(apiVersion).split("/");
  return {
    allowed: false,
    status: { status: "Failure", code: 422, reason: "Invalid", ...invalidObject({ group, kind, name }, causes) },
  };
}

/** Returns undefined for a request whose spec is not checked, such as those of the garbage collector. */
function objectToReview({ operation, subResource, object, oldObject }: AdmissionRequest): SubmittedObject | undefined {
  if (!object || subResource) return undefined;
  if (operation === "CREATE") return object;
  if (operation !== "UPDATE" || object.kind === "GameServer" || oldObject?.metadata.deletionTimestamp) return undefined;
  return sameValue(object.spec, oldObject?.spec) ? undefined : object;
}

/** Host ports in a copied object were assigned by Matchyard, and are dropped. In any other, they are a mistake. */
function check(
  object: SubmittedObject,
  namespace: string | undefined,
  isCopied: boolean,
  maxListItems?: number,
): ManifestCheck {
  const metadata = { ...object.metadata, uid: isCopied ? "printed" : undefined };
  return checkManifest(withoutAssignedValues({ ...object, metadata, status: undefined }), namespace, maxListItems);
}

function templateOf(set: SubmittedObject): unknown {
  const { manifest } = check(set, undefined, false, Infinity);
  return manifest?.kind === "GameServerSet" ? manifest.spec.template : set.spec?.template;
}

function checkRequest(
  object: SubmittedObject,
  { oldObject, namespace }: AdmissionRequest,
  isCopied: boolean,
  maxListItems?: number,
): ManifestCheck {
  const checked = check(object, namespace, isCopied, maxListItems);
  if (checked.manifest?.kind !== "GameServerSet" || !oldObject) return checked;
  if (sameValue(checked.manifest.spec.template, templateOf(oldObject))) return checked;
  return { causes: [invalid("spec.template", TEMPLATE_IS_FIXED)] };
}

function patchBetween(before: SubmittedObject, after: SubmittedObject) {
  const addOperations = (path: string, from: object, to: object) =>
    Object.entries(to)
      .filter(([key, value]) => !sameValue(getOwn({ ...from }, key), value))
      .map(([key, value]) => ({ op: "add", path: `${path}/${key}`, value }));
  // It goes through JSON, so that a small integer is a number on both sides.
  const { metadata, ...rest } = parseJson(stringifyJson(after)) as SubmittedObject;
  return [...addOperations("/metadata", before.metadata, metadata), ...addOperations("", before, rest)];
}

/**
 * The mutating webhook. It refuses invalid objects too, because the CRD's schema is checked next, and would report
 * some faults in its own words and hide the rest.
 */
export function mutate(request: AdmissionRequest, maxListItems?: number): AdmissionResponse {
  const object = objectToReview(request);
  if (!object) return ALLOWED;
  const { manifest, causes } = checkRequest(object, request, isCopy(object), maxListItems);
  if (!manifest) return refusal(object, causes);
  const { oldObject } = request;
  // The CRD's schema, which is checked next, would refuse Go's spelling of an unset field.
  const spec = withoutUnset(RESOURCE_SCHEMAS[manifest.kind].shape.spec, object.spec) as SubmittedObject["spec"];
  const given = { ...object, spec };
  const defaulted = oldObject ? withUpdateDefaults(given, oldObject, manifest) : withCreateDefaults(given, manifest);
  const patch = patchBetween(object, defaulted);
  if (patch.length === 0) return ALLOWED;
  return { allowed: true, patchType: "JSONPatch", patch: Buffer.from(stringifyJson(patch)).toString("base64") };
}

/** An update that leaves the spec alone is refused only for a bad value that it gives to a rollout's annotation. */
function reviewAnnotations({ subResource, object, oldObject }: AdmissionRequest): AdmissionResponse {
  if (object?.kind !== "Fleet" || subResource || !oldObject || oldObject.metadata.deletionTimestamp) return ALLOWED;
  const { annotations } = object.metadata;
  const isChanged = (key: string) => getOwn(annotations, key) !== getOwn(oldObject.metadata.annotations, key);
  const causes = [...checkRolloutAnnotations(filterKeys(annotations, isChanged))];
  return causes.length > 0 ? refusal(object, causes) : ALLOWED;
}

/** The validating webhook. It sees the object after every mutating webhook of the cluster. */
export function validate(request: AdmissionRequest, maxListItems?: number): AdmissionResponse {
  const object = objectToReview(request);
  if (!object) return reviewAnnotations(request);
  const { manifest, causes } = checkRequest(object, request, false, maxListItems);
  if (!manifest) return refusal(object, causes);
  const warnings = warningsAbout(manifest).map(describeCause);
  return warnings.length > 0 ? { allowed: true, warnings } : ALLOWED;
}
