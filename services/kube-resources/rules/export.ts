// The desired Kubernetes object for each resource in the log, and the next write that brings an object closer to it.

import type { KubeObject } from "../../../shared/agones/kube-objects.ts";
import { MAX_ANNOTATION_BYTES } from "../../../shared/agones/metadata.ts";
import { BASELINE_ANNOTATION, FINALIZER } from "../../../shared/agones/names.ts";
import type { StringMap } from "../../../shared/agones/specs.ts";
import { filterKeys, isObjectOnly, syncedFieldsOf } from "../../../shared/agones/synced-fields.ts";
import { sizeLeftByAutoscaler } from "../../../shared/domain/autoscalers.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import { isAutoReady, isLive } from "../../../shared/domain/game-server.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { gameServerView, NO_PLAYERS, type NodeView, type View, viewOf } from "../../../shared/domain/views.ts";
import { compareText, mapValues, sameValue } from "../../../shared/support/records.ts";
import { type Baseline, baselineOf, baselineStampOf, fingerprintOf } from "./baseline.ts";
import { isServer, ownerOf, resourceAt, type SyncedResource, syncedKind } from "./kinds.ts";

const LEGACY_FINALIZER = "agones.dev";
/** Beyond this, lists are left out of the baseline, so that it leaves room for users' annotations. */
const MAX_BASELINE_BYTES = 96 * 1024;

type LogState = StateView & { logId: string };

/** Normalizes a value for comparison with what the API server returns: no empty fields, and numbers of one type. */
function asStored(value: unknown): unknown {
  if (typeof value === "bigint" || typeof value === "number") return String(value);
  if (Array.isArray(value)) return value.length > 0 ? value.map(asStored) : undefined;
  if (typeof value !== "object" || value === null) return value ?? undefined;
  const fields = mapValues(value as Record<string, unknown>, asStored);
  return Object.values(fields).some((field) => field !== undefined) ? fields : undefined;
}

const areStoredAlike = (a: unknown, b: unknown): boolean => sameValue(asStored(a), asStored(b));

const bytesOf = ([key, value]: [string, string]): number => Buffer.byteLength(key) + Buffer.byteLength(value);

/** Leaves out the largest if need be. The log may hold a full 256 KiB, and our own count against the same limit. */
function annotationsThatFit(annotations: StringMap, reservedBytes: number): StringMap {
  let room = MAX_ANNOTATION_BYTES - reservedBytes;
  const smallestFirst = Object.entries(annotations).sort((a, b) => bytesOf(a) - bytesOf(b) || compareText(a[0], b[0]));
  const kept: [string, string][] = [];
  for (const entry of smallestFirst) {
    room -= bytesOf(entry);
    if (room < 0) break;
    kept.push(entry);
  }
  return Object.fromEntries(kept);
}

const baselineFor = (log: LogState, { uid }: SyncedResource): Baseline => ({
  log: log.logId,
  uid,
  position: log.position,
});

function serverContent(log: LogState, server: GameServer, objectOnly: StringMap) {
  const { labels, allocations } = server;
  const { spec, status } = gameServerView(server);
  const baselineWith = (annotations: StringMap): Baseline => {
    const fingerprint = fingerprintOf(syncedFieldsOf({ metadata: { labels, annotations }, status }), allocations);
    const fits = JSON.stringify(fingerprint).length <= MAX_BASELINE_BYTES;
    return { ...baselineFor(log, server), fingerprint: fits ? fingerprint : { ...fingerprint, lists: {} } };
  };
  const logged = filterKeys(server.annotations, (key) => !isObjectOnly(key));
  const fullBaseline = baselineWith(logged);
  const reserved = Object.entries({ ...objectOnly, [BASELINE_ANNOTATION]: JSON.stringify(fullBaseline) });
  const reservedBytes = reserved.reduce((sum, entry) => sum + bytesOf(entry), 0);
  const annotations = annotationsThatFit(logged, reservedBytes);
  const doAllFit = Object.keys(annotations).length === Object.keys(logged).length;
  const baseline = doAllFit ? fullBaseline : baselineWith(annotations);
  return {
    spec,
    status,
    baseline,
    annotations: { ...objectOnly, ...annotations, [BASELINE_ANNOTATION]: JSON.stringify(baseline) },
  };
}

const viewFor = (state: StateView, { key }: SyncedResource) =>
  viewOf(state, syncedKind(key), key) as Exclude<View, NodeView>;

/** The object for a resource that the log made. It is undefined while its owner has no object to refer to. */
export function newObject(log: LogState, resource: SyncedResource): object | undefined {
  const view = viewFor(log, resource);
  const { name, namespace, labels } = resource;
  const reference = "ownerReferences" in view.metadata ? view.metadata.ownerReferences?.[0] : undefined;
  const owner = ownerOf(resource);
  const ownerResource = owner && resourceAt(log, owner.key);
  if (owner && (ownerResource?.uid !== owner.uid || !ownerResource.object || ownerResource.deletionMs !== undefined))
    return undefined;
  const identity = {
    name,
    namespace,
    labels,
    ownerReferences: reference && [{ ...reference, uid: ownerResource?.object?.uid }],
  };
  if (!isServer(resource)) {
    const annotations = { ...resource.annotations, [BASELINE_ANNOTATION]: JSON.stringify(baselineFor(log, resource)) };
    return { ...view, metadata: { ...identity, annotations } };
  }
  return {
    ...view,
    metadata: { ...identity, annotations: serverContent(log, resource, {}).annotations, finalizers: [FINALIZER] },
  };
}

export const withoutOurFinalizers = (finalizers: string[] = []): string[] =>
  finalizers.filter((name) => name !== FINALIZER && name !== LEGACY_FINALIZER);

export interface ObjectUpdate {
  /** It keeps the observed resourceVersion, so that the PUT fails if anyone has written since. */
  object: KubeObject;
  subresource?: "status";
}

function serverUpdate(log: LogState, server: GameServer, object: KubeObject): ObjectUpdate | undefined {
  const { metadata } = object;
  const objectOnly = filterKeys(metadata.annotations, isObjectOnly);
  const { spec, status, baseline, annotations } = serverContent(log, server, objectOnly);
  const others = withoutOurFinalizers(metadata.finalizers);
  const mayBeDeleted = server.deletionMs !== undefined && (!server.pod || server.pod.gone);
  // Kubernetes takes no new finalizer on an object that is being deleted.
  const keepsFinalizer = !mayBeDeleted && (!metadata.deletionTimestamp || metadata.finalizers?.includes(FINALIZER));
  const finalizers = keepsFinalizer ? [...others, FINALIZER] : others;
  const written = baselineOf(object);
  const { edit } = server.object ?? {};
  // The log remembers the last edit. Writing a new baseline for it would add nothing, and would only make its author's
  // next write conflict.
  const fingerprint = edit?.stamp === baselineStampOf(object) ? edit.fingerprint : written?.fingerprint;
  // Release 0.1.0 writes null, and two releases must not keep undoing each other's writes.
  const observedStatus = { ...object.status, players: object.status?.players ?? NO_PLAYERS };
  const isCurrent =
    sameValue({ ...written, fingerprint, position: 0 }, { ...baseline, position: 0 }) &&
    sameValue(syncedFieldsOf(object), syncedFieldsOf({ metadata: { labels: server.labels, annotations }, status })) &&
    areStoredAlike(
      [observedStatus, object.spec?.ports, metadata.finalizers?.toSorted()],
      [status, spec.ports, finalizers.toSorted()],
    );
  if (isCurrent) return undefined;
  const newMetadata = { ...metadata, labels: server.labels, annotations, finalizers };
  return { object: { ...object, metadata: newMetadata, spec: { ...object.spec, ports: spec.ports }, status } };
}

function otherUpdate(log: LogState, resource: SyncedResource, object: KubeObject): ObjectUpdate | undefined {
  const view = viewFor(log, resource);
  const { status } = view;
  const owner = ownerOf(resource);
  if (view.kind === "GameServerSet" && owner && resourceAt(log, owner.key)?.uid === owner.uid) {
    const { replicas, scheduling, priorities } = view.spec;
    const next = { ...object.spec, replicas, scheduling, priorities };
    if (!areStoredAlike(object.spec, next)) return { object: { ...object, spec: next } };
  }
  const replicas = "desiredReplicas" in resource ? sizeLeftByAutoscaler(log, resource) : undefined;
  if (replicas !== undefined && resource.deletionMs === undefined && object.spec?.replicas !== replicas) {
    return { object: { ...object, spec: { ...object.spec, replicas } } };
  }
  if (areStoredAlike(object.status, status)) return undefined;
  return { object: { ...object, status: { ...status } }, subresource: "status" };
}

/** An adopted server is given its address once its pod is logged. Until then, its object must keep the one it shows. */
export const awaitsAddress = (resource: SyncedResource, object: KubeObject): boolean =>
  isServer(resource) && isLive(resource) && !resource.placement && Boolean(object.status?.address);

const PASSING_STATES: readonly unknown[] = ["PortAllocation", "Creating", "Starting"];
export const PASSING_STATE_MS = 1_000;

/**
 * A new server goes through its first states in moments, and each would cost a write. So such a state is written only
 * once it has lasted. Returns that time, if it is still to come.
 */
export function writeDueMs(resource: SyncedResource, object: KubeObject, now: number): number | undefined {
  if (!isServer(resource) || resource.deletionMs !== undefined) return undefined;
  const { state, stateSinceMs } = resource;
  const isPassing = PASSING_STATES.includes(state) || (state === "Scheduled" && isAutoReady(resource, false));
  // The distance counts either way, so that a stamp from a wrong clock cannot put the write off for long.
  const isRecent = Math.abs(now - stateSinceMs) < PASSING_STATE_MS;
  const isDue = !isPassing || !isRecent || !PASSING_STATES.includes(object.status?.state);
  return isDue ? undefined : stateSinceMs + PASSING_STATE_MS;
}

/** The next write that brings an object in step. Every edit on the object must have been imported first. */
export const nextUpdate = (log: LogState, resource: SyncedResource, object: KubeObject): ObjectUpdate | undefined =>
  isServer(resource) ? serverUpdate(log, resource, object) : otherUpdate(log, resource, object);
