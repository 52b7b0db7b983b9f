// What the rules for every kind of object share: which version is new, and how an object's deletion is recorded.
import { isNewer, type KubeObject } from "../../../shared/agones/kube-objects.ts";
import type { Resource } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import type { EntityKey } from "../../../shared/domain/keys.ts";
import { kindOf } from "../../../shared/domain/keys.ts";
import { emit, nothing, type Rule } from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";

/** One version of an object. */
export interface ObservedVersion<Item = KubeObject> {
  key: EntityKey;
  object: Item;
  /** When the watch brought it. Absent after a gap, when the change may be of any age. */
  seenMs?: number;
  /** The key's last commit at a time when the object was known to exist. It keeps a deleted one from being revived. */
  after: string | null;
}

export interface ObjectReference {
  key: EntityKey;
  uid: string;
}

/** Whether the log has yet to see this version. Another recorder may be ahead of this one. */
export function isNewVersion(
  state: StateView,
  { key, object, after }: ObservedVersion,
  logged: Resource | undefined,
): boolean {
  if (!logged) return state.versionOf(key) === after;
  const { uid, resourceVersion } = object.metadata;
  return logged.uid === uid && (!logged.object || isNewer(resourceVersion, logged.object.version));
}

/** Appends the version of the object from which the events were derived, unless there are none. */
export function withObjectVersion({ key: entity, object }: ObservedVersion, events: Event[]): Event[] {
  if (events.length === 0) return [];
  const { uid, resourceVersion: version, generation = 1 } = object.metadata;
  return [...events, { type: "ObjectObserved", entity, uid, version, generation }];
}

export const controllerOf = ({ metadata }: KubeObject, kind: string) =>
  metadata.ownerReferences?.find((owner) => owner.controller && owner.kind === kind);

export const OBJECT_DELETED = { reason: "Deleted", message: "its Kubernetes object was deleted" };

export type RecordedKind = "node" | "fleet" | "gss" | "gs";

const EVENT_PREFIXES = { fleet: "Fleet", gss: "GameServerSet", gs: "GameServer" } as const;

/** Logs the deletion of an object that the watch reported as deleted, or that a live read did not find. */
export const recordGone: Rule<ObjectReference> = {
  name: "record-gone",
  version: 1,
  decide(state, { key: entity, uid }) {
    const kind = kindOf(entity) as RecordedKind;
    if (state.get(kind, entity)?.uid !== uid) return nothing;
    if (kind === "node") return emit({ type: "NodeRemoved", entity, uid });
    const prefix = EVENT_PREFIXES[kind];
    const deleted = { type: `${prefix}Deleted`, entity } as const;
    if (state.get(kind, entity)?.deletionMs !== undefined) return emit(deleted);
    return emit({ type: `${prefix}DeletionRequested`, entity, ...OBJECT_DELETED }, deleted);
  },
};
