// A match runs from a server's allocation until it leaves Allocated. This file says which event ends one, and how.

import { FLEET_LABEL } from "../agones/names.ts";
import { getOwn } from "../support/records.ts";
import type { GameServer } from "./entities.ts";
import type { Event, EventOf, EventType } from "./events.ts";
import type { Change } from "./evolve/evolve.ts";
import { asServer, isLeaving } from "./game-server.ts";
import type { StateView } from "./state.ts";
import { isShadow } from "./takeover.ts";

export type MatchEnded = EventOf<"MatchEnded">;
export type MatchOutcome = MatchEnded["outcome"] | "Running";

/** The reason of the shutdown of a server whose game never confirmed its allocation. That was no match. */
export const LAPSED_CLAIM = "Unclaimed";

/** The reasons for which a probe ends a match: its players have left, or none ever came. */
export const EMPTY = "Empty";
export const NOBODY_JOINED = "NobodyJoined";

const FINISHING_REASONS = ["SdkShutdown", "GameFinished", EMPTY, NOBODY_JOINED];

const ENDING_EVENTS: ReadonlySet<EventType> = new Set([
  "Readied",
  "Reserved",
  "ShutdownRequested",
  "MarkedUnhealthy",
  "MarkedError",
  "GameServerDeletionRequested",
  "GameServerDeleted",
  "GameServerApplied",
]);

export const mayEndMatch = ({ type }: Event): boolean => ENDING_EVENTS.has(type);

export const isInMatch = (server: GameServer): boolean => server.state === "Allocated" && !isLeaving(server);

/** Whether a server that is marked Unhealthy for this reason was failed by its own game. */
export function isBuildAtFault(server: GameServer, reason: string): boolean {
  // A game that is being evicted, or that has lost its address, may well crash.
  if (server.pod?.terminating || server.suspicion) return false;
  // Agones's sidecar reports a failed health check by writing on the object.
  if (reason === "Edited") return server.agonesSidecar === true;
  return reason === "GameCrashed" || reason === "HealthCheckFailed";
}

type Ending = Pick<MatchEnded, "outcome" | "reason" | "causedByBuild">;

const finished = (reason: string): Ending => ({ outcome: "Finished", reason });
const cutShort = (reason: string): Ending => ({ outcome: "CutShort", reason });

function endingBy(state: StateView, server: GameServer, event: Event): Ending | undefined {
  // Under Agones, a game's call and an operator's edit look the same, and calls are far more common.
  const editsAreCalls = server.agonesSidecar === true || isShadow(state);
  switch (event.type) {
    case "Readied":
    case "Reserved":
      if (!event.call && !editsAreCalls) return cutShort("Edited");
      return finished(event.type === "Readied" ? "SdkReady" : "SdkReserve");
    case "ShutdownRequested": {
      const { reason } = event;
      if (reason === LAPSED_CLAIM) return undefined;
      if (FINISHING_REASONS.includes(reason)) return finished(reason);
      const isEdit = reason === "Edited" || reason === "Agones";
      return isEdit && editsAreCalls ? finished("SdkShutdown") : cutShort(reason);
    }
    case "MarkedUnhealthy":
      return { ...cutShort(event.reason), ...(isBuildAtFault(server, event.reason) && { causedByBuild: true }) };
    case "MarkedError":
    case "GameServerDeletionRequested":
      return cutShort(event.reason);
    case "GameServerDeleted":
    case "GameServerApplied":
      return cutShort("Deleted");
    default:
      return undefined;
  }
}

/** What is known of a server's match from its start. */
export function matchOf(
  state: StateView,
  server: GameServer,
): Pick<MatchEnded, "uid" | "startedMs" | "nodeName" | "fleet" | "revision"> {
  const nodeName = server.placement?.nodeName;
  const fleet = getOwn(server.labels, FLEET_LABEL);
  const revision = server.owner && state.set(server.owner.key)?.revision;
  return {
    uid: server.uid,
    startedMs: server.stateSinceMs,
    ...(nodeName && { nodeName }),
    ...(fleet && { fleet }),
    ...(revision !== undefined && { revision }),
  };
}

/** The end of the match on `server`, if `event` brings one. */
export function matchEndedBy(state: StateView, server: GameServer, event: Event, now: number): MatchEnded | undefined {
  const ending = isInMatch(server) ? endingBy(state, server, event) : undefined;
  if (!ending) return undefined;
  const lengthMs = Math.max(0, now - server.stateSinceMs);
  return { type: "MatchEnded", entity: server.key, ...ending, ...matchOf(state, server), lengthMs };
}

/** The end of a match that a change brings. It goes by the cause, so it also works on a log without MatchEnded. */
export function matchEndedIn(state: StateView, { event, before }: Change, timeMs: number): MatchEnded | undefined {
  const server = mayEndMatch(event) ? asServer(before) : undefined;
  return server && matchEndedBy(state, server, event, timeMs);
}
