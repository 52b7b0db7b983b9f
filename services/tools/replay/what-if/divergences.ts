// Compares what became of a server in the recording with what becomes of it under another policy.
import type { GameServer, ServerState } from "../../../../shared/domain/entities.ts";
import type { Event } from "../../../../shared/domain/events.ts";
import { holdsMatch, isLive } from "../../../../shared/domain/game-server.ts";
import type { MatchEnded } from "../../../../shared/domain/matches.ts";

interface ServerEnding {
  state: ServerState;
  timeMs: number;
  reason: string;
  message: string;
  byMigration: boolean;
  hadMatch: boolean;
}

/** A server on one side: in the recording, or in the replay. `server` no longer changes once it has ended. */
interface TrackedServer {
  server: GameServer;
  ending?: ServerEnding;
}

/** A server that a migration verdict has ended on at least one side. */
interface Divergence {
  recorded: TrackedServer;
  replayed: TrackedServer;
  /** A match began, or finished, on it in the recording after the replayed verdict. */
  matchBegan?: true;
  matchFinished?: true;
  /** Its node was deleted during a suspicion. The outcome then depends on a pod that the recording no longer had. */
  undecidable?: true;
}

/** What became of a server on one side. */
export interface ServerOutcome {
  /** When it ended, with the reason and message, if it did. */
  time?: string;
  reason?: string;
  message?: string;
  /** Whether a match was on it when it ended, or else when the evidence ends. */
  match: boolean;
  suspicionOpen: boolean;
}

/** A server whose outcome in the replay is not the recorded one. */
export interface ServerDifference {
  gameServer: string;
  namespace: string;
  node: string | undefined;
  recorded: ServerState;
  replayed: ServerState | "unknown";
  /** Absent if no match is affected. */
  match?: "saved" | "lost" | "unknown";
  /** Reads of its node that were not recorded, and are taken to have shown the last logged addresses. */
  assumedReads: number;
  details: { recorded: ServerOutcome; replayed: ServerOutcome };
}

/** Only the first ending counts, because what follows it is tidying up. */
function applyChange(tracked: TrackedServer, { event, after, timeMs }: ServerChange): TrackedServer {
  if (tracked.ending) return tracked;
  if (after && isLive(after)) return { server: after };
  const { reason, message } = "reason" in event && "message" in event ? event : { reason: event.type, message: "" };
  const state = after?.state === "Unhealthy" || after?.state === "Error" ? after.state : "Shutdown";
  const byMigration = event.type === "MarkedUnhealthy" && reason === "NodeMigration";
  return { ...tracked, ending: { state, timeMs, reason, message, byMigration, hadMatch: holdsMatch(tracked.server) } };
}

function outcomeOf({ server, ending }: TrackedServer): ServerOutcome {
  if (!ending) return { match: holdsMatch(server), suspicionOpen: server.suspicion !== undefined };
  const { timeMs, reason, message, hadMatch } = ending;
  return { time: new Date(timeMs).toISOString(), reason, message, match: hadMatch, suspicionOpen: false };
}

function effectOnMatch(divergence: Divergence, isUnknown: boolean): ServerDifference["match"] {
  const recorded = divergence.recorded.ending;
  const replayed = divergence.replayed.ending;
  // A match that the recording lost anyway, to whatever cause, is not the replayed policy's loss.
  if (replayed?.hadMatch) return divergence.matchFinished || !recorded ? "lost" : undefined;
  if (!recorded?.byMigration || !recorded.hadMatch) return undefined;
  // A server that was ended while idle never gets the match, which goes to another.
  return isUnknown ? "unknown" : "saved";
}

function differenceOf(divergence: Divergence, assumedReads: number): ServerDifference | undefined {
  const stateOf = ({ server, ending }: TrackedServer) => ending?.state ?? server.state;
  const { server, ending } = divergence.replayed;
  const isUnknown = !ending && Boolean(server.suspicion || divergence.undecidable);
  const recorded = stateOf(divergence.recorded);
  const replayed = isUnknown ? "unknown" : stateOf(divergence.replayed);
  if (recorded === replayed && !divergence.matchBegan && !divergence.matchFinished) return undefined;
  const match = effectOnMatch(divergence, isUnknown);
  return {
    gameServer: server.name,
    namespace: server.namespace,
    node: server.placement?.nodeName,
    recorded,
    replayed,
    ...(match && { match }),
    assumedReads,
    details: { recorded: outcomeOf(divergence.recorded), replayed: outcomeOf(divergence.replayed) },
  };
}

/** An event about a server that existed before it. */
export interface ServerChange {
  event: Event;
  before: GameServer;
  after: GameServer | undefined;
  timeMs: number;
}

/** The servers on which the recording and the replay have diverged. They are kept by UID, as a name can be reused. */
export class Divergences {
  readonly #byUid = new Map<string, Divergence>();
  readonly #assumedReads = new Map<string, number>();
  /** By their set's UID, servers that only the recorded policy has ended and that are not yet replaced. */
  readonly #unreplaced = new Map<string, Divergence[]>();
  /** By the UID of a new server, the ended server that it replaces. */
  readonly #replacements = new Map<string, Divergence>();
  #reportedUids: Set<string> | undefined;

  /** Of the divergences that are yet to come, only those of these servers will be reported. */
  limitTo(servers: GameServer[]): void {
    this.#reportedUids = new Set([...this.#byUid.keys(), ...servers.map(({ uid }) => uid)]);
  }

  has(server: GameServer): boolean {
    return this.#byUid.has(server.uid);
  }

  countAssumedRead({ uid }: GameServer): void {
    this.#assumedReads.set(uid, (this.#assumedReads.get(uid) ?? 0) + 1);
  }

  observeCreated({ uid, owner }: GameServer): void {
    const replaced = owner && this.#unreplaced.get(owner.uid)?.pop();
    if (replaced) this.#replacements.set(uid, replaced);
  }

  /**
   * Takes a change in the recording, with the end of a match that it brought. `inReplay` is the same server under the
   * replayed policy.
   */
  observeRecorded(change: ServerChange, ended: MatchEnded | undefined, inReplay: GameServer | undefined): void {
    const { event, before, after } = change;
    const divergence = this.#byUid.get(before.uid);
    const recorded = applyChange(divergence?.recorded ?? { server: before }, change);
    if (!divergence) {
      if (recorded.ending?.byMigration && inReplay) this.#addSpared({ recorded, replayed: { server: inReplay } });
      else if (!after) this.#forget(before.uid);
      return;
    }
    if (divergence.recorded.ending) return;
    divergence.recorded = recorded;
    const hadMatch = holdsMatch(before);
    const hasMatch = after !== undefined && holdsMatch(after);
    // A reservation may have players, so the what-if weighs it like a match. It has no outcome of its own.
    const isUnharmed = recorded.ending === undefined || event.type === "ShutdownRequested";
    const isReservationOver = before.state === "Reserved" && isUnharmed;
    if (hasMatch && !hadMatch) divergence.matchBegan = true;
    if (!hasMatch && (ended?.outcome === "Finished" || isReservationOver)) divergence.matchFinished = true;
  }

  /** Takes a decision of the replayed rules. `inRecording` is the same server in the recording. */
  observeReplayed(change: ServerChange, inRecording: GameServer | undefined): void {
    const { event, before } = change;
    const divergence = this.#byUid.get(before.uid);
    const replayed = applyChange(divergence?.replayed ?? { server: before }, change);
    if (divergence) {
      divergence.replayed = replayed;
      if (event.type === "MigrationCleared" && event.reason === "NodeDeleted") divergence.undecidable = true;
    } else if (replayed.ending && inRecording) {
      this.#byUid.set(before.uid, { recorded: { server: inRecording }, replayed });
    }
  }

  /** Adds a server that the recording has ended and the replay has not. */
  #addSpared(divergence: Divergence): void {
    const { uid, owner } = divergence.recorded.server;
    this.#byUid.set(uid, divergence);
    if (!owner) return;
    const unreplaced = this.#unreplaced.get(owner.uid) ?? [];
    unreplaced.push(divergence);
    this.#unreplaced.set(owner.uid, unreplaced);
  }

  #forget(uid: string): void {
    this.#assumedReads.delete(uid);
    this.#replacements.delete(uid);
  }

  /** Forgets a recorded ending that turned out not to be a migration. Returns false if there is no such divergence. */
  withdraw(uid: string): boolean {
    if (!this.#byUid.get(uid)?.recorded.ending?.byMigration) return false;
    this.#byUid.delete(uid);
    return true;
  }

  /** `isUnproven` says for which servers the recording does not support the replayed outcome. */
  differences(isUnproven: (uid: string) => boolean): ServerDifference[] {
    return [...this.#byUid].flatMap(([uid, found]) => {
      if (this.#reportedUids && !this.#reportedUids.has(uid)) return [];
      const divergence: Divergence = isUnproven(uid)
        ? { ...found, replayed: { server: found.replayed.server }, undecidable: true }
        : found;
      const difference = differenceOf(divergence, this.#assumedReads.get(uid) ?? 0);
      if (!difference) return [];
      // The replacement of a server that the replay keeps would never have been made. A match on it was real, though.
      const replaced = this.#replacements.get(uid);
      const wouldNotExist = replaced !== undefined && !replaced.replayed.ending;
      return wouldNotExist && !difference.match ? [] : [difference];
    });
  }
}
