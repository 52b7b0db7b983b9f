// Turns what a user asks of `label`, `annotate` or `edit` into a valid edit, or refuses it.
import { withoutAssignedValues } from "../../shared/agones/assigned-values.ts";
import { checkManifest } from "../../shared/agones/check-manifest.ts";
import { storedMetadata } from "../../shared/agones/defaults.ts";
import { objectMeta } from "../../shared/agones/manifest-schemas.ts";
import { type Cause, checkMetadata, describeCause } from "../../shared/agones/metadata.ts";
import {
  BASELINE_ANNOTATION,
  DEV_ADDRESS_ANNOTATION,
  ERRORED_AT_ANNOTATION,
  FLEET_LABEL,
  LAST_ALLOCATED_ANNOTATION,
  LAST_APPLIED_ANNOTATION,
  SDK_VERSION_ANNOTATION,
  SET_LABEL,
} from "../../shared/agones/names.ts";
import type { Metadata } from "../../shared/agones/specs.ts";
import { checkStructure } from "../../shared/agones/structure.ts";
import {
  type Edit,
  METADATA_FIELDS,
  type MetadataPatch,
  patchBetween,
  patchedMetadata,
} from "../../shared/domain/edit.ts";
import type { Resource } from "../../shared/domain/entities.ts";
import type { View } from "../../shared/domain/views.ts";
import { parseJson, stringifyJson } from "../../shared/support/json.ts";
import { mergeChanges } from "../../shared/support/merge.ts";
import { quote } from "../../shared/support/quote.ts";
import { getOwn, mapValues, sameValue } from "../../shared/support/records.ts";
import { Refusal } from "./errors.ts";

/** An object as it is now. */
export interface Present {
  resource: Resource;
  view: View;
  maxListItems: number;
}

/** The parts of a printed object that `edit` may change. Nothing in them has been checked. */
export interface EditableParts {
  labels?: unknown;
  annotations?: unknown;
  spec?: unknown;
}

const OWNER_LABELS = [FLEET_LABEL, SET_LABEL];
const OWN_ANNOTATIONS = [
  SDK_VERSION_ANNOTATION,
  LAST_ALLOCATED_ANNOTATION,
  ERRORED_AT_ANNOTATION,
  DEV_ADDRESS_ANNOTATION,
  BASELINE_ANNOTATION,
  LAST_APPLIED_ANNOTATION,
];

function refuseCauses(causes: Cause[]): void {
  if (causes.length > 0) throw new Refusal("Invalid", [...new Set(causes.map(describeCause))].join("\n"));
}

/** A view holds small integers as bigints too, which a printed object does not. */
const printedSpec = ({ spec }: View): unknown => parseJson(stringifyJson(spec));

function checkWith({ resource, view, maxListItems }: Present, metadata: Metadata, spec: unknown) {
  const object = { ...view, metadata: { ...view.metadata, ...metadata }, spec };
  return checkManifest(withoutAssignedValues(object), resource.namespace, maxListItems);
}

function refuseOwnKeys({ resource }: Present, patch: MetadataPatch): void {
  const ownKeys = { labels: "owner" in resource && resource.owner ? OWNER_LABELS : [], annotations: OWN_ANNOTATIONS };
  for (const field of METADATA_FIELDS) {
    for (const [key, value] of Object.entries(patch[field] ?? {})) {
      if (!ownKeys[field].includes(key) || value === (getOwn(resource[field], key) ?? null)) continue;
      throw new Refusal("Invalid", `metadata.${field}: Matchyard relies on ${quote(key)}, so it cannot be changed`);
    }
  }
}

/** The patched object is checked as a manifest would be, since some annotations have rules of their own. */
export function checkMetadataPatch(present: Present, patch: MetadataPatch): void {
  const { resource, view } = present;
  refuseOwnKeys(present, patch);
  refuseCauses(checkMetadata(patchedMetadata(storedMetadata(), patch)));
  const spec = printedSpec(view);
  // An object that was taken over may have faults already. Those must not stand in the way.
  const known = checkWith(present, storedMetadata(resource), spec).causes.map(describeCause);
  const { causes } = checkWith(present, patchedMetadata(resource, patch), spec);
  refuseCauses(causes.filter((cause) => !known.includes(describeCause(cause))));
}

function readMetadata({ labels, annotations }: EditableParts): Metadata {
  const { causes, value } = checkStructure<Partial<Metadata>>(objectMeta, {
    labels: labels ?? {},
    annotations: annotations ?? {},
  });
  refuseCauses(causes.map((cause) => ({ ...cause, path: `metadata.${cause.path}` })));
  return storedMetadata(value);
}

function mergedSpec(present: Present, original: unknown, edited: unknown, metadata: Metadata): Edit["spec"] {
  if (present.view.kind === "GameServer") {
    throw new Refusal("Invalid", "spec: cannot change on an existing GameServer; edit its fleet, or create another");
  }
  const { value, conflicts } = mergeChanges(original, edited, printedSpec(present.view), "spec");
  if (conflicts.length > 0) throw new Refusal("Conflict", `someone else has changed ${conflicts.join(", ")} meanwhile`);
  const { manifest, causes } = checkWith(present, metadata, value);
  refuseCauses(causes);
  return manifest && { value: manifest.spec, replaces: present.resource.generation };
}

/** What the user changed from `original` to `edited`, as an edit of the object as it is now. */
export function editBetween(
  present: Present,
  original: EditableParts,
  edited: EditableParts,
): Pick<Edit, "labels" | "annotations" | "expected" | "spec"> {
  const before = readMetadata(original);
  const after = readMetadata(edited);
  const patch: MetadataPatch = {};
  const expected: MetadataPatch = {};
  for (const field of METADATA_FIELDS) {
    patch[field] = patchBetween(before[field], after[field]);
    expected[field] = mapValues(patch[field], (_value, key) => getOwn(before[field], key) ?? null);
  }
  if (sameValue(original.spec, edited.spec)) {
    checkMetadataPatch(present, patch);
    return { ...patch, expected };
  }
  refuseOwnKeys(present, patch);
  const spec = mergedSpec(present, original.spec, edited.spec, patchedMetadata(present.resource, patch));
  return { ...patch, expected, spec };
}
