// Checks one object of any kind, and turns it into the form that the log stores.
import { isRecord } from "../support/json.ts";
import { quote } from "../support/quote.ts";
import { closestMatch } from "../support/suggest.ts";
import { storedAutoscalerSpec } from "./autoscaler-schema.ts";
import type { AutoscalerSpec } from "./autoscaler-spec.ts";
import { storedFleetSpec, storedMetadata, storedSetSpec, storedTemplateSpec, withDefaults } from "./defaults.ts";
import {
  MAX_LIST_CAPACITY,
  type ManifestKind,
  objectMeta,
  RESOURCE_SCHEMAS,
  type WrittenMetadata,
  type WrittenResource,
} from "./manifest-schemas.ts";
import { type Cause, checkMetadata, checkName, checkNamespace, invalid, required } from "./metadata.ts";
import { DEFAULT_NAMESPACE } from "./names.ts";
import { probeWarnings, warnOfMisplacedProbe } from "./probe-annotations.ts";
import { checkRolloutAnnotations } from "./rollout-annotations.ts";
import type { AllocationPolicySpec, FleetSpec, GameServerSetSpec, GameServerSpec, Metadata } from "./specs.ts";
import { checkStructure, describeValue, MAX_CAUSES, notSupported } from "./structure.ts";
import { checkAllocationPolicy, checkFleet, checkGameServer, checkListSizes, checkSet } from "./validate.ts";
import { autoscalerWarnings, checkAutoscaler } from "./validate-autoscaler.ts";
import { checkContainerNames } from "./validate-pod.ts";

type KindAndSpec =
  | { kind: "GameServer"; spec: GameServerSpec }
  | { kind: "GameServerSet"; spec: GameServerSetSpec }
  | { kind: "GameServerAllocationPolicy"; spec: AllocationPolicySpec }
  | { kind: "FleetAutoscaler"; spec: AutoscalerSpec }
  /** Without `replicas`, a new fleet starts empty and an existing one keeps its size. */
  | { kind: "Fleet"; spec: FleetSpec; keepsReplicas?: true };

/** A valid object, with its defaults, in the form that the log stores. Plain JSON. */
export type Manifest = KindAndSpec & {
  namespace: string;
  /** Exactly one of `name` and `generateName` is set. */
  name?: string;
  generateName?: string;
  metadata: Metadata;
  source?: { file: string; document: number };
};

/** Either a manifest and no causes, or at least one cause. */
export interface ManifestCheck {
  manifest?: Manifest;
  causes: Cause[];
}

/** Bounds the work of checking one object, in which every value may be a fault. */
const MAX_VALUES = 100_000;

function countValues(value: unknown): number {
  if (typeof value !== "object" || value === null) return 1;
  return Object.values(value).reduce((sum: number, item) => sum + countValues(item), 1);
}

const KINDS = Object.keys(RESOURCE_SCHEMAS);
const isManifestKind = (kind: unknown): kind is ManifestKind => typeof kind === "string" && KINDS.includes(kind);

function wrongKind({ kind, ...others }: Record<string, unknown>): Cause {
  if (kind === undefined || kind === null) {
    const misspelt = closestMatch("kind", Object.keys(others));
    const hint = misspelt ? `; found ${quote(misspelt)}` : "";
    return required("kind", `is required: one of ${KINDS.join(", ")}${hint}`);
  }
  if (kind === "GameServerAllocation") {
    const message = "a GameServerAllocation is a request, not a resource: use `matchyard allocate -f FILE`";
    return { path: "kind", type: "FieldValueNotSupported", message };
  }
  return notSupported("kind", kind, KINDS);
}

function* checkIdentity({ name, generateName, namespace, ...metadata }: WrittenMetadata): Generator<Cause> {
  if (name) yield* checkName(name);
  // A prefix is checked as the name that it leads to: cut to fit, and followed by letters.
  else if (generateName) yield* checkName(`${generateName.slice(0, 58)}xxxxx`, "metadata.generateName");
  else yield required("metadata.name", "is required, unless generateName is set");
  if (namespace) yield* checkNamespace(namespace);
  yield* checkMetadata(metadata);
}

function kindAndSpecOf(resource: WrittenResource): KindAndSpec {
  switch (resource.kind) {
    case "GameServer":
      return { kind: resource.kind, spec: withDefaults(storedTemplateSpec(resource.spec)) };
    case "GameServerSet":
      return { kind: resource.kind, spec: storedSetSpec(resource.spec) };
    case "GameServerAllocationPolicy":
      return { kind: resource.kind, spec: { ...resource.spec, weight: String(resource.spec.weight) } };
    case "FleetAutoscaler":
      return { kind: resource.kind, spec: storedAutoscalerSpec(resource.spec) };
    case "Fleet": {
      const fleet = { kind: resource.kind, spec: storedFleetSpec(resource.spec) };
      return resource.spec.replicas === undefined ? { ...fleet, keepsReplicas: true } : fleet;
    }
  }
}

function manifestOf(resource: WrittenResource, fallbackNamespace: string): Manifest {
  const { name, generateName, namespace } = resource.metadata;
  return {
    ...kindAndSpecOf(resource),
    namespace: namespace || fallbackNamespace,
    ...(name ? { name } : { generateName }),
    metadata: storedMetadata(resource.metadata),
  };
}

function* checkSpec(manifest: Manifest, maxListItems: number): Generator<Cause> {
  switch (manifest.kind) {
    case "GameServerAllocationPolicy":
      return yield* checkAllocationPolicy(manifest.spec);
    case "FleetAutoscaler":
      return yield* checkAutoscaler(manifest.metadata, manifest.spec);
    case "GameServer":
      yield* checkListSizes(manifest.spec, maxListItems, "spec");
      return yield* checkGameServer(manifest.metadata, manifest.spec);
    default:
      yield* checkListSizes(manifest.spec.template.spec, maxListItems, "spec.template.spec");
      if (manifest.kind === "GameServerSet") return yield* checkSet(manifest.spec);
      yield* checkRolloutAnnotations(manifest.metadata.annotations);
      yield* checkFleet(manifest.spec);
  }
}

/**
 * Adds the causes that do not merely follow from a fault of structure. A field with such a fault has been removed, so
 * it would be reported again as missing, and a port without its policy would be judged by the default one.
 */
function addCauses(causes: Cause[], structuralPaths: Set<string>, found: Iterable<Cause>): void {
  for (const cause of found) {
    if (causes.length >= MAX_CAUSES) return;
    const policyPath = cause.path.replace(/\.(hostPort|containerPort)$/, ".portPolicy");
    if (!structuralPaths.has(cause.path) && !structuralPaths.has(policyPath)) causes.push(cause);
  }
}

/** Checks one object as Agones does on creation. `namespace` is for an object that names none. */
export function checkManifest(
  value: unknown,
  namespace = DEFAULT_NAMESPACE,
  maxListItems = MAX_LIST_CAPACITY,
): ManifestCheck {
  if (!isRecord(value)) {
    return {
      causes: [invalid("", `expected a map with apiVersion, kind, metadata and spec, not ${describeValue(value)}`)],
    };
  }
  if (!isManifestKind(value.kind)) return { causes: [wrongKind(value)] };
  if (countValues(value) > MAX_VALUES) {
    return { causes: [{ path: "", type: "FieldValueTooMany", message: `holds more than ${MAX_VALUES} values` }] };
  }
  const { causes, value: resource } = checkStructure<WrittenResource>(RESOURCE_SCHEMAS[value.kind], value);
  const metadata = resource?.metadata ?? checkStructure(objectMeta, value.metadata).value;
  const manifest = resource && manifestOf(resource, namespace);
  const structuralPaths = new Set(causes.map(({ path }) => path));
  if (metadata) addCauses(causes, structuralPaths, checkIdentity(metadata));
  if (manifest) addCauses(causes, structuralPaths, checkSpec(manifest, maxListItems));
  return causes.length > 0 ? { causes } : { manifest, causes };
}

function* findWarnings(manifest: Manifest): Generator<Cause> {
  switch (manifest.kind) {
    case "GameServer":
      yield* probeWarnings(manifest.metadata.annotations, manifest.spec.template.metadata?.annotations, "");
      return yield* checkContainerNames(manifest.spec.template, "spec.template");
    case "GameServerSet":
    case "Fleet": {
      const { metadata, spec } = manifest.spec.template;
      yield* warnOfMisplacedProbe(manifest.metadata.annotations, "metadata", "spec.template.metadata");
      yield* probeWarnings(metadata.annotations, spec.template.metadata?.annotations, "spec.template.");
      return yield* checkContainerNames(spec.template, "spec.template.spec.template");
    }
    case "FleetAutoscaler":
      return yield* autoscalerWarnings(manifest.spec);
    case "GameServerAllocationPolicy":
      return;
  }
}

/** Faults that Agones lets pass. The object is accepted, and its author is told of them. */
export const warningsAbout = (manifest: Manifest): Cause[] => [...findWarnings(manifest)].slice(0, MAX_CAUSES);
