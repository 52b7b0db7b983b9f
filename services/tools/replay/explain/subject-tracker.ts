import { isDeepStrictEqual } from "node:util";
import { targetFleetKey } from "../../../../shared/domain/autoscalers.ts";
import { canaryPolicy } from "../../../../shared/domain/canary-odds.ts";
import { type CanaryVerdict, isCanaryVerdict } from "../../../../shared/domain/canary-verdicts.ts";
import type {
  Autoscaler,
  Entity,
  GameServer,
  GameServerSet,
  Policy,
  ServerState,
} from "../../../../shared/domain/entities.ts";
import type { EventOf, EventType } from "../../../../shared/domain/events.ts";
import type { Change } from "../../../../shared/domain/evolve/evolve.ts";
import { fleetOf } from "../../../../shared/domain/game-server.ts";
import { BRAKE_KEY, type EntityKey, kindOf, nameOf } from "../../../../shared/domain/keys.ts";
import { type MatchEnded, matchEndedIn } from "../../../../shared/domain/matches.ts";
import { migrationPolicy } from "../../../../shared/domain/migration.ts";
import type { State } from "../../../../shared/domain/state.ts";
import { isShadow } from "../../../../shared/domain/takeover.ts";

/** A notable change gets a line in the timeline. A routine one gets a line only with `--all`. */
export type Relevance = "notable" | "routine" | "unrelated";

/** Besides its ending, these events of a server are notable in the timeline of its node, set or fleet. */
const NOTABLE_EVENTS: readonly EventType[] = [
  "Allocated",
  "MigrationSuspected",
  "MigrationDeadlineMoved",
  "MigrationCleared",
  "MigrationConfirmed",
  "PodUnschedulable",
  "PodFailed",
];
const CUT_SHORT_KEPT = 3;

export interface ServerEnding {
  reason: string;
  message: string;
  /** The time, and the state that it was in, are absent if it ended before the history begins. */
  timeMs?: number;
  fromState?: ServerState;
  /** The match that ended with it. */
  match?: MatchEnded | undefined;
}

export const changedServer = ({ event, before, after }: Change): GameServer | undefined =>
  kindOf(event.entity) === "gs" ? ((after ?? before) as GameServer | undefined) : undefined;

const hasEnded = (server: GameServer | undefined): boolean =>
  !server || server.ending !== undefined || server.deletionMs !== undefined;

/** Only the change that first ends a server counts. What follows it is clearing up. */
function endingIn(change: Change, timeMs: number, match: MatchEnded | undefined): ServerEnding | undefined {
  const { event } = change;
  const before = change.before as GameServer | undefined;
  const after = change.after as GameServer | undefined;
  if (!before || hasEnded(before) || !hasEnded(after)) return undefined;
  const { reason, message } =
    "reason" in event && "message" in event ? event : { reason: "Deleted", message: "it was deleted" };
  return { reason, message, timeMs, fromState: before.state, match };
}

/** A status that only follows the fleet's size, or moves a target's correction, is routine: the scalings show both. */
function relevanceOfAutoscalerChange({ event, before }: Change): Relevance {
  if (event.type === "ObjectObserved") return "routine";
  if (event.type !== "AutoscalerStatusChanged") return "notable";
  const withoutSize = (status: Autoscaler["status"]) => [
    status?.ableToScale ?? true,
    status?.message,
    status?.delayed?.sinceMs,
  ];
  const isSame = isDeepStrictEqual(withoutSize((before as Autoscaler).status), withoutSize(event.status));
  return isSame ? "routine" : "notable";
}

/** Follows the subject of an explanation through the log. It rates each change, and gathers facts for the summary. */
export class SubjectTracker {
  readonly subject: EntityKey;
  /** The subject as it is, or as it was before it was deleted. */
  entity: Entity | undefined;
  /** How many times an entity has been created under the subject's name. */
  nameUses = 0;
  deletedMs: number | undefined;
  braked: boolean;

  /** The matches of the subject, or of its servers, that have ended. */
  matchesEnded = { Finished: 0, CutShort: 0 };

  // These are for a subject that is a server.
  lastMatch: MatchEnded | undefined;
  ending: ServerEnding | undefined;
  /** How the previous server of this name ended. */
  earlierEnding: ServerEnding | undefined;
  /** How many suspicions were cleared because the address returned. */
  clearedSuspicions = 0;
  /** If Agones ended it for a migration, when its node had its address again. */
  addressBackMs: number | undefined;

  // These are for a subject that has servers.
  readonly endingsByReason = new Map<string, { servers: number; matches: number }>();
  /** The last few matches that were cut short, the latest first. */
  latestCutShort: { name: string; reason: string; timeMs: number }[] = [];

  /** This is for a subject that is a fleet or an autoscaler. */
  lastScaling: { event: EventOf<"FleetScaled">; timeMs: number } | undefined;
  /** This is for a subject that is a fleet. */
  lastVerdict: { event: CanaryVerdict; timeMs: number } | undefined;
  /** This is for a subject that is a set: the end of its last crash loop. */
  lastRecovery: { message: string; timeMs: number } | undefined;

  readonly #state: State;
  readonly #suspects = new Set<EntityKey>();
  /** One of the subject's servers has been suspected while the brake was on, so the brake's release is notable. */
  #wasSuspectedUnderBrake: boolean;

  constructor(subject: EntityKey, base: State) {
    this.subject = subject;
    this.#state = base;
    this.entity = base.entity(subject);
    if (this.entity) this.nameUses = 1;
    this.ending = base.server(subject)?.ending;
    this.braked = base.get("brake", BRAKE_KEY)?.engaged ?? false;
    for (const server of base.all("gs")) {
      if (server.suspicion && this.includes(server)) this.#suspects.add(server.key);
    }
    this.#wasSuspectedUnderBrake = this.braked && this.#suspects.size > 0;
  }

  /** Whether the server is the subject, belongs to it, or runs on it. */
  includes(server: GameServer): boolean {
    if (kindOf(this.subject) !== "node") return [server.key, server.owner?.key, fleetOf(server)].includes(this.subject);
    const nodeName = nameOf(this.subject);
    return server.pod?.nodeName === nodeName || server.placement?.nodeName === nodeName;
  }

  /** Call it with every change, in order. */
  observe(change: Change, timeMs: number): Relevance {
    const { event, before, after } = change;
    if (event.entity === this.subject) this.#observeSubject(change, timeMs);
    if (isShadow(this.#state)) {
      if (event.type === "ObjectObserved" && event.entity === this.subject) return "routine";
      if (this.#isAddressReturn(change)) {
        this.addressBackMs = timeMs;
        return "notable";
      }
    }
    const server = changedServer(change);
    if (server) return this.includes(server) ? this.#observeServer(change, server, timeMs) : "unrelated";
    if (event.type === "FleetScaled" && [event.entity, event.autoscaler].includes(this.subject)) {
      this.lastScaling = { event, timeMs };
      return "notable";
    }
    if (kindOf(event.entity) === "fas") {
      const targets = [before, after].map((autoscaler) => autoscaler && targetFleetKey(autoscaler as Autoscaler));
      return [event.entity, ...targets].includes(this.subject) ? relevanceOfAutoscalerChange(change) : "unrelated";
    }
    if (event.entity === this.subject) return "notable";
    if (event.entity === BRAKE_KEY) return this.#observeBrake(change);
    if (kindOf(event.entity) === "gss") {
      const set = (after ?? before) as GameServerSet | undefined;
      return set?.owner?.key === this.subject ? "notable" : "unrelated";
    }
    return this.#relevanceOfPolicyOrNode(change);
  }

  /** The policies, and a server's node, matter only while the subject exists. */
  #relevanceOfPolicyOrNode({ event, before }: Change): Relevance {
    if (!this.entity || this.deletedMs !== undefined || kindOf(this.subject) === "fas") return "unrelated";
    if (event.type === "PolicySet" && this.#isSubjectTo(event.entity)) {
      const earlier = (before as Policy | undefined)?.settings;
      return earlier && !isDeepStrictEqual(earlier, event.settings) ? "notable" : "routine";
    }
    if (kindOf(event.entity) !== "node" || kindOf(this.subject) !== "gs") return "unrelated";
    const { pod, placement } = this.entity as GameServer;
    return [pod?.nodeName, placement?.nodeName].includes(nameOf(event.entity)) ? "notable" : "unrelated";
  }

  #isSubjectTo(policy: EntityKey): boolean {
    return policy === migrationPolicy.key || (policy === canaryPolicy.key && kindOf(this.subject) === "fleet");
  }

  #observeBrake({ event }: Change): Relevance {
    const affectsSubject = this.#wasSuspectedUnderBrake || this.#suspects.size > 0;
    this.braked = event.type === "MigrationBrakeEngaged";
    this.#wasSuspectedUnderBrake = this.braked && affectsSubject;
    return affectsSubject ? "notable" : "unrelated";
  }

  /** Whether the node of a server that was ended for a migration has the server's address again, for the first time. */
  #isAddressReturn({ event }: Change): boolean {
    if (event.type !== "NodeAddressChanged" || this.ending?.reason !== "NodeMigration") return false;
    const { placement } = this.entity as GameServer;
    if (this.addressBackMs !== undefined || event.uid !== placement?.nodeUid) return false;
    return event.addresses.some(({ address }) => address === placement.advertised.address);
  }

  #observeSubject({ event, before, after }: Change, timeMs: number): void {
    if (event.type === "EndingExplained" && this.ending && event.uid === (this.entity as GameServer).uid) {
      this.ending = { ...this.ending, reason: event.reason, message: event.message };
    }
    if (isCanaryVerdict(event)) this.lastVerdict = { event, timeMs };
    if (event.type === "GameServerSetRecovered") this.lastRecovery = { message: event.message, timeMs };
    if (after && !before) {
      if (kindOf(this.subject) === "gs") this.matchesEnded = { Finished: 0, CutShort: 0 };
      this.lastMatch = undefined;
      this.lastVerdict = undefined;
      this.lastRecovery = undefined;
      this.nameUses += 1;
      this.earlierEnding = this.ending;
      this.ending = undefined;
      this.deletedMs = undefined;
      this.addressBackMs = undefined;
      this.clearedSuspicions = 0;
    }
    if (before && !after) this.deletedMs = timeMs;
    this.entity = after ?? this.entity;
  }

  #observeServer(change: Change, server: GameServer, timeMs: number): Relevance {
    const { event, after } = change;
    if (after && server.suspicion) this.#suspects.add(server.key);
    else this.#suspects.delete(server.key);
    if (this.braked && server.suspicion) this.#wasSuspectedUnderBrake = true;
    const match = matchEndedIn(this.#state, change, timeMs);
    if (match) this.matchesEnded[match.outcome] += 1;
    const ending = endingIn(change, timeMs, match);
    if (server.key === this.subject) {
      this.lastMatch = match ?? this.lastMatch;
      this.ending ??= ending;
      if (event.type === "MigrationCleared" && event.reason === "AddressBack") this.clearedSuspicions += 1;
      return "notable";
    }
    const isCutShort = match?.outcome === "CutShort";
    if (isCutShort) {
      const latest = { name: server.name, reason: match.reason, timeMs };
      this.latestCutShort = [latest, ...this.latestCutShort].slice(0, CUT_SHORT_KEPT);
    }
    if (ending) {
      const { servers = 0, matches = 0 } = this.endingsByReason.get(ending.reason) ?? {};
      this.endingsByReason.set(ending.reason, { servers: servers + 1, matches: matches + Number(match !== undefined) });
      return "notable";
    }
    const isReaddressed = event.type === "AddressAssigned" && event.message !== undefined;
    // MatchEnded is routine here, since the line of its cause says that a match was on the server.
    return isCutShort || isReaddressed || NOTABLE_EVENTS.includes(event.type) ? "notable" : "routine";
  }
}
