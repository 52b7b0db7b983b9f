// The pure part of a recovery: from the last trusted state, it makes a new log's first state and commit.
import type { Entity, GameServer } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import { isLive } from "../../../shared/domain/game-server.ts";
import { kindOf } from "../../../shared/domain/keys.ts";
import { RECOVERY_KEY } from "../../../shared/domain/recovery.ts";
import { emit, type Rule } from "../../../shared/domain/rule.ts";
import { State } from "../../../shared/domain/state.ts";

const isServer = (entity: Entity): entity is GameServer => kindOf(entity.key) === "gs";

/**
 * Whether the new log starts without this entity. Kubernetes knows better than an old state what a fleet or a set is
 * now, and a fleet that acted on the old state could delete a set that has matches. So those are imported from their
 * objects again. A set's member that had hardly begun is dropped too.
 */
function isDropped(state: State, entity: Entity | undefined): boolean {
  if (!entity || !("namespace" in entity)) return false;
  const owner = "owner" in entity ? entity.owner : undefined;
  const isOwnerDropped = owner !== undefined && isDropped(state, state.entity(owner.key));
  if (isServer(entity)) {
    const isUnstartedMember = owner !== undefined && !entity.ports;
    return isUnstartedMember || (isOwnerDropped && !entity.object);
  }
  const isFleetOrSet = ["fleet", "gss"].includes(kindOf(entity.key));
  return isFleetOrSet && (entity.object !== undefined || isOwnerDropped);
}

/** The events that cleared a suspicion or confirmed a claim may be among the lost records. */
function withoutDeadlines({ suspicion: _suspicion, claimWithinMs: _claim, ...server }: GameServer): GameServer {
  return server;
}

/** `position` is the furthest that the old log is known to have come, so that no position is used twice. */
export function successorOf(trusted: State, logId: string, position: number): State {
  const { level: format, timeMs, horizon } = trusted;
  const state = Object.assign(new State(logId), { format, position, timeMs, horizon });
  for (const entity of trusted.entities()) {
    if (isDropped(trusted, entity)) continue;
    state.put(entity.key, isServer(entity) ? withoutDeadlines(entity) : entity);
    state.setVersion(entity.key, trusted.versions.get(entity.key));
  }
  return state;
}

/** The live servers that are not Allocated. Any of them may have been handed out in a record that is lost. */
export const uncertainServers = (state: Pick<State, "all">): GameServer[] =>
  [...state.all("gs")].filter((server) => isLive(server) && server.state !== "Allocated");

export const beginRecovered: Rule<{ replaces: string[]; trusted: number; cause: string }> = {
  name: "recover",
  version: 1,
  decide(state, settings) {
    const allocations = uncertainServers(state).map(
      ({ key }): Event => ({ type: "Allocated", entity: key, via: "recovery" }),
    );
    return emit({ type: "PolicySet", entity: RECOVERY_KEY, settings }, ...allocations);
  },
};
