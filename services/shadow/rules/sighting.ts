import { isNewer, type KubeObject } from "../../../shared/agones/kube-objects.ts";
import type { Resource } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import type { EntityKey } from "../../../shared/domain/keys.ts";
import type { StateView } from "../../../shared/domain/state.ts";

/** One version of an object. */
export interface Sighting<Item = KubeObject> {
  key: EntityKey;
  object: Item;
  /** When the watch brought it. Absent after a gap, when the change may be of any age. */
  seenMs?: number;
  /** The key's last commit at a time when the object was known to exist, so that none is brought back from the dead. */
  after: string | null;
}

/** Another recorder may be ahead of this one. */
export function isNews(state: StateView, { key, object, after }: Sighting, logged: Resource | undefined): boolean {
  if (!logged) return state.versionOf(key) === after;
  const { uid, resourceVersion } = object.metadata;
  return logged.uid === uid && (!logged.object || isNewer(resourceVersion, logged.object.version));
}

/** Ends a sighting's events with its version, if there are any. */
export const stamped = ({ key: entity, object: { metadata } }: Sighting, events: Event[]): Event[] => {
  const { uid, resourceVersion: version, generation = 1 } = metadata;
  return events.length > 0 ? [...events, { type: "ObjectObserved", entity, uid, version, generation }] : [];
};

export const controllerOf = ({ metadata }: KubeObject, kind: string) =>
  metadata.ownerReferences?.find((owner) => owner.controller && owner.kind === kind);

export const DELETED = { reason: "Deleted", message: "its Kubernetes object was deleted" };
