// Judges a what-if on a shadow's log. Agones ends a server at once, and a shadow's recording can have gaps. So what the
// rules would have done instead counts only as far as the recording supports it.

import type { GameServer, Node } from "../../../../shared/domain/entities.ts";
import type { Event, Evidence } from "../../../../shared/domain/events.ts";
import type { Change } from "../../../../shared/domain/evolve/evolve.ts";
import { nameOf } from "../../../../shared/domain/keys.ts";
import { hasMigrationEvidence } from "../../../../shared/domain/migration.ts";
import type { ServerChange } from "./divergences.ts";

/** Agones's ending of a server can be logged this long after the address's return, though it came first. */
const OUT_OF_ORDER_MS = 10_000;
/** An incident is over once the address has been back for this long. The match may not have lasted until the next. */
const INCIDENT_CLOSES_MS = 10 * 60_000;

/** A server's latest suspicion under the replayed policy. */
export interface ReplayedSuspicion {
  evidence: Evidence;
  sinceMs: number;
  /** Whether the loss of the address was seen as it happened, and not after a gap in the recording. */
  isLossTimeKnown: boolean;
  /** The number of recorded live reads that lacked the address. */
  reads: number;
  /** When the address returned. */
  backMs?: number;
  /** A verdict on an address is supported only if the node was really seen at or after it. */
  verdict?: { timeMs: number; message: string; isSupported: boolean };
  /** Why the recording cannot settle it. */
  doubt?: string;
}

/** A server that Agones made Unhealthy, as it was just before. */
export interface AgonesEnding {
  server: GameServer;
  timeMs: number;
  reason: string;
  /** The shadow inferred the reason, because no Event of Agones's gave one. */
  inferred: boolean;
  /** It was logged as a migration, so the replay has gone on with it. */
  isReplayed: boolean;
}

export interface Assessment {
  outcome: "kept" | "endedToo" | "unknown";
  why: string;
  suspicion?: ReplayedSuspicion;
}

interface NodeEvidence {
  /** When its addresses were last observed, and whether that was after a gap in the recording. */
  seenMs: number;
  isLate: boolean;
  /** Addresses whose loss was seen as it happened. */
  timedLosses: Set<string>;
  /** The suspicions that its next observation may settle. */
  openSuspicions: Set<ReplayedSuspicion>;
  /** Servers that Agones has ended and the replay may still have. */
  endedServers: Set<AgonesEnding>;
}

const seconds = (ms: number): string => `${Math.round(ms / 100) / 10} s`;

export class ShadowEvidence {
  /** By UID, the servers that were ended for a migration, or for a reason that Agones may yet give. */
  readonly endings = new Map<string, AgonesEnding>();
  readonly #suspicions = new Map<string, ReplayedSuspicion>();
  readonly #nodes = new Map<string, NodeEvidence>();

  #node(name: string): NodeEvidence {
    let node = this.#nodes.get(name);
    if (!node) {
      node = { seenMs: 0, isLate: false, timedLosses: new Set(), openSuspicions: new Set(), endedServers: new Set() };
      this.#nodes.set(name, node);
    }
    return node;
  }

  /** The nodes whose next observation may settle a suspicion. */
  awaitedNodes(): string[] {
    return [...this.#nodes].flatMap(([name, { openSuspicions }]) => (openSuspicions.size > 0 ? [name] : []));
  }

  /** Takes a recorded fact about a node. Returns the ended servers whose incident was over before it. */
  observeNode({ event, before }: Change, timeMs: number): GameServer[] {
    const node = this.#node(nameOf(event.entity));
    const expired = [...node.endedServers].filter((ending) => this.#isIncidentOver(node, ending, timeMs));
    for (const ending of expired) node.endedServers.delete(ending);
    if (event.type === "NodeRegistered" || event.type === "NodeRemoved") {
      node.timedLosses.clear();
      node.openSuspicions.clear();
    } else if (event.type === "NodeRead" || event.type === "NodeAddressChanged") {
      const listed = new Set(event.addresses.map(({ address }) => address));
      node.seenMs = timeMs;
      node.isLate = "late" in event;
      for (const { address } of (before as Node | undefined)?.addresses ?? []) {
        if (node.isLate || listed.has(address)) node.timedLosses.delete(address);
        else node.timedLosses.add(address);
      }
      for (const suspicion of node.openSuspicions) {
        this.#applyObservation(node, suspicion, event, listed.has(suspicion.evidence.advertised.address));
      }
    }
    return expired.map(({ server }) => server);
  }

  #isIncidentOver(node: NodeEvidence, ending: AgonesEnding, timeMs: number): boolean {
    const suspicion = this.#suspicions.get(ending.server.uid);
    if (suspicion && node.openSuspicions.has(suspicion)) return false;
    return timeMs - Math.max(ending.timeMs, suspicion?.backMs ?? 0) > INCIDENT_CLOSES_MS;
  }

  #applyObservation(node: NodeEvidence, suspicion: ReplayedSuspicion, { type }: Event, isListed: boolean): void {
    if (type === "NodeRead" && !isListed) suspicion.reads += 1;
    if (suspicion.verdict) node.openSuspicions.delete(suspicion);
    if (isListed && node.isLate && node.seenMs > suspicion.evidence.deadlineMs) {
      suspicion.doubt = "the address came back during a gap in the recording, perhaps before the deadline";
    } else if (suspicion.verdict) {
      suspicion.verdict.isSupported = true;
    }
  }

  /** Takes a recorded event about a server. */
  observeServer({ event, before }: Change, timeMs: number): void {
    const server = before as GameServer | undefined;
    if (event.type === "MarkedUnhealthy" && server && (event.reason === "NodeMigration" || event.inferred)) {
      const { reason, inferred = false } = event;
      const ending = { server, timeMs, reason, inferred, isReplayed: reason === "NodeMigration" };
      this.endings.set(server.uid, ending);
      if (server.placement) this.#node(server.placement.nodeName).endedServers.add(ending);
    } else if (event.type === "EndingExplained") {
      const ending = this.endings.get(event.uid);
      if (!ending) return;
      ending.reason = event.reason;
      ending.inferred = false;
    } else if (event.type === "GameServerDeleted" && server && !this.endings.has(server.uid)) {
      if (!this.#suspicions.get(server.uid)?.verdict) this.#suspicions.delete(server.uid);
    }
  }

  /** Takes a decision of the replayed rules. */
  observeDecision({ event, before: { uid }, timeMs }: ServerChange): void {
    if (!hasMigrationEvidence(event)) return;
    const { evidence } = event;
    const node = this.#node(evidence.nodeName);
    const earlier = this.#suspicions.get(uid);
    const isOpen = earlier !== undefined && earlier.backMs === undefined && event.type !== "MigrationSuspected";
    const isLossTimeKnown = node.timedLosses.has(evidence.advertised.address);
    const suspicion: ReplayedSuspicion = isOpen ? earlier : { evidence, sinceMs: timeMs, isLossTimeKnown, reads: 0 };
    // When an address flaps, each return must be proven, so the doubt about an earlier one stays.
    if (!isOpen && earlier?.doubt && this.endings.has(uid)) suspicion.doubt = earlier.doubt;
    suspicion.evidence = evidence;
    this.#suspicions.set(uid, suspicion);
    node.openSuspicions.add(suspicion);
    if (event.type === "MigrationConfirmed") {
      const isSupported = !event.reason.startsWith("Address") || node.seenMs >= timeMs;
      suspicion.verdict = { timeMs, message: event.message, isSupported };
      delete suspicion.doubt;
      if (isSupported) node.openSuspicions.delete(suspicion);
    } else if (event.type === "MigrationCleared") {
      node.openSuspicions.delete(suspicion);
      if (event.reason === "AddressBack") suspicion.backMs = timeMs;
      else suspicion.doubt = "its node or its pod went away while the address was still awaited";
      if (!suspicion.isLossTimeKnown) {
        suspicion.doubt ??= "the address went during a gap in the recording, so for how long is not known";
      }
    }
  }

  /** What the replayed policy does to a server on which it differs from Agones. */
  assess(uid: string): Assessment {
    const suspicion = this.#suspicions.get(uid);
    const ending = this.endings.get(uid);
    const unknown = (why: string): Assessment => ({ outcome: "unknown", why, suspicion });
    if (ending?.isReplayed === false && !suspicion?.verdict) {
      return { outcome: "unknown", why: "nothing pointed to a migration until Agones's Event came, late" };
    }
    if (!suspicion || (suspicion.backMs ?? Infinity) < (ending?.timeMs ?? 0) - OUT_OF_ORDER_MS) {
      return { outcome: "unknown", why: "the recording does not show its node without its address" };
    }
    const { doubt, verdict, backMs, sinceMs, evidence } = suspicion;
    if (doubt) return unknown(doubt);
    if (verdict?.isSupported) return { outcome: "endedToo", why: verdict.message, suspicion };
    if (verdict) return unknown("the node was not read again after the deadline");
    if (backMs === undefined) return unknown("the address is not back, and no verdict was due when the recording ends");
    const reason =
      backMs > evidence.deadlineMs
        ? "the verdict was still held back"
        : `the grace was ${seconds(evidence.deadlineMs - sinceMs)}`;
    return {
      outcome: "kept",
      why: `${evidence.advertised.address} was back after ${seconds(backMs - sinceMs)}, and ${reason}`,
      suspicion,
    };
  }
}
