// Adding and removing a set's servers. Both the fleet rule and the set rule use these.
import type { GameServer, GameServerSet, Owner } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import type { Change } from "../../../shared/domain/evolve/evolve.ts";
import { isIdle } from "../../../shared/domain/fleet-inventory.ts";
import { asServer } from "../../../shared/domain/game-server.ts";
import { serversBySet } from "../../../shared/domain/indexes.ts";
import { type EntityKey, serverKey } from "../../../shared/domain/keys.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import type { Random } from "../../../shared/support/random.ts";

const MAX_BATCH_SIZE = 64;

/** How many servers one decision may change. A change to any of them voids it, so each retry takes on half as many. */
export const batchSize = (attempt: number): number => Math.max(1, Math.floor(MAX_BATCH_SIZE / 2 ** attempt));

export const serversOf = (state: StateView, set: GameServerSet): GameServer[] => [
  ...state.index(serversBySet).of(set.uid).values(),
];

export const idleServersOf = (state: StateView, set: GameServerSet): GameServer[] =>
  serversOf(state, set).filter(isIdle);

/** Generates keys whose names nothing has had since the log's horizon, so that one name has one history. */
export function unusedKeys(
  state: StateView,
  count: number,
  keyFor: (name: string) => EntityKey,
  ownerName: string,
  random: Random,
): EntityKey[] {
  const keys = new Set<EntityKey>();
  while (keys.size < count) {
    const key = keyFor(random.name(`${ownerName}-`));
    if (state.versionOf(key) === null) keys.add(key);
  }
  return [...keys];
}

export function createServers(state: StateView, set: GameServerSet, count: number, random: Random): Event[] {
  const keys = unusedKeys(state, count, (name) => serverKey(set.namespace, name), set.name, random);
  return keys.map((entity) => ({ type: "GameServerCreated", entity, uid: random.uuid(), set: set.key }));
}

export const shutDown = ({ key: entity }: GameServer, reason: string, message: string): Event => ({
  type: "ShutdownRequested",
  entity,
  reason,
  message,
});

const isSameForScaling = (a: GameServer | undefined, b: GameServer | undefined): boolean =>
  a?.state === b?.state &&
  a?.deletionMs === b?.deletionMs &&
  a?.object?.uid === b?.object?.uid &&
  a?.pod?.nodeName === b?.pod?.nodeName &&
  a?.pod?.unschedulable === b?.pod?.unschedulable;

/** The set of a server that came, went, or changed its state or node. Counters and labels do not affect scaling. */
export function setAffectedBy(change: Change): Owner | undefined {
  const before = asServer(change.before);
  const after = asServer(change.after);
  if (isSameForScaling(before, after)) return undefined;
  return (after ?? before)?.owner;
}
