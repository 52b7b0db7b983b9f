// The rule behind `label`, `annotate` and `edit`. It changes only the keys that it is given, so whatever a game or an
// allocation writes meanwhile stays.
import type { Manifest } from "../agones/check-manifest.ts";
import { checkAnnotationSize, describeCause } from "../agones/metadata.ts";
import { type LabelSelector, matchesLabels } from "../agones/selectors.ts";
import { sizeRefusal } from "../agones/server-size.ts";
import type { Metadata, StringMap } from "../agones/specs.ts";
import { quote } from "../support/quote.ts";
import type { Random } from "../support/random.ts";
import { getOwn } from "../support/records.ts";
import { applyUnlessKubernetesOwns } from "./apply.ts";
import type { EditRefusal, ResourceReference } from "./delete-and-scale.ts";
import type { Entities, GameServer } from "./entities.ts";
import { applyPatch } from "./evolve/server.ts";
import type { Decision, Rule } from "./rule.ts";
import type { StateView } from "./state.ts";
import { keyOfTarget, notFoundMessage, VIEW_KINDS } from "./view-kinds.ts";

/** A null value stands for an absent key. */
export type Patch = Record<string, string | null>;
export type MetadataPatch = Partial<Record<keyof Metadata, Patch>>;

export interface Edit extends ResourceReference, MetadataPatch {
  /** The object that is meant. Another of the same name is not changed. */
  uid?: string;
  /** An object that does not match is left unchanged. */
  selector?: LabelSelector;
  /** Each of these keys must hold this value, unless it has its new one already. */
  expected?: MetadataPatch;
  /** `replaces` is the generation that the new spec was made from. A GameServer's spec never changes. */
  spec?: { value: Manifest["spec"]; replaces: number };
}

export interface EditResult {
  changed: boolean;
  warnings?: string[];
  refusal?: EditRefusal;
}

export const METADATA_FIELDS = ["labels", "annotations"] as const;

export function patchBetween(before: StringMap, after: StringMap): Patch {
  const changed = Object.keys({ ...before, ...after }).filter((key) => getOwn(before, key) !== getOwn(after, key));
  return Object.fromEntries(changed.map((key) => [key, getOwn(after, key) ?? null]));
}

export const patchedMetadata = (before: Metadata, { labels = {}, annotations = {} }: MetadataPatch): Metadata => ({
  labels: applyPatch(before.labels, labels),
  annotations: applyPatch(before.annotations, annotations),
});

const UNCHANGED: Decision<EditResult> = { events: [], result: { changed: false } };

const refuse = (reason: EditRefusal["reason"], message: string): Decision<EditResult> => ({
  events: [],
  result: { changed: false, refusal: { reason, message } },
});

function findUnexpectedValue(resource: Metadata, edit: Edit): string | undefined {
  for (const field of METADATA_FIELDS) {
    for (const [key, expected] of Object.entries(edit.expected?.[field] ?? {})) {
      const present = getOwn(resource[field], key) ?? null;
      if (present === expected || present === getOwn(edit[field], key)) continue;
      const what = `${field === "labels" ? "label" : "annotation"} ${quote(key)}`;
      if (present === null) return `${what} has been removed meanwhile`;
      return `${what} ${expected === null ? "already has a value" : "has another value by now"} (${quote(present)})`;
    }
  }
  return undefined;
}

function editServer(server: GameServer, metadata: Metadata): Decision<EditResult> {
  const patches = METADATA_FIELDS.map((field) => [field, patchBetween(server[field], metadata[field])] as const);
  const changes = patches.filter(([, patch]) => Object.keys(patch).length > 0);
  if (changes.length === 0) return UNCHANGED;
  const tooLarge = sizeRefusal(server, { ...server, ...metadata });
  if (tooLarge) return refuse("Invalid", tooLarge);
  return {
    events: [{ type: "MetadataChanged", entity: server.key, ...Object.fromEntries(changes) }],
    result: { changed: true },
  };
}

/** The other kinds have no event for a part of them, so they are applied whole, with the spec that they have now. */
function editWhole(
  state: StateView,
  { key, spec: present, generation, deletionMs }: Entities[Edit["kind"]],
  { kind, namespace, name, spec: wanted }: Edit,
  metadata: Metadata,
  random: Random,
): Decision<EditResult> {
  if (deletionMs !== undefined) return refuse("Conflict", "it is being deleted");
  if (wanted && wanted.replaces !== generation) return refuse("Conflict", "its spec has just been changed");
  const spec = wanted?.value ?? present;
  const keepsReplicas = "replicas" in spec && "replicas" in present && spec.replicas === present.replicas;
  const manifest = { kind: VIEW_KINDS[kind].kind, namespace, name, metadata, spec, keepsReplicas } as Manifest;
  const outcome = applyUnlessKubernetesOwns(state, key, manifest, random);
  if ("refused" in outcome) {
    const { path, message } = outcome.refused;
    return refuse("Invalid", wanted ? `${path}: ${message}` : message);
  }
  const { events, warnings } = outcome;
  // The warnings are about the spec.
  return { events, result: { changed: events.length > 0, ...(wanted && { warnings }) } };
}

export const editResource: Rule<Edit, EditResult> = {
  name: "edit",
  version: 1,
  decide(state, edit, { random }) {
    const resource = state.get(edit.kind, keyOfTarget(edit));
    if (!resource) return refuse("NotFound", notFoundMessage(edit));
    if (edit.uid !== undefined && edit.uid !== resource.uid) {
      return refuse("Conflict", "it was deleted, and another has its name now");
    }
    if (edit.selector && !matchesLabels(edit.selector, resource.labels)) return UNCHANGED;
    const unexpected = findUnexpectedValue(resource, edit);
    if (unexpected) return refuse("Conflict", unexpected);

    const metadata = patchedMetadata(resource, edit);
    const [tooLarge] = checkAnnotationSize(metadata.annotations);
    const setsAnnotation = Object.values(edit.annotations ?? {}).some((value) => value !== null);
    if (tooLarge && setsAnnotation) return refuse("Invalid", describeCause(tooLarge));
    if ("stateSinceMs" in resource) return editServer(resource, metadata);
    return editWhole(state, resource, edit, metadata, random);
  },
};
