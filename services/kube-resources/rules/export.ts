// From the log to Kubernetes's objects.

import type { KubeObject } from "../../../shared/agones/kube-objects.ts";
import { MAX_ANNOTATION_BYTES } from "../../../shared/agones/metadata.ts";
import { BASELINE_ANNOTATION, FINALIZER } from "../../../shared/agones/names.ts";
import type { StringMap } from "../../../shared/agones/specs.ts";
import { filterKeys, isObjectOnly, syncedFieldsOf } from "../../../shared/agones/synced-fields.ts";
import { sizeLeftByAutoscaler } from "../../../shared/domain/autoscalers.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { gameServerView, NO_PLAYERS, type NodeView, type View, viewOf } from "../../../shared/domain/views.ts";
import { compareText, mapValues, sameValue } from "../../../shared/support/records.ts";
import { type Baseline, baselineOf, stampOf } from "./baseline.ts";
import { fingerprintOf } from "./fingerprint.ts";
import { isServer, ownerOf, resourceAt, type Synced, syncedKind } from "./kinds.ts";

const LEGACY_FINALIZER = "agones.dev";
/** Beyond this, lists are left out of the baseline, so that it leaves room for users' annotations. */
const MAX_BASELINE_BYTES = 96 * 1024;

type Log = StateView & { logId: string };

/** As the API server would give it back: no empty fields, and integers of one type. */
function stored(value: unknown): unknown {
  if (typeof value === "bigint" || typeof value === "number") return String(value);
  if (Array.isArray(value)) return value.length > 0 ? value.map(stored) : undefined;
  if (typeof value !== "object" || value === null) return value ?? undefined;
  const fields = mapValues(value as Record<string, unknown>, stored);
  return Object.values(fields).some((field) => field !== undefined) ? fields : undefined;
}

const storesAlike = (a: unknown, b: unknown): boolean => sameValue(stored(a), stored(b));

const bytesOf = ([key, value]: [string, string]): number => Buffer.byteLength(key) + Buffer.byteLength(value);

/** The log may hold a full 256 KiB, and Kubernetes counts our own against the same limit. The largest stay behind. */
function fitting(annotations: StringMap, reservedBytes: number): StringMap {
  let room = MAX_ANNOTATION_BYTES - reservedBytes;
  const smallestFirst = Object.entries(annotations).sort((a, b) => bytesOf(a) - bytesOf(b) || compareText(a[0], b[0]));
  return Object.fromEntries(
    smallestFirst.filter((entry) => {
      room -= bytesOf(entry);
      return room >= 0;
    }),
  );
}

const baselineFor = (log: Log, { uid }: Synced): Baseline => ({ log: log.logId, uid, position: log.position });

function serverContent(log: Log, server: GameServer, objectOnly: StringMap) {
  const { labels, allocations } = server;
  const { spec, status } = gameServerView(server);
  const baselineWith = (annotations: StringMap): Baseline => {
    const fingerprint = fingerprintOf(syncedFieldsOf({ metadata: { labels, annotations }, status }), allocations);
    const fits = JSON.stringify(fingerprint).length <= MAX_BASELINE_BYTES;
    return { ...baselineFor(log, server), fingerprint: fits ? fingerprint : { ...fingerprint, lists: {} } };
  };
  const own = filterKeys(server.annotations, (key) => !isObjectOnly(key));
  const whole = baselineWith(own);
  const reserved = Object.entries({ ...objectOnly, [BASELINE_ANNOTATION]: JSON.stringify(whole) });
  const annotations = fitting(
    own,
    reserved.reduce((sum, entry) => sum + bytesOf(entry), 0),
  );
  const baseline = Object.keys(annotations).length === Object.keys(own).length ? whole : baselineWith(annotations);
  return {
    spec,
    status,
    baseline,
    annotations: { ...objectOnly, ...annotations, [BASELINE_ANNOTATION]: JSON.stringify(baseline) },
  };
}

const viewFor = (state: StateView, { key }: Synced) => viewOf(state, syncedKind(key), key) as Exclude<View, NodeView>;

/** The object for a resource that the log made. Nothing while its owner has no object for it to refer to. */
export function newObject(log: Log, resource: Synced): object | undefined {
  const view = viewFor(log, resource);
  const { name, namespace, labels } = resource;
  const [reference] = ("ownerReferences" in view.metadata && view.metadata.ownerReferences) || [];
  const owner = ownerOf(resource);
  const holder = owner && resourceAt(log, owner.key);
  if (owner && (holder?.uid !== owner.uid || !holder.object || holder.deletionMs !== undefined)) return undefined;
  const identity = {
    name,
    namespace,
    labels,
    ownerReferences: reference && [{ ...reference, uid: holder?.object?.uid }],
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

export interface Update {
  /** To be put with the resourceVersion that it holds, so that it fails if anyone has written since. */
  object: KubeObject;
  subresource?: "status";
}

function serverUpdate(log: Log, server: GameServer, object: KubeObject): Update | undefined {
  const { metadata } = object;
  const { spec, status, baseline, annotations } = serverContent(
    log,
    server,
    filterKeys(metadata.annotations, isObjectOnly),
  );
  const others = withoutOurFinalizers(metadata.finalizers);
  const mayGo = server.deletionMs !== undefined && (!server.pod || server.pod.gone);
  // Kubernetes takes no new finalizer on an object that is being deleted.
  const holds = !mayGo && (!metadata.deletionTimestamp || metadata.finalizers?.includes(FINALIZER));
  const finalizers = holds ? [...others, FINALIZER] : others;
  const written = baselineOf(object);
  const { edit } = server.object ?? {};
  // The log remembers the last edit, so a new baseline would tell nothing, and only fail its author's next write.
  const fingerprint = edit?.stamp === stampOf(object) ? edit.fingerprint : written?.fingerprint;
  // Release 0.1.0 writes null, and two releases must not keep undoing each other's writes.
  const shownStatus = { ...object.status, players: object.status?.players ?? NO_PLAYERS };
  const isCurrent =
    sameValue({ ...written, fingerprint, position: 0 }, { ...baseline, position: 0 }) &&
    sameValue(syncedFieldsOf(object), syncedFieldsOf({ metadata: { labels: server.labels, annotations }, status })) &&
    storesAlike(
      [shownStatus, object.spec?.ports, metadata.finalizers?.toSorted()],
      [status, spec.ports, finalizers.toSorted()],
    );
  if (isCurrent) return undefined;
  const newMetadata = { ...metadata, labels: server.labels, annotations, finalizers };
  return { object: { ...object, metadata: newMetadata, spec: { ...object.spec, ports: spec.ports }, status } };
}

function otherUpdate(log: Log, resource: Synced, object: KubeObject): Update | undefined {
  const view = viewFor(log, resource);
  const { status } = view;
  const owner = ownerOf(resource);
  if (view.kind === "GameServerSet" && owner && resourceAt(log, owner.key)?.uid === owner.uid) {
    const { replicas, scheduling, priorities } = view.spec;
    const next = { ...object.spec, replicas, scheduling, priorities };
    if (!storesAlike(object.spec, next)) return { object: { ...object, spec: next } };
  }
  const replicas = "desiredReplicas" in resource ? sizeLeftByAutoscaler(log, resource) : undefined;
  if (replicas !== undefined && resource.deletionMs === undefined && object.spec?.replicas !== replicas) {
    return { object: { ...object, spec: { ...object.spec, replicas } } };
  }
  return storesAlike(object.status, status)
    ? undefined
    : { object: { ...object, status: { ...status } }, subresource: "status" };
}

/** The next write that brings an object in step. Every edit on the object must have been imported first. */
export const nextUpdate = (log: Log, resource: Synced, object: KubeObject): Update | undefined =>
  isServer(resource) ? serverUpdate(log, resource, object) : otherUpdate(log, resource, object);
