// Compares what became of a server in the recording with what becomes of it under another policy.
import type { GameServer, ServerState } from "../../../../shared/domain/entities.ts";
import type { Event } from "../../../../shared/domain/events.ts";
import { holdsMatch, isLive } from "../../../../shared/domain/game-server.ts";

export interface Ending {
  state: ServerState;
  timeMs: number;
  reason: string;
  message: string;
  byMigration: boolean;
  hadMatch: boolean;
}

/** One side of a server's story. `server` no longer changes once it has ended. */
export interface Life {
  server: GameServer;
  ending?: Ending;
}

/** A server that a migration verdict has ended on at least one side. */
export interface Fork {
  recorded: Life;
  replayed: Life;
  /** In the recording, after the replayed verdict. */
  matchBegan?: true;
  matchFinished?: true;
  /** Its node went during a suspicion, which leaves the outcome to a pod that the recording no longer had. */
  undecidable?: true;
}

export interface Fate {
  /** When it ended, with the reason and message, if it did. */
  time?: string;
  reason?: string;
  message?: string;
  /** Whether a match was on it as it ended, or as the evidence did. */
  match: boolean;
  suspicionOpen: boolean;
}

export interface Difference {
  gameServer: string;
  namespace: string;
  node: string | undefined;
  recorded: ServerState;
  replayed: ServerState | "unknown";
  /** Absent if no match is affected. */
  match?: "saved" | "lost" | "unknown";
  /** Reads of its node that were not recorded, and are taken to have shown the last logged addresses. */
  assumedReads: number;
  details: { recorded: Fate; replayed: Fate };
}

/** The life after an event. Only the first ending counts: what follows it is tidying up. */
export function lifeAfter(life: Life, event: Event, after: GameServer | undefined, timeMs: number): Life {
  if (life.ending) return life;
  if (after && isLive(after)) return { server: after };
  const { reason, message } = "reason" in event ? event : { reason: event.type, message: "" };
  const state = after?.state === "Unhealthy" || after?.state === "Error" ? after.state : "Shutdown";
  const byMigration = event.type === "MarkedUnhealthy" && reason === "NodeMigration";
  return { ...life, ending: { state, timeMs, reason, message, byMigration, hadMatch: holdsMatch(life.server) } };
}

function fateOf({ server, ending }: Life): Fate {
  if (!ending) return { match: holdsMatch(server), suspicionOpen: server.suspicion !== undefined };
  const { timeMs, reason, message, hadMatch } = ending;
  return { time: new Date(timeMs).toISOString(), reason, message, match: hadMatch, suspicionOpen: false };
}

function effectOnMatch(fork: Fork, isUnknown: boolean): Difference["match"] {
  const recorded = fork.recorded.ending;
  const replayed = fork.replayed.ending;
  // A match that the recording lost anyway, to whatever cause, is not the replayed policy's loss.
  if (replayed?.hadMatch) return fork.matchFinished || !recorded ? "lost" : undefined;
  if (!recorded?.byMigration || !recorded.hadMatch) return undefined;
  // A server that was ended while idle never gets the match, which goes to another.
  return isUnknown ? "unknown" : "saved";
}

export function differenceOf(fork: Fork, assumedReads: number): Difference | undefined {
  const stateOf = ({ server, ending }: Life) => ending?.state ?? server.state;
  const { server, ending } = fork.replayed;
  const isUnknown = !ending && Boolean(server.suspicion || fork.undecidable);
  const recorded = stateOf(fork.recorded);
  const replayed = isUnknown ? "unknown" : stateOf(fork.replayed);
  if (recorded === replayed && !fork.matchBegan && !fork.matchFinished) return undefined;
  const match = effectOnMatch(fork, isUnknown);
  return {
    gameServer: server.name,
    namespace: server.namespace,
    node: server.placement?.nodeName,
    recorded,
    replayed,
    ...(match && { match }),
    assumedReads,
    details: { recorded: fateOf(fork.recorded), replayed: fateOf(fork.replayed) },
  };
}
