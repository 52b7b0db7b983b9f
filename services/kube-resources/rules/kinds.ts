import {
  ALLOCATION_POLICIES,
  AUTOSCALERS,
  FLEETS,
  GAME_SERVER_SETS,
  GAME_SERVERS,
  type KubeObject,
} from "../../../shared/agones/kube-objects.ts";
import type {
  AllocationPolicy,
  Autoscaler,
  Fleet,
  GameServer,
  GameServerSet,
  Owner,
} from "../../../shared/domain/entities.ts";
import { type EntityKey, kindOf } from "../../../shared/domain/keys.ts";
import type { StateView } from "../../../shared/domain/state.ts";

/** The kinds of entity that have a custom resource. `eventPrefix` begins the names of their events. */
export const KINDS = {
  fleet: { eventPrefix: "Fleet", type: FLEETS },
  gss: { eventPrefix: "GameServerSet", type: GAME_SERVER_SETS },
  gs: { eventPrefix: "GameServer", type: GAME_SERVERS },
  fas: { eventPrefix: "Autoscaler", type: AUTOSCALERS },
  gsap: { eventPrefix: "AllocationPolicy", type: ALLOCATION_POLICIES },
} as const;

export type SyncedKind = keyof typeof KINDS;
export type SyncedResource = Fleet | GameServerSet | GameServer | AllocationPolicy | Autoscaler;

export const SYNCED_KINDS = Object.keys(KINDS) as SyncedKind[];

export const isSynced = (key: EntityKey): boolean => Object.hasOwn(KINDS, kindOf(key));
export const syncedKind = (key: EntityKey): SyncedKind => kindOf(key) as SyncedKind;
export const resourceAt = (state: StateView, key: EntityKey): SyncedResource | undefined =>
  state.get(syncedKind(key), key);
export const isServer = (resource: SyncedResource): resource is GameServer => kindOf(resource.key) === "gs";
export const ownerOf = (resource: SyncedResource) => ("owner" in resource ? resource.owner : undefined);

export const keyOfObject = (kind: SyncedKind, { metadata }: KubeObject): EntityKey =>
  `${kind}/${metadata.namespace}/${metadata.name}`;

/** The owner of this kind that controls the object, with the UID of the owner's object. */
export function controllerOf({ metadata }: KubeObject, kind: "Fleet" | "GameServerSet"): Owner | undefined {
  const reference = metadata.ownerReferences?.find((each) => each.controller && each.kind === kind);
  if (!reference) return undefined;
  const ownerKind = kind === "Fleet" ? "fleet" : "gss";
  return { key: `${ownerKind}/${metadata.namespace}/${reference.name}`, uid: reference.uid };
}
