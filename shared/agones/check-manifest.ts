import { isRecord } from "../support/json.ts";
import { quote } from "../support/quote.ts";
import { closest } from "../support/suggest.ts";
import { storedAutoscalerSpec } from "./autoscaler-schema.ts";
import type { AutoscalerSpec } from "./autoscaler-spec.ts";
import { withDefaults } from "./defaults.ts";
import { type Cause, checkMetadata, checkName, checkNamespace, invalid, required } from "./metadata.ts";
import { DEFAULT_NAMESPACE } from "./names.ts";
import {
  MAX_LIST_CAPACITY,
  type ManifestKind,
  objectMeta,
  RESOURCE_SCHEMAS,
  type WrittenMetadata,
  type WrittenResource,
} from "./schemas.ts";
import type { AllocationPolicySpec, FleetSpec, GameServerSetSpec, GameServerSpec, Metadata } from "./specs.ts";
import { storedFleetSpec, storedMetadata, storedSetSpec, storedTemplateSpec } from "./stored.ts";
import { checkStructure, describeValue, MAX_CAUSES, notSupported } from "./structure.ts";
import { checkFleet, checkGameServer, checkListSizes, checkSet } from "./validate.ts";
import { checkAutoscaler } from "./validate-autoscaler.ts";
import { checkAllocationPolicy } from "./validate-policy.ts";

type Body =
  | { kind: "GameServer"; spec: GameServerSpec }
  | { kind: "GameServerSet"; spec: GameServerSetSpec }
  | { kind: "GameServerAllocationPolicy"; spec: AllocationPolicySpec }
  | { kind: "FleetAutoscaler"; spec: AutoscalerSpec }
  /** Without `replicas`, a new fleet starts empty and an existing one keeps its size. */
  | { kind: "Fleet"; spec: FleetSpec; keepsReplicas?: true };

/** A sound object, with its defaults, in the form that the log stores. Plain JSON. */
export type Manifest = Body & {
  namespace: string;
  /** Exactly one of `name` and `generateName` is set. */
  name?: string;
  generateName?: string;
  metadata: Metadata;
  source?: { file: string; document: number };
};

/** Either a manifest and no causes, or at least one cause. */
export interface Checked {
  manifest?: Manifest;
  causes: Cause[];
}

/** Bounds the work of checking one object, in which every value may be a fault. */
const MAX_VALUES = 100_000;

const countValues = (value: unknown): number =>
  typeof value === "object" && value !== null
    ? Object.values(value).reduce((sum: number, item) => sum + countValues(item), 1)
    : 1;

const KINDS = Object.keys(RESOURCE_SCHEMAS);
const isManifestKind = (kind: unknown): kind is ManifestKind => typeof kind === "string" && KINDS.includes(kind);

const OTHER_KINDS = new Map<unknown, string>([
  ["GameServerAllocation", "a GameServerAllocation is a request, not a resource: use `matchyard allocate -f FILE`"],
]);

function wrongKind({ kind, ...others }: Record<string, unknown>): Cause {
  if (kind === undefined || kind === null) {
    const misspelt = closest("kind", Object.keys(others));
    return required("kind", `is required: one of ${KINDS.join(", ")}${misspelt ? `; found ${quote(misspelt)}` : ""}`);
  }
  const message = OTHER_KINDS.get(kind);
  return message ? { path: "kind", type: "FieldValueNotSupported", message } : notSupported("kind", kind, KINDS);
}

function* checkIdentity({ name, generateName, namespace, ...metadata }: WrittenMetadata): Generator<Cause> {
  if (name) yield* checkName(name);
  // Checked as the name that it leads to: cut to fit, and followed by letters.
  else if (generateName) yield* checkName(`${generateName.slice(0, 58)}xxxxx`, "metadata.generateName");
  else yield required("metadata.name", "is required, unless generateName is set");
  if (namespace) yield* checkNamespace(namespace);
  yield* checkMetadata(metadata);
}

function bodyOf(resource: WrittenResource): Body {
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
      const body = { kind: resource.kind, spec: storedFleetSpec(resource.spec) };
      return resource.spec.replicas === undefined ? { ...body, keepsReplicas: true } : body;
    }
  }
}

function manifestOf(resource: WrittenResource, fallbackNamespace: string): Manifest {
  const { name, generateName, namespace } = resource.metadata;
  return {
    ...bodyOf(resource),
    namespace: namespace || fallbackNamespace,
    ...(name ? { name } : { generateName }),
    metadata: storedMetadata(resource.metadata),
  };
}

function* checkBody(manifest: Manifest, maxListItems: number): Generator<Cause> {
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
      yield* manifest.kind === "Fleet" ? checkFleet(manifest.spec) : checkSet(manifest.spec);
  }
}

/** Checks one object as Agones does on creation. `namespace` is for an object that names none. */
export function checkManifest(
  value: unknown,
  namespace = DEFAULT_NAMESPACE,
  maxListItems = MAX_LIST_CAPACITY,
): Checked {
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
  // A field set aside for its structure would be reported again as missing, and a port judged by the default policy.
  const reported = new Set(causes.map(({ path }) => path));
  const follows = ({ path }: Cause) =>
    reported.has(path) || reported.has(path.replace(/\.(hostPort|containerPort)$/, ".portPolicy"));
  for (const further of [metadata ? checkIdentity(metadata) : [], manifest ? checkBody(manifest, maxListItems) : []]) {
    for (const cause of further) {
      if (causes.length >= MAX_CAUSES) break;
      if (!follows(cause)) causes.push(cause);
    }
  }
  return causes.length > 0 ? { causes } : { manifest, causes };
}
