// Entities as kubectl prints them. An int64 is a bigint here, so these go out through `stringifyJson`.

import { policyView } from "../agones/autoscaler-schema.ts";
import { kubeTimestamp } from "../agones/kube-objects.ts";
import { API_VERSION, AUTOSCALER_API_VERSION, POLICY_API_VERSION } from "../agones/manifest-schemas.ts";
import { FINALIZER, SAFE_TO_EVICT_ANNOTATION } from "../agones/names.ts";
import type { Counter, GameServerTemplate, List, Metadata, TemplateSpec } from "../agones/specs.ts";
import { compareText, getOwn, mapValues } from "../support/records.ts";
import { NOT_EVALUATED } from "./autoscalers.ts";
import type {
  AllocationPolicy,
  Autoscaler,
  Fleet,
  GameServer,
  GameServerSet,
  Node,
  Owner,
  Resource,
} from "./entities.ts";
import { fleetConditions } from "./fleet-conditions.ts";
import { fleetStatus, setStatus } from "./fleet-status.ts";
import { statusAddresses, statusPorts } from "./game-server.ts";
import { type EntityKey, nameOf, namespaceOf } from "./keys.ts";
import type { StateView } from "./state.ts";
import type { ViewKind } from "./view-kinds.ts";

const labelsView = ({ labels, annotations }: Metadata) => ({
  ...(Object.keys(labels).length > 0 && { labels }),
  ...(Object.keys(annotations).length > 0 && { annotations }),
});

const generationOf = (resource: Resource): number => resource.object?.generation ?? resource.generation;

const metadataView = (resource: Resource) => ({
  name: resource.name,
  namespace: resource.namespace,
  uid: resource.uid,
  resourceVersion: String(resource.position),
  generation: generationOf(resource),
  creationTimestamp: kubeTimestamp(resource.createdMs),
  ...(resource.deletionMs !== undefined && { deletionTimestamp: kubeTimestamp(resource.deletionMs) }),
  ...labelsView(resource),
});

function ownerView(owner: Owner | undefined, kind: string) {
  if (!owner) return {};
  const name = nameOf(owner.key);
  const reference = { apiVersion: API_VERSION, kind, name, uid: owner.uid, controller: true, blockOwnerDeletion: true };
  return { generateName: `${name}-`, ownerReferences: [reference] };
}

const countsView = ({ counters, lists }: { counters?: Record<string, Counter>; lists?: Record<string, List> }) => ({
  counters:
    counters && mapValues(counters, ({ count, capacity }) => ({ count: BigInt(count), capacity: BigInt(capacity) })),
  lists: lists && mapValues(lists, ({ capacity, values }) => ({ capacity: BigInt(capacity), values })),
});

const specView = (spec: TemplateSpec) => ({
  ...spec,
  ...countsView(spec),
  players: spec.players && { initialCapacity: BigInt(spec.players.initialCapacity) },
  immutableReplicas: 1,
});

export const templateView = ({ metadata, spec }: GameServerTemplate) => ({
  metadata: labelsView(metadata),
  spec: specView(spec),
});

/** What Agones shows for a server without `spec.players`, when player tracking is on. */
export const NO_PLAYERS = { count: 0, capacity: 0n, ids: null };

function serverStatusView(server: GameServer) {
  const { placement, players, reservedUntilMs, spec } = server;
  const ports = statusPorts(server).map(({ name, port }) => ({ name: name || undefined, port }));
  const alwaysSafe = getOwn(spec.template.metadata?.annotations, SAFE_TO_EVICT_ANNOTATION) === "true";
  return {
    state: server.state,
    reason: server.ending?.reason,
    message: server.ending?.message,
    address: placement?.advertised.address ?? "",
    addresses: placement ? statusAddresses(server) : null,
    ports: placement ? ports : null,
    nodeName: placement?.nodeName ?? "",
    reservedUntil: reservedUntilMs === undefined ? null : kubeTimestamp(reservedUntilMs),
    players: players ? { count: players.ids.length, capacity: BigInt(players.capacity), ids: players.ids } : NO_PLAYERS,
    ...countsView(server),
    eviction: alwaysSafe ? { safe: "Always" } : spec.eviction,
    immutableReplicas: 1,
  };
}

export const gameServerView = (server: GameServer) => ({
  apiVersion: API_VERSION,
  kind: "GameServer" as const,
  metadata: {
    ...metadataView(server),
    ...ownerView(server.owner, "GameServerSet"),
    finalizers: [FINALIZER],
  },
  spec: specView({ ...server.spec, ports: server.ports ?? server.spec.ports }),
  status: serverStatusView(server),
});

export const setView = (state: StateView, set: GameServerSet) => ({
  apiVersion: API_VERSION,
  kind: "GameServerSet" as const,
  metadata: { ...metadataView(set), ...ownerView(set.owner, "Fleet") },
  spec: { ...set.spec, template: templateView(set.spec.template) },
  status: setStatus(state, set),
});

export const fleetView = (state: StateView, fleet: Fleet) => ({
  apiVersion: API_VERSION,
  kind: "Fleet" as const,
  metadata: metadataView(fleet),
  spec: { ...fleet.spec, template: templateView(fleet.spec.template) },
  status: {
    ...fleetStatus(state, fleet),
    desiredReplicas: fleet.desiredReplicas,
    observedGeneration: generationOf(fleet),
    // `kubectl wait` ignores a condition whose own generation is behind the object's.
    conditions: fleetConditions(state, fleet).map((condition) => ({
      ...condition,
      observedGeneration: generationOf(fleet),
    })),
  },
});

export function autoscalerView(autoscaler: Autoscaler) {
  const { spec } = autoscaler;
  const { lastScaleMs, delayed, correction: _correction, ...status } = autoscaler.status ?? NOT_EVALUATED;
  return {
    apiVersion: AUTOSCALER_API_VERSION,
    kind: "FleetAutoscaler" as const,
    metadata: metadataView(autoscaler),
    spec: { ...spec, policy: policyView(spec.policy) },
    status: {
      ...status,
      lastScaleTime: lastScaleMs === undefined ? null : kubeTimestamp(lastScaleMs),
      delayedReplicas: delayed?.to,
    },
  };
}

export const allocationPolicyView = (policy: AllocationPolicy) => ({
  apiVersion: POLICY_API_VERSION,
  kind: "GameServerAllocationPolicy" as const,
  metadata: metadataView(policy),
  spec: { ...policy.spec, weight: BigInt(policy.spec.weight) },
  status: undefined,
});

export const nodeView = (node: Node) => ({
  apiVersion: "v1",
  kind: "Node" as const,
  metadata: {
    name: node.name,
    uid: node.uid,
    resourceVersion: String(node.position),
    creationTimestamp: kubeTimestamp(node.createdMs),
  },
  spec: node.unschedulable ? { unschedulable: true } : {},
  status: { addresses: node.addresses, conditions: [{ type: "Ready", status: node.ready ? "True" : "False" }] },
});

export type GameServerView = ReturnType<typeof gameServerView>;
export type SetView = ReturnType<typeof setView>;
export type FleetView = ReturnType<typeof fleetView>;
export type NodeView = ReturnType<typeof nodeView>;
export type View =
  GameServerView | SetView | FleetView | NodeView | ReturnType<typeof allocationPolicyView | typeof autoscalerView>;

export function viewOf(state: StateView, kind: ViewKind, key: EntityKey): View | undefined {
  const show = <Value>(entity: Value | undefined, view: (entity: Value) => View) => entity && view(entity);
  switch (kind) {
    case "gs":
      return show(state.server(key), gameServerView);
    case "gss":
      return show(state.set(key), (set) => setView(state, set));
    case "fleet":
      return show(state.fleet(key), (fleet) => fleetView(state, fleet));
    case "fas":
      return show(state.get("fas", key), autoscalerView);
    case "gsap":
      return show(state.get("gsap", key), allocationPolicyView);
    case "node":
      return show(state.get("node", key), nodeView);
  }
}

export interface ListFilter {
  /** Every namespace if absent. */
  namespace?: string;
  labels?(labels: Metadata["labels"]): boolean;
}

/** Sorted by namespace, then name. */
export function listViews(state: StateView, kind: ViewKind, { namespace, labels }: ListFilter = {}): View[] {
  return [...state.all(kind)]
    .filter((entity) => namespace === undefined || !("namespace" in entity) || entity.namespace === namespace)
    .filter((entity) => labels?.("labels" in entity ? entity.labels : {}) ?? true)
    .sort((a, b) => compareText(namespaceOf(a.key), namespaceOf(b.key)) || compareText(a.name, b.name))
    .flatMap(({ key }) => viewOf(state, kind, key) ?? []);
}
