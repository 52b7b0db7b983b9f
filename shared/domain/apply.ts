// The rule for applying manifests.
import type { Manifest } from "../agones/check-manifest.ts";
import { withDefaults } from "../agones/defaults.ts";
import { describeSource } from "../agones/metadata.ts";
import { AGONES_VERSION, FLEET_LABEL, PROBE_ANNOTATION, SDK_VERSION_ANNOTATION } from "../agones/names.ts";
import type { Metadata } from "../agones/specs.ts";
import type { Random } from "../support/random.ts";
import { sameValue } from "../support/records.ts";
import { type ApplyOutcome, reapplyServer } from "./apply-server.ts";
import { activeAutoscaler, describeSizeOwner, whyNoTarget, whyNoZeroBuffer } from "./autoscalers.ts";
import { USE_KUBECTL } from "./delete-and-scale.ts";
import type { GameServer, GameServerSet, Resource } from "./entities.ts";
import type { Event } from "./events.ts";
import { needsLevel, PROBE_LEVEL } from "./format.ts";
import { allocationPolicyKey, autoscalerKey, type EntityKey, fleetKey, nameOf, serverKey, setKey } from "./keys.ts";
import type { Rule } from "./rule.ts";
import type { StateView } from "./state.ts";

export { deleteResource, scaleResource } from "./delete-and-scale.ts";

interface ObjectName {
  kind: Manifest["kind"];
  namespace: string;
  name: string;
}

export interface AppliedObject extends ObjectName {
  action: "created" | "configured" | "unchanged";
  /** What the manifest asked for and did not get, or will not keep. */
  warnings?: string[];
}

export interface ApplyRefusal extends ObjectName {
  path: string;
  /** A whole line for people: file, document, object, path and cause. */
  message: string;
}

/** With any refusal, nothing is applied. */
export interface ApplyResult {
  applied: AppliedObject[];
  refusals: ApplyRefusal[];
}

type ManifestOf<Kind extends Manifest["kind"]> = Extract<Manifest, { kind: Kind }>;

export const KINDS = {
  GameServer: { table: "gs", keyOf: serverKey },
  GameServerSet: { table: "gss", keyOf: setKey },
  GameServerAllocationPolicy: { table: "gsap", keyOf: allocationPolicyKey },
  FleetAutoscaler: { table: "fas", keyOf: autoscalerKey },
  Fleet: { table: "fleet", keyOf: fleetKey },
} as const;

export const TEMPLATE_IS_FIXED =
  "cannot change on an existing GameServerSet; apply it under a new name, or use a Fleet";

const withSdkVersion = ({ labels, annotations }: Metadata, version = AGONES_VERSION): Metadata => ({
  labels,
  annotations: { ...annotations, [SDK_VERSION_ANNOTATION]: version },
});

const isUnchanged = (
  resource: (Resource & { spec: unknown }) | undefined,
  metadata: Metadata,
  spec: unknown,
): boolean =>
  sameValue([resource?.labels, resource?.annotations, resource?.spec], [metadata.labels, metadata.annotations, spec]);

function applyServer(
  entity: EntityKey,
  server: GameServer | undefined,
  manifest: ManifestOf<"GameServer">,
  random: Random,
) {
  const { metadata, spec } = manifest;
  if (server) return reapplyServer(server, metadata, spec);
  const event: Event = {
    type: "GameServerApplied",
    entity,
    uid: random.uuid(),
    metadata: withSdkVersion(metadata),
    spec,
  };
  return { events: [event] };
}

function applySet(
  entity: EntityKey,
  set: GameServerSet | undefined,
  { metadata: { labels, annotations }, spec }: ManifestOf<"GameServerSet">,
  random: Random,
): ApplyOutcome {
  if (set && !sameValue(set.spec.template, spec.template)) {
    return { refused: { path: "spec.template", message: TEMPLATE_IS_FIXED } };
  }
  const fleet = set?.owner && nameOf(set.owner.key);
  const written = { labels: fleet ? { ...labels, [FLEET_LABEL]: fleet } : labels, annotations };
  const metadata = withSdkVersion(written, set?.annotations[SDK_VERSION_ANNOTATION]);
  if (isUnchanged(set, metadata, spec)) return { events: [] };
  const { template: _template, ...defaulted } = set?.serverSpec ?? withDefaults(spec.template.spec);
  const serverSpec = { ...defaulted, scheduling: spec.scheduling ?? "Packed" };
  const identity = { uid: set?.uid ?? random.uuid(), ...(set?.owner && { owner: set.owner }) };
  return {
    events: [{ type: "GameServerSetApplied", entity, ...identity, metadata, spec, serverSpec }],
    warnings: fleet ? [`the fleet ${fleet} owns this set, and will put back its own size and scheduling`] : [],
  };
}

function applyFleet(state: StateView, entity: EntityKey, manifest: ManifestOf<"Fleet">, random: Random): ApplyOutcome {
  const fleet = state.fleet(entity);
  const metadata = withSdkVersion(manifest.metadata, fleet?.annotations[SDK_VERSION_ANNOTATION]);
  const spec = fleet && manifest.keepsReplicas ? { ...manifest.spec, replicas: fleet.spec.replicas } : manifest.spec;
  const sizeWarning = fleet && !manifest.keepsReplicas ? describeSizeOwner(state, fleet) : undefined;
  const warnings = sizeWarning ? [sizeWarning] : [];
  if (isUnchanged(fleet, metadata, spec)) return { events: [], warnings };
  const uid = fleet?.uid ?? random.uuid();
  return { events: [{ type: "FleetApplied", entity, uid, metadata, spec }], warnings };
}

function applyAutoscaler(
  state: StateView,
  entity: EntityKey,
  { namespace, metadata, spec }: ManifestOf<"FleetAutoscaler">,
  random: Random,
): ApplyOutcome {
  const refusal = whyNoZeroBuffer(state, spec);
  if (refusal) return { refused: { path: "spec.policy", message: refusal } };
  const autoscaler = state.get("fas", entity);
  const active = activeAutoscaler(state, fleetKey(namespace, spec.fleetName));
  const isOverruled = active && active !== autoscaler && active.createdMs <= (autoscaler?.createdMs ?? Infinity);
  const warnings = isOverruled ? [`FleetAutoscaler ${active.name} is older, and rules fleet ${spec.fleetName}`] : [];
  const ignoredTarget = whyNoTarget(state, metadata);
  if (ignoredTarget) warnings.push(ignoredTarget);
  if (isUnchanged(autoscaler, metadata, spec)) return { events: [], warnings };
  const uid = autoscaler?.uid ?? random.uuid();
  return { events: [{ type: "AutoscalerApplied", entity, uid, metadata, spec }], warnings };
}

function applyAllocationPolicy(
  state: StateView,
  entity: EntityKey,
  { metadata, spec }: ManifestOf<"GameServerAllocationPolicy">,
  random: Random,
): ApplyOutcome {
  const policy = state.get("gsap", entity);
  if (isUnchanged(policy, metadata, spec)) return { events: [] };
  const uid = policy?.uid ?? random.uuid();
  return { events: [{ type: "AllocationPolicyApplied", entity, uid, metadata, spec }] };
}

export function applyOne(state: StateView, key: EntityKey, manifest: Manifest, random: Random): ApplyOutcome {
  if (state.get(KINDS[manifest.kind].table, key)?.deletionMs !== undefined) {
    return { events: [], warnings: ["it is being deleted, and was not changed; apply again once it is gone"] };
  }
  switch (manifest.kind) {
    case "GameServer":
      return applyServer(key, state.server(key), manifest, random);
    case "GameServerSet":
      return applySet(key, state.set(key), manifest, random);
    case "GameServerAllocationPolicy":
      return applyAllocationPolicy(state, key, manifest, random);
    case "FleetAutoscaler":
      return applyAutoscaler(state, key, manifest, random);
    case "Fleet":
      return applyFleet(state, key, manifest, random);
  }
}

/** Where a Kubernetes object stands for a resource, a change must be made there. A GameServer is synced both ways. */
export function applyUnlessKubernetesOwns(
  state: StateView,
  key: EntityKey,
  manifest: Manifest,
  random: Random,
): ApplyOutcome {
  const outcome = applyOne(state, key, manifest, random);
  const isChange = "events" in outcome && outcome.events.length > 0;
  const isLinked = state.get(KINDS[manifest.kind].table, key)?.object !== undefined;
  if (isChange && isLinked && manifest.kind !== "GameServer") {
    return { refused: { path: "spec", message: USE_KUBECTL } };
  }
  return outcome;
}

/** As with kubectl, the last copy of an object counts. */
function applyEarlierCopy({ source: _source, ...earlier }: Manifest, { source, ...last }: Manifest): ApplyOutcome {
  if (sameValue(earlier, last)) return { events: [] };
  const where = source ? ` in document ${source.document}` : "";
  return { events: [], warnings: [`it is given again${where}, which wins`] };
}

function lastCopies(manifests: Manifest[]): Map<EntityKey, Manifest> {
  const copies = new Map<EntityKey, Manifest>();
  for (const manifest of manifests) {
    if (manifest.name) copies.set(KINDS[manifest.kind].keyOf(manifest.namespace, manifest.name), manifest);
  }
  return copies;
}

function generatedName(manifest: Manifest, random: Random, isTaken: (key: EntityKey) => boolean): string {
  for (;;) {
    const name = random.name(manifest.generateName ?? "");
    if (!isTaken(KINDS[manifest.kind].keyOf(manifest.namespace, name))) return name;
  }
}

export function refusalOf(
  object: ObjectName,
  { source }: Manifest,
  cause: { path: string; message: string },
): ApplyRefusal {
  const where = source ? `${describeSource(source)}: ` : "";
  const message = `${where}${object.kind} ${object.name}: ${cause.path}: ${cause.message}`;
  return { ...object, path: cause.path, message };
}

function ignoredProbeWarnings(state: StateView, manifest: Manifest): string[] {
  const { metadata } =
    manifest.kind === "Fleet" || manifest.kind === "GameServerSet" ? manifest.spec.template : manifest;
  const isIgnored = state.level < PROBE_LEVEL && Object.hasOwn(metadata.annotations, PROBE_ANNOTATION);
  return isIgnored ? [needsLevel("a probe", PROBE_LEVEL)] : [];
}

/** All the manifests go in one commit, so that a file is applied whole or not at all. */
export const applyManifests: Rule<Manifest[], ApplyResult> = {
  name: "apply",
  version: 3,
  decide(state, manifests, { random }) {
    const winningCopies = lastCopies(manifests);
    const events: Event[] = [];
    const applied: AppliedObject[] = [];
    const refusals: ApplyRefusal[] = [];
    for (const manifest of manifests) {
      const { kind, namespace } = manifest;
      const exists = (key: EntityKey) => state.get(KINDS[kind].table, key) !== undefined;
      const name = manifest.name ?? generatedName(manifest, random, (key) => exists(key) || winningCopies.has(key));
      const key = KINDS[kind].keyOf(namespace, name);
      const last = winningCopies.get(key) ?? manifest;
      winningCopies.set(key, last);
      const outcome =
        last === manifest ? applyUnlessKubernetesOwns(state, key, manifest, random) : applyEarlierCopy(manifest, last);
      if ("refused" in outcome) {
        refusals.push(refusalOf({ kind, namespace, name }, manifest, outcome.refused));
        continue;
      }
      const warnings = [...(outcome.warnings ?? []), ...ignoredProbeWarnings(state, manifest)];
      const change = exists(key) ? "configured" : "created";
      const action = outcome.events.length > 0 ? change : "unchanged";
      applied.push({ kind, namespace, name, action, ...(warnings.length > 0 && { warnings }) });
      events.push(...outcome.events);
    }
    if (refusals.length > 0) return { events: [], result: { applied: [], refusals } };
    return { events, result: { applied, refusals } };
  },
};
