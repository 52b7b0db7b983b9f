// Adding and removing a set's servers, for a fleet's plan or for a set that has no fleet.

import type { GameServer, GameServerSet, Owner } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import type { Change } from "../../../shared/domain/evolve/evolve.ts";
import { isIdle } from "../../../shared/domain/fleet-inventory.ts";
import { asServer } from "../../../shared/domain/game-server.ts";
import { serversBySet } from "../../../shared/domain/indexes.ts";
import { serverKey } from "../../../shared/domain/keys.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import type { Random } from "../../../shared/support/random.ts";
import { unusedKeys } from "./unused-name.ts";

const SERVERS_PER_PASS = 64;

/** One changed server voids a whole pass, so a pass that keeps losing takes on less. */
export const passLimit = (attempt: number): number => Math.max(1, Math.floor(SERVERS_PER_PASS / 2 ** attempt));

export const idleIn = (state: StateView, set: GameServerSet): GameServer[] =>
  [...state.index(serversBySet).of(set.uid).values()].filter(isIdle);

export const shutDown = ({ key: entity }: GameServer, reason: string, message: string): Event => ({
  type: "ShutdownRequested",
  entity,
  reason,
  message,
});

export function grow(state: StateView, set: GameServerSet, count: number, random: Random): Event[] {
  const keys = unusedKeys(state, count, (name) => serverKey(set.namespace, name), set.name, random);
  return keys.map((entity) => ({ type: "GameServerCreated", entity, uid: random.uuid(), set: set.key }));
}

const standAlike = (a: GameServer | undefined, b: GameServer | undefined): boolean =>
  a?.state === b?.state &&
  a?.deletionMs === b?.deletionMs &&
  a?.object?.uid === b?.object?.uid &&
  a?.pod?.nodeName === b?.pod?.nodeName &&
  a?.pod?.unschedulable === b?.pod?.unschedulable;

/** The set of a server that appeared, went, or changed its state or node. Counters and labels concern no size. */
export function ownerOfChanged(change: Change): Owner | undefined {
  const before = asServer(change.before);
  const after = asServer(change.after);
  return standAlike(before, after) ? undefined : (after ?? before)?.owner;
}
