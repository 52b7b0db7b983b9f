// From Kubernetes's objects to the log.

import { checkManifest } from "../../../shared/agones/check-manifest.ts";
import { withoutAssignedValues } from "../../../shared/agones/exported.ts";
import { isNewer, type KubeObject } from "../../../shared/agones/kube-objects.ts";
import { describeCause } from "../../../shared/agones/metadata.ts";
import { reservedUntilOn, syncedFieldsOf } from "../../../shared/agones/synced-fields.ts";
import { applyOne } from "../../../shared/domain/apply.ts";
import type { Fingerprint, GameServer } from "../../../shared/domain/entities.ts";
import type { Event, EventOf } from "../../../shared/domain/events.ts";
import { newResource } from "../../../shared/domain/evolve/moment.ts";
import { newServer } from "../../../shared/domain/evolve/server.ts";
import type { EntityKey } from "../../../shared/domain/keys.ts";
import { type Decision, emit, nothing, type Rule } from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import type { Random } from "../../../shared/support/random.ts";
import { sameValue } from "../../../shared/support/records.ts";
import { sidecarEdits } from "./agones-sidecar.ts";
import { baselineOf, stampOf } from "./baseline.ts";
import { type Edit, editsOf } from "./edits.ts";
import { respelling } from "./encoded-template.ts";
import { fingerprintOf } from "./fingerprint.ts";
import { isServer, KINDS, ownerOf, resourceAt, type Synced, syncedKind } from "./kinds.ts";
import { withinSize } from "./within-size.ts";

export interface Sighting {
  key: EntityKey;
  object: KubeObject;
}

export const observed = ({ key, object: { metadata } }: Sighting): EventOf<"ObjectObserved"> => ({
  type: "ObjectObserved",
  entity: key,
  uid: metadata.uid,
  version: metadata.resourceVersion,
  generation: metadata.generation ?? 1,
});

function withFact(fact: EventOf<"ObjectObserved">, edits: Edit[]): Event[] {
  const ignored = edits.filter((edit) => typeof edit === "string");
  return [{ ...fact, ...(ignored.length > 0 && { ignored }) }, ...edits.filter((edit) => typeof edit !== "string")];
}

export const deletionOf = ({ key, deletionMs }: Pick<Synced, "key" | "deletionMs">): Event[] =>
  deletionMs === undefined
    ? [
        {
          type: `${KINDS[syncedKind(key)].word}DeletionRequested`,
          entity: key,
          reason: "Deleted",
          message: "its Kubernetes object was deleted",
        },
      ]
    : [];

/** The object's spec and metadata, applied as a manifest. */
export function applied(state: StateView, { key, object }: Sighting, random: Random): Edit[] {
  const { manifest, causes } = checkManifest(withoutAssignedValues(object), undefined, Infinity);
  if (!manifest) return causes.map(describeCause);
  // An object without `replicas` asks for none, whatever it had before.
  const outcome = applyOne(
    state,
    key,
    manifest.kind === "Fleet" ? { ...manifest, keepsReplicas: undefined } : manifest,
    random,
  );
  return "refused" in outcome ? [`${outcome.refused.path}: ${outcome.refused.message}`] : outcome.events;
}

/** What the author of the object's latest edit saw. */
function seenByAuthor(server: GameServer, object: KubeObject): Fingerprint {
  const imported = server.object?.edit;
  if (imported?.stamp === stampOf(object)) return imported.fingerprint;
  const baseline = baselineOf(object);
  if (baseline?.uid === server.uid && baseline.fingerprint) return baseline.fingerprint;
  // It was replaced by a manifest, which can set labels and annotations and says nothing of the rest.
  return { ...fingerprintOf(syncedFieldsOf(object), -1), labels: {}, annotations: {} };
}

function serverEdits(server: GameServer, sighting: Sighting, now: number): Event[] {
  const { object } = sighting;
  const seen = seenByAuthor(server, object);
  const shown = syncedFieldsOf(object);
  const fingerprint = fingerprintOf(shown, seen.allocations);
  const isAsSeen = sameValue(seen, fingerprint);
  if (isAsSeen && !server.agonesSidecar) return [];
  const { edits, sidecarTimerMs } = server.agonesSidecar
    ? sidecarEdits(server, seen, object, now)
    : { edits: editsOf(server, seen, shown, reservedUntilOn(object)) };
  if (isAsSeen && edits.length === 0 && sidecarTimerMs === server.object?.sidecarTimerMs) return [];
  if (edits.some((edit) => typeof edit !== "string" && edit.type === "Allocated")) fingerprint.allocations += 1;
  return withFact(
    { ...observed(sighting), edit: { stamp: stampOf(object), fingerprint }, ...(sidecarTimerMs && { sidecarTimerMs }) },
    withinSize(server, edits),
  );
}

function specEdits(state: StateView, resource: Synced, sighting: Sighting, random: Random): Event[] {
  const fact = observed(sighting);
  // A fleet's sets are the fleet's to shape, and a resource that is being deleted takes no more orders.
  const owner = ownerOf(resource);
  if ((owner && resourceAt(state, owner.key)?.uid === owner.uid) || resource.deletionMs !== undefined) return [];
  const edits = applied(state, sighting, random);
  const isNews = fact.generation !== resource.object?.generation || edits.some((edit) => typeof edit !== "string");
  return isNews ? withFact(fact, edits) : [];
}

/** Takes in a resource's own object: links the two, or imports what has been changed on it since. */
export const importObject: Rule<Sighting> = {
  name: "import-object",
  version: 2,
  decide(state, sighting, { random, now }) {
    const { metadata } = sighting.object;
    const resource = resourceAt(state, sighting.key);
    if (!resource) return nothing;
    const link = resource.object;
    const isOwn = link ? link.uid === metadata.uid && !link.gone : baselineOf(sighting.object)?.uid === resource.uid;
    if (!isOwn) return nothing;
    let events: Event[] = [];
    if (!link || isNewer(metadata.resourceVersion, link.version)) {
      events = isServer(resource) ? serverEdits(resource, sighting, now) : specEdits(state, resource, sighting, random);
    }
    if (!link && events.length === 0) events = [observed(sighting)];
    return emit(...events, ...(metadata.deletionTimestamp ? deletionOf(resource) : []));
  },
};

/** A new server's status is the log's to give, so whatever the object came with counts as seen. */
function firstEdit(event: EventOf<"GameServerApplied">, object: KubeObject) {
  const { state, allocations } = newServer(
    newResource(event.entity, event.uid, event.metadata, { position: 0, timeMs: 0 }),
    event.spec,
  );
  const shown = syncedFieldsOf(object);
  return { stamp: stampOf(object), fingerprint: fingerprintOf({ ...shown, state: shown.state || state }, allocations) };
}

/**
 * Takes in an object that a user made. `version` is the key's last commit from before the object was read: if that
 * has moved, another replica may have taken the object in, and even seen it deleted. The result is why it is refused.
 */
export const adoptObject: Rule<Sighting & { version: string | null }, string | undefined> = {
  name: "adopt-object",
  version: 1,
  decide(state, sighting, { random }): Decision<string | undefined> {
    const { key, object, version } = sighting;
    if (resourceAt(state, key) || state.versionOf(key) !== version) return nothing;
    const [first, ...others] = applied(state, sighting, random);
    if (typeof first !== "object" || !("uid" in first)) return { events: [], result: [first, ...others].join("; ") };
    const edit = first.type === "GameServerApplied" ? { edit: firstEdit(first, object) } : {};
    const creation = { ...first, uid: object.metadata.uid };
    // A fleet from Agones comes this way once it is mended, or after a recovery, and its sets are in already.
    const respelt = creation.type === "FleetApplied" ? respelling(state, creation) : [];
    return emit(creation, { ...observed(sighting), ...edit }, ...respelt);
  },
};

/** The object with this UID is absent from a live read. */
export const observeObjectGone: Rule<{ key: EntityKey; uid: string }> = {
  name: "observe-object-gone",
  version: 1,
  decide(state, { key, uid }) {
    const resource = resourceAt(state, key);
    if (resource?.object?.uid !== uid || resource.object.gone) return nothing;
    return emit({ type: "ObjectDeleted", entity: key, uid }, ...deletionOf(resource));
  },
};
