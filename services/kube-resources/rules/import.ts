// The rules that bring Kubernetes objects, and users' edits to them, into the log.

import { withoutAssignedValues } from "../../../shared/agones/assigned-values.ts";
import { checkManifest } from "../../../shared/agones/check-manifest.ts";
import { isNewer, type KubeObject } from "../../../shared/agones/kube-objects.ts";
import { describeCause } from "../../../shared/agones/metadata.ts";
import { reservedUntilOfObject, syncedFieldsOf } from "../../../shared/agones/synced-fields.ts";
import { applyOne } from "../../../shared/domain/apply.ts";
import type { Fingerprint, GameServer } from "../../../shared/domain/entities.ts";
import type { Event, EventOf } from "../../../shared/domain/events.ts";
import { newResource } from "../../../shared/domain/evolve/resource.ts";
import { newServer } from "../../../shared/domain/evolve/server.ts";
import type { EntityKey } from "../../../shared/domain/keys.ts";
import { type Decision, emit, nothing, type Rule } from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import type { Random } from "../../../shared/support/random.ts";
import { sameValue } from "../../../shared/support/records.ts";
import { baselineOf, baselineStampOf, fingerprintOf } from "./baseline.ts";
import { type Edit, editsOf, isAllocation, isEvent, withinSize } from "./edits.ts";
import { isServer, KINDS, ownerOf, resourceAt, type SyncedResource, syncedKind } from "./kinds.ts";
import { sidecarEdits } from "./takeover/agones-sidecar.ts";
import { respellActiveSet } from "./takeover/encoded-template.ts";

export interface ObservedObject {
  key: EntityKey;
  object: KubeObject;
}

export const objectObserved = ({ key, object: { metadata } }: ObservedObject): EventOf<"ObjectObserved"> => ({
  type: "ObjectObserved",
  entity: key,
  uid: metadata.uid,
  version: metadata.resourceVersion,
  generation: metadata.generation ?? 1,
});

/** The observation, which lists the edits that were not taken, followed by the events of those that were. */
function observationAndEvents(observation: EventOf<"ObjectObserved">, edits: Edit[]): Event[] {
  const ignored = edits.filter((edit) => typeof edit === "string");
  return [{ ...observation, ...(ignored.length > 0 && { ignored }) }, ...edits.filter(isEvent)];
}

export function deletionEvents({ key, deletionMs }: Pick<SyncedResource, "key" | "deletionMs">): Event[] {
  if (deletionMs !== undefined) return [];
  const type = `${KINDS[syncedKind(key)].eventPrefix}DeletionRequested` as const;
  return [{ type, entity: key, reason: "Deleted", message: "its Kubernetes object was deleted" }];
}

/** Applies the object's spec and metadata as a manifest. */
function applyAsManifest(state: StateView, { key, object }: ObservedObject, random: Random): Edit[] {
  const { manifest, causes } = checkManifest(withoutAssignedValues(object), undefined, Infinity);
  if (!manifest) return causes.map(describeCause);
  // A Fleet object without `replicas` asks for none, whatever it had before.
  const desired = manifest.kind === "Fleet" ? { ...manifest, keepsReplicas: undefined } : manifest;
  const outcome = applyOne(state, key, desired, random);
  return "refused" in outcome ? [`${outcome.refused.path}: ${outcome.refused.message}`] : outcome.events;
}

type CreationEvent = Extract<Event, { type: `${string}Applied` }>;

/** The event that makes a new resource from an object, under the object's UID, or else why the object is invalid. */
export function creationOf(state: StateView, observed: ObservedObject, random: Random): CreationEvent | string {
  const edits = applyAsManifest(state, observed, random);
  const [first] = edits;
  if (typeof first !== "object" || !("metadata" in first)) return edits.join("; ");
  return { ...first, uid: observed.object.metadata.uid };
}

/** What the author of the object's latest edit saw. */
function baseOfEdit(server: GameServer, object: KubeObject): Fingerprint {
  const imported = server.object?.edit;
  if (imported?.stamp === baselineStampOf(object)) return imported.fingerprint;
  const baseline = baselineOf(object);
  if (baseline?.uid === server.uid && baseline.fingerprint) return baseline.fingerprint;
  // The object was replaced by a manifest, which can set labels and annotations and says nothing of the rest.
  return { ...fingerprintOf(syncedFieldsOf(object), -1), labels: {}, annotations: {} };
}

function serverEdits(server: GameServer, observed: ObservedObject, now: number): Event[] {
  const { object } = observed;
  const base = baseOfEdit(server, object);
  const fields = syncedFieldsOf(object);
  const fingerprint = fingerprintOf(fields, base.allocations);
  const isUnedited = sameValue(base, fingerprint);
  if (isUnedited && !server.agonesSidecar) return [];
  const { edits, sidecarTimerMs } = server.agonesSidecar
    ? sidecarEdits(server, base, object, now)
    : { edits: editsOf(server, base, fields, reservedUntilOfObject(object)) };
  if (isUnedited && edits.length === 0 && sidecarTimerMs === server.object?.sidecarTimerMs) return [];
  if (edits.some(isAllocation)) fingerprint.allocations += 1;
  const edit = { stamp: baselineStampOf(object), fingerprint };
  const observation = { ...objectObserved(observed), edit, ...(sidecarTimerMs && { sidecarTimerMs }) };
  return observationAndEvents(observation, withinSize(server, edits));
}

function specEdits(state: StateView, resource: SyncedResource, observed: ObservedObject, random: Random): Event[] {
  const observation = objectObserved(observed);
  // Only its fleet changes a fleet's set, and a resource that is being deleted takes no more edits.
  const owner = ownerOf(resource);
  if ((owner && resourceAt(state, owner.key)?.uid === owner.uid) || resource.deletionMs !== undefined) return [];
  const edits = applyAsManifest(state, observed, random);
  const hasChanged = observation.generation !== resource.object?.generation || edits.some(isEvent);
  return hasChanged ? observationAndEvents(observation, edits) : [];
}

/** Links a resource to its own object, or imports what has been changed on that object since. */
export const importObject: Rule<ObservedObject> = {
  name: "import-object",
  version: 2,
  decide(state, observed, { random, now }) {
    const { metadata } = observed.object;
    const resource = resourceAt(state, observed.key);
    if (!resource) return nothing;
    const link = resource.object;
    const isOwn = link ? link.uid === metadata.uid && !link.gone : baselineOf(observed.object)?.uid === resource.uid;
    if (!isOwn) return nothing;
    let events: Event[] = [];
    if (!link || isNewer(metadata.resourceVersion, link.version)) {
      events = isServer(resource) ? serverEdits(resource, observed, now) : specEdits(state, resource, observed, random);
    }
    if (!link && events.length === 0) events = [objectObserved(observed)];
    return emit(...events, ...(metadata.deletionTimestamp ? deletionEvents(resource) : []));
  },
};

/** Only the log gives a new server its status, so whatever status the object came with is not taken for an edit. */
function initialEdit(event: EventOf<"GameServerApplied">, object: KubeObject) {
  const resource = newResource(event.entity, event.uid, event.metadata, { position: 0, timeMs: 0 });
  const { state, allocations } = newServer(resource, event.spec);
  const fields = syncedFieldsOf(object);
  const fingerprint = fingerprintOf({ ...fields, state: fields.state || state }, allocations);
  return { stamp: baselineStampOf(object), fingerprint };
}

/**
 * Adopts an object that a user made. `version` is the key's last commit from before the object was read. If that has
 * changed, another replica may have adopted the object, and even logged its deletion. The result is why it is refused.
 */
export const adoptObject: Rule<ObservedObject & { version: string | null }, string | undefined> = {
  name: "adopt-object",
  version: 1,
  decide(state, observed, { random }): Decision<string | undefined> {
    const { key, object, version } = observed;
    if (resourceAt(state, key) || state.versionOf(key) !== version) return nothing;
    const creation = creationOf(state, observed, random);
    if (typeof creation === "string") return { events: [], result: creation };
    const edit = creation.type === "GameServerApplied" ? { edit: initialEdit(creation, object) } : {};
    // A fleet from Agones comes this way once it is mended, or after a recovery. Its sets are then in the log already.
    const respelt = creation.type === "FleetApplied" ? respellActiveSet(state, creation) : [];
    return emit(creation, { ...objectObserved(observed), ...edit }, ...respelt);
  },
};

/** Logs that a live read did not find the object with this UID. */
export const observeObjectGone: Rule<{ key: EntityKey; uid: string }> = {
  name: "observe-object-gone",
  version: 1,
  decide(state, { key, uid }) {
    const resource = resourceAt(state, key);
    if (resource?.object?.uid !== uid || resource.object.gone) return nothing;
    return emit({ type: "ObjectDeleted", entity: key, uid }, ...deletionEvents(resource));
  },
};
