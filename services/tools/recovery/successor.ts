// From the last state that can be trusted to the beginning of a new log.
import type { Entity, GameServer } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import { isLive } from "../../../shared/domain/game-server.ts";
import { kindOf } from "../../../shared/domain/keys.ts";
import { RECOVERY_KEY } from "../../../shared/domain/recovery.ts";
import { emit, type Rule } from "../../../shared/domain/rule.ts";
import { State } from "../../../shared/domain/state.ts";

const isServer = (entity: Entity): entity is GameServer => kindOf(entity.key) === "gs";

/**
 * Kubernetes knows better than an old state what a fleet is now, and a fleet that acted on the old state could delete
 * a set that has matches. So those are taken from their objects again, as is a member that had hardly begun.
 */
function isForgotten(state: State, entity: Entity | undefined): boolean {
  if (!entity || !("namespace" in entity)) return false;
  const ownerIsForgotten = "owner" in entity && entity.owner && isForgotten(state, state.entity(entity.owner.key));
  if (isServer(entity)) return Boolean((entity.owner && !entity.ports) || (ownerIsForgotten && !entity.object));
  return ["fleet", "gss"].includes(kindOf(entity.key)) && Boolean(entity.object || ownerIsForgotten);
}

/** What would have called these off may be among the lost records. */
function withoutDeadlines({ suspicion: _suspicion, claimWithinMs: _claim, ...server }: GameServer): GameServer {
  return server;
}

/** `position` is the furthest that the old log is known to have come, so that no position is used twice. */
export function successorOf(trusted: State, logId: string, position: number): State {
  const { level: format, timeMs, horizon } = trusted;
  const state = Object.assign(new State(logId), { format, position, timeMs, horizon });
  for (const entity of trusted.entities()) {
    if (isForgotten(trusted, entity)) continue;
    state.put(entity.key, isServer(entity) ? withoutDeadlines(entity) : entity);
    state.setVersion(entity.key, trusted.versions.get(entity.key));
  }
  return state;
}

/** Any of them may have been handed out in a record that is lost. */
export const uncertainServers = (state: Pick<State, "all">): GameServer[] =>
  [...state.all("gs")].filter((server) => isLive(server) && server.state !== "Allocated");

export const beginRecovered: Rule<{ replaces: string[]; trusted: number; cause: string }> = {
  name: "recover",
  version: 1,
  decide(state, settings) {
    const taken = uncertainServers(state).map(
      ({ key }): Event => ({ type: "Allocated", entity: key, via: "recovery" }),
    );
    return emit({ type: "PolicySet", entity: RECOVERY_KEY, settings }, ...taken);
  },
};
