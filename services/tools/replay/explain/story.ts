import { isDeepStrictEqual } from "node:util";
import { targetOf } from "../../../../shared/domain/autoscalers.ts";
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
import { migrationPolicy } from "../../../../shared/domain/migration.ts";
import { isShadow } from "../../../../shared/domain/shadow.ts";
import type { State } from "../../../../shared/domain/state.ts";

/** What is worth telling of a server in the story of its node, set or fleet, besides how it ended. */
const NOTABLE: readonly EventType[] = [
  "Allocated",
  "MigrationSuspected",
  "MigrationDeadlineMoved",
  "MigrationCleared",
  "MigrationConfirmed",
  "PodUnschedulable",
  "PodFailed",
];

export interface Ending {
  reason: string;
  message: string;
  /** Both are absent if it ended before the history begins. */
  timeMs?: number;
  from?: ServerState;
}

export const serverIn = ({ event, before, after }: Change): GameServer | undefined =>
  kindOf(event.entity) === "gs" ? ((after ?? before) as GameServer | undefined) : undefined;

/** Only the first cause counts: what follows it is clearing up. */
function endingIn({ event, before, after }: Change, timeMs: number): Ending | undefined {
  const was = before as GameServer | undefined;
  const is = after as GameServer | undefined;
  const ended = (server?: GameServer) => !server || server.ending !== undefined || server.deletionMs !== undefined;
  if (!was || ended(was) || !ended(is)) return undefined;
  const { reason, message } = "reason" in event ? event : { reason: "Deleted", message: "it was deleted" };
  return { reason, message, timeMs, from: was.state };
}

/** A status that only follows the fleet's size repeats the scaling beside it. */
function bearingOfAutoscaler({ event, before }: Change): "told" | "routine" {
  if (event.type === "ObjectObserved") return "routine";
  if (event.type !== "AutoscalerStatusChanged") return "told";
  const gist = (status: Autoscaler["status"]) => [
    status?.ableToScale ?? true,
    status?.message,
    status?.delayed?.sinceMs,
  ];
  return isDeepStrictEqual(gist((before as Autoscaler).status), gist(event.status)) ? "routine" : "told";
}

/** Follows one subject through the changes, and says which of them bear on it. */
export class Story {
  readonly subject: EntityKey;
  /** As it is, or as it was last. */
  entity: Entity | undefined;
  lives = 0;
  deletedMs: number | undefined;
  /** Of a server: how this use of its name ended, and the one before. */
  ending: Ending | undefined;
  earlierEnding: Ending | undefined;
  /** Of a server: the times that it came through a suspicion. */
  cleared = 0;
  /** Of anything else: why its servers ended. */
  readonly endings = new Map<string, { servers: number; matches: number }>();
  /** The last few matches that the game did not end itself, the latest first. */
  lostMatches: { name: string; reason: string; timeMs: number }[] = [];
  /** Of a fleet or an autoscaler. */
  lastScaling: { event: EventOf<"FleetScaled">; timeMs: number } | undefined;
  /** Of a server that Agones ended for a migration: when its node had its address again. */
  addressBackMs: number | undefined;
  braked: boolean;
  readonly #state: State;
  readonly #suspects = new Set<EntityKey>();
  #brakeBore = false;

  constructor(subject: EntityKey, base: State) {
    this.subject = subject;
    this.#state = base;
    this.entity = base.entity(subject);
    if (this.entity) this.lives = 1;
    this.ending = base.server(subject)?.ending;
    this.braked = base.get("brake", BRAKE_KEY)?.engaged ?? false;
    for (const server of base.all("gs")) if (server.suspicion && this.has(server)) this.#suspects.add(server.key);
    this.#brakeBore = this.braked && this.#suspects.size > 0;
  }

  has(server: GameServer): boolean {
    if (kindOf(this.subject) === "node") return server.pod?.nodeName === nameOf(this.subject) || this.#isOn(server);
    return [server.key, server.owner?.key, fleetOf(server)].includes(this.subject);
  }

  #isOn(server: GameServer): boolean {
    return server.placement?.nodeName === nameOf(this.subject);
  }

  follow(change: Change, timeMs: number): "told" | "routine" | undefined {
    const { event, before, after } = change;
    if (event.entity === this.subject) this.#followSubject(change, timeMs);
    if (isShadow(this.#state)) {
      if (event.type === "ObjectObserved" && event.entity === this.subject) return "routine";
      if (this.#isReturn(change)) {
        this.addressBackMs = timeMs;
        return "told";
      }
    }
    const server = serverIn(change);
    if (server) return this.has(server) ? this.#followServer(change, server, timeMs) : undefined;
    if (event.type === "FleetScaled" && [event.entity, event.autoscaler].includes(this.subject)) {
      this.lastScaling = { event, timeMs };
      return "told";
    }
    if (kindOf(event.entity) === "fas") {
      const targets = [before, after].map((side) => side && targetOf(side as Autoscaler));
      return [event.entity, ...targets].includes(this.subject) ? bearingOfAutoscaler(change) : undefined;
    }
    if (event.entity === this.subject) return "told";
    if (event.entity === BRAKE_KEY) {
      const bears = this.#brakeBore || this.#suspects.size > 0;
      this.braked = event.type === "MigrationBrakeEngaged";
      this.#brakeBore = this.braked && bears;
      return bears ? "told" : undefined;
    }
    if (kindOf(event.entity) === "gss") {
      return ((after ?? before) as GameServerSet | undefined)?.owner?.key === this.subject ? "told" : undefined;
    }
    if (!this.entity || this.deletedMs !== undefined || kindOf(this.subject) === "fas") return undefined;
    if (event.type === "PolicySet" && event.entity === migrationPolicy.key) {
      const earlier = (before as Policy | undefined)?.settings;
      return earlier && !isDeepStrictEqual(earlier, event.settings) ? "told" : "routine";
    }
    if (kindOf(event.entity) !== "node" || kindOf(this.subject) !== "gs") return undefined;
    const { pod, placement } = this.entity as GameServer;
    return [pod?.nodeName, placement?.nodeName].includes(nameOf(event.entity)) ? "told" : undefined;
  }

  #isReturn({ event }: Change): boolean {
    if (event.type !== "NodeAddressChanged" || this.ending?.reason !== "NodeMigration") return false;
    const { placement } = this.entity as GameServer;
    if (this.addressBackMs !== undefined || event.uid !== placement?.nodeUid) return false;
    return event.addresses.some(({ address }) => address === placement.advertised.address);
  }

  #followSubject({ event, before, after }: Change, timeMs: number): void {
    if (event.type === "EndingExplained" && this.ending && event.uid === (this.entity as GameServer).uid) {
      this.ending = { ...this.ending, reason: event.reason, message: event.message };
    }
    if (after && !before) {
      this.addressBackMs = undefined;
      this.lives += 1;
      [this.earlierEnding, this.ending, this.deletedMs, this.cleared] = [this.ending, undefined, undefined, 0];
    }
    if (before && !after) this.deletedMs = timeMs;
    this.entity = after ?? this.entity;
  }

  #followServer(change: Change, server: GameServer, timeMs: number): "told" | "routine" {
    const { event, after } = change;
    if (after && server.suspicion) this.#suspects.add(server.key);
    else this.#suspects.delete(server.key);
    if (this.braked && server.suspicion) this.#brakeBore = true;
    const ending = endingIn(change, timeMs);
    if (server.key === this.subject) {
      this.ending ??= ending;
      if (event.type === "MigrationCleared" && event.reason === "AddressBack") this.cleared += 1;
      return "told";
    }
    if (ending) {
      const { servers = 0, matches = 0 } = this.endings.get(ending.reason) ?? {};
      this.endings.set(ending.reason, { servers: servers + 1, matches: matches + Number(ending.from === "Allocated") });
    }
    if (ending?.from === "Allocated" && event.type !== "ShutdownRequested") {
      this.lostMatches = [{ name: server.name, reason: ending.reason, timeMs }, ...this.lostMatches.slice(0, 2)];
    }
    const readdressed = event.type === "AddressAssigned" && event.message !== undefined;
    return ending || readdressed || NOTABLE.includes(event.type) ? "told" : "routine";
  }
}
