// The answers to the API server's admission requests. They depend on the request alone, never on the log.

import { type Checked, checkManifest } from "../../../shared/agones/check-manifest.ts";
import { withoutAssignedValues } from "../../../shared/agones/exported.ts";
import { type Cause, describeCause, invalid, invalidObject } from "../../../shared/agones/metadata.ts";
import { API_VERSION, RESOURCE_SCHEMAS } from "../../../shared/agones/schemas.ts";
import { withoutUnset } from "../../../shared/agones/structure.ts";
import { warningsAbout } from "../../../shared/agones/warnings.ts";
import { TEMPLATE_IS_FIXED } from "../../../shared/domain/apply.ts";
import { parseJson, stringifyJson } from "../../../shared/support/json.ts";
import { own, sameValue } from "../../../shared/support/records.ts";
import { created, isCopy, type Submitted, updated } from "./defaults.ts";

export interface AdmissionRequest {
  operation: string;
  subResource?: string;
  namespace?: string;
  name?: string;
  resource?: { resource?: string };
  object?: Submitted | null;
  oldObject?: Submitted | null;
}

export interface Verdict {
  allowed: boolean;
  status?: object;
  patchType?: "JSONPatch";
  patch?: string;
  warnings?: string[];
}

const ALLOWED: Verdict = { allowed: true };

export function refusal({ apiVersion = API_VERSION, kind = "object", metadata }: Submitted, causes: Cause[]): Verdict {
  const name = metadata.name || String(metadata.generateName ?? "");
  const [group = ""] = String(apiVersion).split("/");
  return {
    allowed: false,
    status: { status: "Failure", code: 422, reason: "Invalid", ...invalidObject({ group, kind, name }, causes) },
  };
}

/** The object, unless the request is one that is never refused: those of the garbage collector are among them. */
function subjectOf({ operation, subResource, object, oldObject }: AdmissionRequest): Submitted | undefined {
  if (!object || subResource) return undefined;
  if (operation === "CREATE") return object;
  if (operation !== "UPDATE" || object.kind === "GameServer" || oldObject?.metadata.deletionTimestamp) return undefined;
  return sameValue(object.spec, oldObject?.spec) ? undefined : object;
}

/** Only in a printed object are host ports the system's choice. Anywhere else, they are the author's mistake. */
function check(object: Submitted, namespace: string | undefined, isPrinted: boolean, maxListItems?: number): Checked {
  const metadata = { ...object.metadata, uid: isPrinted ? "printed" : undefined };
  return checkManifest(withoutAssignedValues({ ...object, metadata, status: undefined }), namespace, maxListItems);
}

function templateOf(set: Submitted): unknown {
  const { manifest } = check(set, undefined, false, Infinity);
  return manifest?.kind === "GameServerSet" ? manifest.spec.template : set.spec?.template;
}

function judge(
  object: Submitted,
  { oldObject, namespace }: AdmissionRequest,
  isPrinted: boolean,
  maxListItems?: number,
): Checked {
  const checked = check(object, namespace, isPrinted, maxListItems);
  if (checked.manifest?.kind !== "GameServerSet" || !oldObject) return checked;
  return sameValue(checked.manifest.spec.template, templateOf(oldObject))
    ? checked
    : { causes: [invalid("spec.template", TEMPLATE_IS_FIXED)] };
}

function patchBetween(before: Submitted, after: Submitted) {
  const changes = (path: string, from: object, to: object) =>
    Object.entries(to)
      .filter(([key, value]) => !sameValue(own({ ...from }, key), value))
      .map(([key, value]) => ({ op: "add", path: `${path}/${key}`, value }));
  // Through JSON, so that a small integer is a number on both sides.
  const { metadata, ...rest } = parseJson(stringifyJson(after)) as Submitted;
  return [...changes("/metadata", before.metadata, metadata), ...changes("", before, rest)];
}

/** It refuses too: the CRD's schema is checked next, and would report some faults in its own words and hide the rest. */
export function mutate(request: AdmissionRequest, maxListItems?: number): Verdict {
  const object = subjectOf(request);
  if (!object) return ALLOWED;
  const { manifest, causes } = judge(object, request, isCopy(object), maxListItems);
  if (!manifest) return refusal(object, causes);
  const { oldObject } = request;
  // The CRD's schema, which is checked next, would refuse Go's spelling of an unset field.
  const spec = withoutUnset(RESOURCE_SCHEMAS[manifest.kind].shape.spec, object.spec) as Submitted["spec"];
  const given = { ...object, spec };
  const patch = patchBetween(object, oldObject ? updated(given, oldObject, manifest) : created(given, manifest));
  if (patch.length === 0) return ALLOWED;
  return { allowed: true, patchType: "JSONPatch", patch: Buffer.from(stringifyJson(patch)).toString("base64") };
}

/** Sees the object after every mutating webhook of the cluster. */
export function validate(request: AdmissionRequest, maxListItems?: number): Verdict {
  const object = subjectOf(request);
  if (!object) return ALLOWED;
  const { manifest, causes } = judge(object, request, false, maxListItems);
  if (!manifest) return refusal(object, causes);
  const warnings = warningsAbout(manifest).map(describeCause);
  return warnings.length > 0 ? { allowed: true, warnings } : ALLOWED;
}
