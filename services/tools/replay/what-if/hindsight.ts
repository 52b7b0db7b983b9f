// Agones ends a server at once, and a shadow can be away. So what the rules would have done instead counts only as far
// as the recording bears it out.
import type { GameServer, Node } from "../../../../shared/domain/entities.ts";
import type { Event, Evidence } from "../../../../shared/domain/events.ts";
import type { Change } from "../../../../shared/domain/evolve/evolve.ts";
import { nameOf } from "../../../../shared/domain/keys.ts";
import type { Step } from "./forks.ts";

/** An ending can be logged after the return that followed it. */
const OUT_OF_ORDER_MS = 10_000;
/** An address that stays this long has closed its incident. Nobody knows if the match would have seen the next. */
const INCIDENT_CLOSES_MS = 10 * 60_000;

/** A server's latest suspicion under the replayed policy. */
export interface Trial {
  evidence: Evidence;
  sinceMs: number;
  /** Whether the loss was seen as it happened. */
  isTimed: boolean;
  /** Recorded live reads that lacked the address. */
  reads: number;
  backMs?: number;
  verdict?: { timeMs: number; message: string; isBorneOut: boolean };
  /** Why the recording cannot settle it. */
  doubt?: string;
}

/** A server that Agones made Unhealthy, as it was just before. */
export interface Casualty {
  server: GameServer;
  timeMs: number;
  reason: string;
  inferred: boolean;
  /** It was logged as a migration, so the replay has gone on with it. */
  isReplayed: boolean;
}

export interface Finding {
  outcome: "kept" | "endedToo" | "unknown";
  why: string;
  trial?: Trial;
}

interface NodeRecord {
  seenMs: number;
  isLate: boolean;
  /** Addresses whose loss was seen as it happened. */
  timed: Set<string>;
  /** Trials that its next observation bears on. */
  open: Set<Trial>;
  /** Servers that Agones has ended and the replay may still have. */
  ghosts: Set<Casualty>;
}

const seconds = (ms: number): string => `${Math.round(ms / 100) / 10} s`;

export class Hindsight {
  /** By UID: those ended for a migration, or for a reason that Agones may yet give. */
  readonly casualties = new Map<string, Casualty>();
  readonly #trials = new Map<string, Trial>();
  readonly #nodes = new Map<string, NodeRecord>();

  #node(name: string): NodeRecord {
    const known = this.#nodes.get(name);
    const node = known ?? { seenMs: 0, isLate: false, timed: new Set(), open: new Set(), ghosts: new Set() };
    if (!known) this.#nodes.set(name, node);
    return node;
  }

  /** The nodes whose next observation bears on a trial. */
  awaitedNodes(): string[] {
    return [...this.#nodes].flatMap(([name, { open }]) => (open.size > 0 ? [name] : []));
  }

  /** Takes a recorded fact about a node. Returns the ended servers whose incident was over before it. */
  nodeChanged({ event, before }: Change, timeMs: number): GameServer[] {
    const node = this.#node(nameOf(event.entity));
    const closed = [...node.ghosts].filter((ghost) => {
      const trial = this.#trials.get(ghost.server.uid);
      if (trial && node.open.has(trial)) return false;
      return timeMs - Math.max(ghost.timeMs, trial?.backMs ?? 0) > INCIDENT_CLOSES_MS;
    });
    for (const ghost of closed) node.ghosts.delete(ghost);
    if (event.type === "NodeRegistered" || event.type === "NodeRemoved") {
      node.timed.clear();
      node.open.clear();
    } else if (event.type === "NodeRead" || event.type === "NodeAddressChanged") {
      const listed = new Set(event.addresses.map(({ address }) => address));
      [node.seenMs, node.isLate] = [timeMs, "late" in event];
      for (const { address } of (before as Node | undefined)?.addresses ?? []) {
        if (node.isLate || listed.has(address)) node.timed.delete(address);
        else node.timed.add(address);
      }
      for (const trial of node.open) this.#observe(node, trial, event, listed.has(trial.evidence.advertised.address));
    }
    return closed.map(({ server }) => server);
  }

  #observe(node: NodeRecord, trial: Trial, { type }: Event, isListed: boolean): void {
    if (type === "NodeRead" && !isListed) trial.reads += 1;
    if (trial.verdict) node.open.delete(trial);
    if (isListed && node.isLate && node.seenMs > trial.evidence.deadlineMs) {
      trial.doubt = "the address came back during a gap in the recording, perhaps before the deadline";
    } else if (trial.verdict) trial.verdict.isBorneOut = true;
  }

  /** Takes a recorded event about a server. */
  serverChanged({ event, before }: Change, timeMs: number): void {
    const server = before as GameServer | undefined;
    if (event.type === "MarkedUnhealthy" && server && (event.reason === "NodeMigration" || event.inferred)) {
      const { reason, inferred = false } = event;
      const casualty = { server, timeMs, reason, inferred, isReplayed: reason === "NodeMigration" };
      this.casualties.set(server.uid, casualty);
      if (server.placement) this.#node(server.placement.nodeName).ghosts.add(casualty);
    } else if (event.type === "EndingExplained") {
      const casualty = this.casualties.get(event.uid);
      if (casualty) Object.assign(casualty, { reason: event.reason, inferred: false });
    } else if (event.type === "GameServerDeleted" && server && !this.casualties.has(server.uid)) {
      if (!this.#trials.get(server.uid)?.verdict) this.#trials.delete(server.uid);
    }
  }

  /** Takes a decision of the replayed rules. */
  decided({ event, before: { uid }, timeMs }: Step): void {
    if (!("evidence" in event)) return;
    const { evidence } = event;
    const node = this.#node(evidence.nodeName);
    const earlier = this.#trials.get(uid);
    const isOpen = earlier !== undefined && earlier.backMs === undefined && event.type !== "MigrationSuspected";
    const isTimed = node.timed.has(evidence.advertised.address);
    const trial: Trial = isOpen ? earlier : { evidence, sinceMs: timeMs, isTimed, reads: 0 };
    // In a flap, each return must be proven.
    if (!isOpen && earlier?.doubt && this.casualties.has(uid)) trial.doubt = earlier.doubt;
    trial.evidence = evidence;
    this.#trials.set(uid, trial);
    node.open.add(trial);
    if (event.type === "MigrationConfirmed") {
      const isBorneOut = !event.reason.startsWith("Address") || node.seenMs >= timeMs;
      trial.verdict = { timeMs, message: event.message, isBorneOut };
      delete trial.doubt;
      if (isBorneOut) node.open.delete(trial);
    } else if (event.type === "MigrationCleared") {
      node.open.delete(trial);
      if (event.reason === "AddressBack") trial.backMs = timeMs;
      else trial.doubt = "its node or its pod went away while the address was still awaited";
      if (!trial.isTimed)
        trial.doubt ??= "the address went during a gap in the recording, so for how long is not known";
    }
  }

  /** What the replayed policy does to a server on which it has parted from Agones. */
  findingOn(uid: string): Finding {
    const trial = this.#trials.get(uid);
    const casualty = this.casualties.get(uid);
    const unknown = (why: string): Finding => ({ outcome: "unknown", why, trial });
    if (casualty?.isReplayed === false && !trial?.verdict) {
      return { outcome: "unknown", why: "nothing pointed to a migration until Agones's Event came, late" };
    }
    if (!trial || (trial.backMs ?? Infinity) < (casualty?.timeMs ?? 0) - OUT_OF_ORDER_MS) {
      return { outcome: "unknown", why: "the recording does not show its node without its address" };
    }
    const { doubt, verdict, backMs, sinceMs, evidence } = trial;
    if (doubt) return unknown(doubt);
    if (verdict?.isBorneOut) return { outcome: "endedToo", why: verdict.message, trial };
    if (verdict) return unknown("the node was not read again after the deadline");
    if (backMs === undefined) return unknown("the address is not back, and no verdict was due when the recording ends");
    const spared =
      backMs > evidence.deadlineMs
        ? "the verdict was still held back"
        : `the grace was ${seconds(evidence.deadlineMs - sinceMs)}`;
    return {
      outcome: "kept",
      why: `${evidence.advertised.address} was back after ${seconds(backMs - sinceMs)}, and ${spared}`,
      trial,
    };
  }
}
