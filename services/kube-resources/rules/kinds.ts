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
} from "../../../shared/domain/entities.ts";
import { type EntityKey, kindOf } from "../../../shared/domain/keys.ts";
import type { StateView } from "../../../shared/domain/state.ts";

/** The kinds of entity that have a custom resource. `word` begins the names of their events. */
export const KINDS = {
  fleet: { word: "Fleet", type: FLEETS },
  gss: { word: "GameServerSet", type: GAME_SERVER_SETS },
  gs: { word: "GameServer", type: GAME_SERVERS },
  fas: { word: "Autoscaler", type: AUTOSCALERS },
  gsap: { word: "AllocationPolicy", type: ALLOCATION_POLICIES },
} as const;

export type SyncedKind = keyof typeof KINDS;
export type Synced = Fleet | GameServerSet | GameServer | AllocationPolicy | Autoscaler;

export const SYNCED_KINDS = Object.keys(KINDS) as SyncedKind[];

export const isSynced = (key: EntityKey): boolean => Object.hasOwn(KINDS, kindOf(key));
export const syncedKind = (key: EntityKey): SyncedKind => kindOf(key) as SyncedKind;
export const resourceAt = (state: StateView, key: EntityKey): Synced | undefined => state.get(syncedKind(key), key);
export const isServer = (resource: Synced): resource is GameServer => kindOf(resource.key) === "gs";
export const ownerOf = (resource: Synced) => ("owner" in resource ? resource.owner : undefined);

export const keyOfObject = (kind: SyncedKind, { metadata }: KubeObject): EntityKey =>
  `${kind}/${metadata.namespace}/${metadata.name}`;
