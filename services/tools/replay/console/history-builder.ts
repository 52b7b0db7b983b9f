import type { TimelineMark } from "../../../../shared/console/contract.ts";
import type {
  ConsoleHistory,
  FleetHistory,
  NodeHistory,
  ServerHistory,
  Step,
} from "../../../../shared/console/history.ts";
import { bestAddress } from "../../../../shared/domain/addresses.ts";
import { isCanaryVerdict } from "../../../../shared/domain/canary-verdicts.ts";
import { describeCondition, describeEvent } from "../../../../shared/domain/describe.ts";
import type { Fleet, GameServer, GameServerSet, Node } from "../../../../shared/domain/entities.ts";
import type { Event, EventOf } from "../../../../shared/domain/events.ts";
import type { Change } from "../../../../shared/domain/evolve/evolve.ts";
import { fleetOf, isLive } from "../../../../shared/domain/game-server.ts";
import { BRAKE_KEY, type EntityKey, kindOf, nameOf, namespaceOf, serverKey } from "../../../../shared/domain/keys.ts";
import { isInMatch, matchEndedIn, matchOf } from "../../../../shared/domain/matches.ts";
import { hasMigrationEvidence, migrationPolicy } from "../../../../shared/domain/migration.ts";
import { fleetServingIn } from "../../../../shared/domain/requests.ts";
import type { State } from "../../../../shared/domain/state.ts";
import { isShadow } from "../../../../shared/domain/takeover.ts";
import { foldRecord } from "../../../../shared/log/fold.ts";
import type { LogRecord } from "../../../../shared/log/record.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { mapValues, sameValue } from "../../../../shared/support/records.ts";
import { moveOf } from "../incidents.ts";
import type { Recording, Until } from "../recording.ts";
import { checkCovers } from "../recording.ts";
import { recordAllocation, recordMisses, recordWhetherCounted } from "./demand-recorder.ts";
import {
  addAllocationKey,
  evidenceOf,
  kindOfEnding,
  kindOfMark,
  phaseOf,
  updateLabels,
  updatePorts,
} from "./history-entries.ts";
import { correctLastMatch, MatchRecorder } from "./match-recorder.ts";
import { BYTES, dropBefore, estimateBytes, textBytes, truncate } from "./memory-limit.ts";
import { RolloutRecorder } from "./rollout-recorder.ts";

const MAX_BYTES = 256 * 2 ** 20;

/** A fleet's history, and how many of its servers are Ready and Allocated as of the last change. */
interface CountedFleet {
  history: FleetHistory;
  ready: number;
  allocated: number;
  rollouts: RolloutRecorder;
}

/** Where a change is in the log, and which service logged it. */
type MarkOrigin = Pick<TimelineMark, "id" | "by">;

/** Folds records into a state of its own, and writes what they did into a history for the console. */
export class HistoryBuilder {
  readonly state: State;
  readonly history: ConsoleHistory;
  readonly #namespace: string | undefined;
  readonly #maxBytes: number;
  /** The servers that exist now. */
  readonly #servers = new Map<EntityKey, ServerHistory>();
  readonly #nodes = new Map<string, NodeHistory>();
  readonly #fleets = new Map<EntityKey, CountedFleet>();
  readonly #changedFleets = new Set<EntityKey>();
  readonly #changedRollouts = new Set<EntityKey>();
  readonly #matches = new MatchRecorder();
  /** Estimating the size takes a pass over the whole history, so it is done only after enough has been added. */
  #bytesSinceEstimate = 0;

  constructor(base: State, { namespace, maxBytes = MAX_BYTES }: { namespace?: string; maxBytes?: number } = {}) {
    this.state = base;
    this.#namespace = namespace;
    this.#maxBytes = maxBytes;
    this.history = {
      startMs: base.timeMs,
      endMs: base.timeMs,
      older: false,
      cut: false,
      shadow: false,
      servers: [],
      nodes: [],
      fleets: [],
      policies: [],
      brakes: [],
      marks: [],
      forwarded: [],
    };
    this.#addBase(base);
  }

  add(record: LogRecord): void {
    const { position, timeMs, commits } = foldRecord(this.state, record);
    if (position === 1) this.history.startMs = timeMs;
    this.extendTo(timeMs);
    let index = 0;
    for (const { commit, changes } of commits) {
      for (const change of changes) {
        const id = `${position}.${index++}`;
        if (this.#isInScope(change.event.entity)) this.#addChange(change, id, commit.by);
      }
    }
    this.#updateFleetsAndCluster();
    if (this.#bytesSinceEstimate > this.#maxBytes / 8) this.#enforceMemoryLimit();
  }

  /** Says that nothing more happened up to `timeMs`. */
  extendTo(timeMs: number): void {
    this.history.endMs = Math.max(this.history.endMs, timeMs);
    if (this.state.position === 0) this.history.startMs = timeMs;
  }

  #addBase(base: State): void {
    for (const node of base.all("node")) this.#updateNode(node.name, node);
    const servers = [...base.all("gs")].filter(({ key }) => this.#isInScope(key));
    for (const server of servers.sort((a, b) => a.createdMs - b.createdMs)) {
      const firstStep = this.#updateServer(undefined, server)?.steps[0];
      // The state says since when a server has had its state, which may be before the history starts.
      if (firstStep?.[1] === server.state) firstStep[0] = server.stateSinceMs;
    }
    for (const { key } of base.all("fleet")) {
      if (!this.#isInScope(key)) continue;
      this.#changedFleets.add(key);
      this.#changedRollouts.add(key);
    }
    for (const { key, handout, forwardedTo } of base.all("key")) {
      if (this.#isInScope(key)) this.#addKey(key, handout && serverKey(namespaceOf(key), handout.name), forwardedTo);
    }
    if (base.position > 0) this.#updateFleetsAndCluster();
  }

  #isInScope(key: EntityKey): boolean {
    return this.#namespace === undefined || [this.#namespace, ""].includes(namespaceOf(key));
  }

  /** Adds a step if it changes anything. An earlier step of the same instant is replaced. */
  #addStep<Rest extends unknown[]>(steps: Step<Rest>[], ...values: Rest): void {
    const last = steps.at(-1);
    if (last && values.every((value, index) => sameValue(value, last[index + 1]))) return;
    if (last?.[0] === this.state.timeMs) steps.pop();
    steps.push([this.state.timeMs, ...values]);
    this.#bytesSinceEstimate += BYTES.step;
  }

  #createMark(event: Event, kind: TimelineMark["kind"], { id, by }: MarkOrigin): TimelineMark {
    this.#bytesSinceEstimate += BYTES.mark;
    const mark = { id, timeMs: this.state.timeMs, kind, text: truncate(describeEvent(event)), by };
    if (isCanaryVerdict(event)) return { ...mark, canary: evidenceOf(event) };
    return hasMigrationEvidence(event) ? { ...mark, evidence: event.evidence } : mark;
  }

  #addChange(change: Change, id: string, by: string): void {
    const { event, before, after } = change;
    const { entity } = event;
    if (event.type === "EndingExplained") {
      this.#correctEnding(event);
    } else if (event.type === "UnmetDemandCounted") {
      const { history } = this.#fleet(entity);
      this.#bytesSinceEstimate += recordMisses(history, event, after as Fleet | undefined, this.state.timeMs);
    } else if (kindOf(entity) === "gs") {
      const serving = fleetServingIn(change);
      if (serving) this.#bytesSinceEstimate += recordAllocation(this.#fleet(serving).history, this.state.timeMs);
      this.#addServerChange(change, id, by);
    } else if (kindOf(entity) === "node") {
      const node = this.#updateNode(nameOf(entity), after as Node | undefined);
      const kind = kindOfMark(event);
      if (kind && before !== after) node.marks.push(this.#createMark(event, kind, { id, by }));
    } else if (kindOf(entity) === "fleet") {
      this.#changedFleets.add(entity);
      this.#addRolloutChange(entity, event, { id, by });
    } else if (kindOf(entity) === "gss") {
      const owner = ((after ?? before) as GameServerSet | undefined)?.owner;
      if (owner) this.#addRolloutChange(owner.key, event, { id, by });
    } else if (event.type === "AllocationKeyAnswered") {
      this.#addKey(entity, event.server);
    } else if (event.type === "AllocationKeyForwarded") {
      this.#addKey(entity, undefined, event.cluster);
    } else if (entity === BRAKE_KEY || entity === migrationPolicy.key) {
      this.history.marks.push(this.#createMark(event, kindOfMark(event) ?? "note", { id, by }));
    }
  }

  #addRolloutChange(fleet: EntityKey, event: Event, origin: MarkOrigin): void {
    this.#changedRollouts.add(fleet);
    const kind = kindOfMark(event);
    if (kind) this.#fleet(fleet).history.marks.push(this.#createMark(event, kind, origin));
  }

  #addServerChange(change: Change, id: string, by: string): void {
    const { event } = change;
    const before = change.before as GameServer | undefined;
    const after = change.after as GameServer | undefined;
    const entry = this.#servers.get(event.entity);
    const match = matchEndedIn(this.state, change, this.state.timeMs);
    if (entry && match) {
      this.#matches.add(entry, match, this.state.timeMs);
      this.#bytesSinceEstimate += BYTES.step;
    }
    this.#updateServer(before, after);
    if (!entry || !before) return;
    const fleet = fleetOf(before);
    if (fleet && this.#fleets.get(fleet)?.rollouts.isUnderWay) this.#changedRollouts.add(fleet);
    const hasEnded = isLive(before) && !(after && isLive(after));
    if (hasEnded) {
      const { reason, message } =
        after?.ending ?? ("reason" in event && "message" in event ? event : { reason: "Deleted", message: "" });
      entry.ending = { timeMs: this.state.timeMs, reason, message: truncate(message), match: match !== undefined };
    }
    const isCutShort = match?.outcome === "CutShort";
    const kind = kindOfMark(event) ?? (isCutShort ? "stopped" : undefined);
    if (!kind) return;
    const mark = { ...this.#createMark(event, kind, { id, by }), ...moveOf(event, before) };
    entry.marks ??= [];
    if (hasEnded || isCutShort) this.#addEndingMark(entry.marks, mark, before, isCutShort);
    else entry.marks.push(mark);
  }

  /** `server` is as it was just before it ended. */
  #addEndingMark(marks: TimelineMark[], ending: TimelineMark, server: GameServer, isCutShort: boolean): void {
    const last = marks.at(-1);
    // A verdict and the ending that it causes share one mark.
    const followsVerdict = ending.kind === "verdict" && last?.kind === "verdict" && last.timeMs === ending.timeMs;
    if (!followsVerdict) marks.push(ending);
    const mark = followsVerdict ? last : ending;
    mark.ended = isCutShort ? "match" : "server";
    if (!this.history.shadow || mark.evidence || mark.kind === "stopped" || !server.placement) return;
    // Agones logs no evidence, so the addresses of the moment are shown in its place.
    const { advertised, nodeName } = server.placement;
    mark.stood = { advertised, nodeName, seen: this.#nodes.get(nodeName)?.steps.at(-1)?.[2] ?? [] };
  }

  /** Agones's reason can come after the server has been deleted, and overrules what a shadow inferred. */
  #correctEnding(event: EventOf<"EndingExplained">): void {
    const { uid, reason, message } = event;
    const entry = this.history.servers.findLast((server) => server.uid === uid);
    if (entry) correctLastMatch(entry, reason);
    if (entry?.ending) entry.ending = { ...entry.ending, reason, message };
    const mark = entry?.marks?.findLast(({ ended }) => ended);
    if (!mark) return;
    mark.kind = kindOfEnding(reason);
    mark.text = describeEvent(event);
  }

  #updateNode(name: string, node: Node | undefined): NodeHistory {
    let entry = this.#nodes.get(name);
    if (!entry) {
      entry = { name, steps: [], marks: [] };
      this.#nodes.set(name, entry);
      this.history.nodes.push(entry);
    }
    const condition = node ? describeCondition(node) : null;
    const addresses = node?.addresses ?? [];
    this.#addStep(entry.steps, condition, addresses, bestAddress(addresses)?.address ?? "");
    return entry;
  }

  #updateServer(before: GameServer | undefined, after: GameServer | undefined): ServerHistory | undefined {
    if (before && after && before.uid !== after.uid) {
      this.#updateServer(before, undefined);
      return this.#updateServer(undefined, after);
    }
    const server = after ?? before;
    if (!server) return undefined;
    const entry = this.#servers.get(server.key) ?? this.#addServer(server);
    this.#countInFleet(before, -1);
    this.#countInFleet(after, 1);
    this.#addStep(entry.steps, phaseOf(after), server.placement?.advertised.address ?? "");
    entry.node = server.placement?.nodeName ?? server.pod?.nodeName ?? entry.node;
    if (before?.suspicion !== after?.suspicion) this.#updateSuspicion(entry, after);
    if (!after) {
      this.#servers.delete(server.key);
      return entry;
    }
    if (entry.ending && isLive(after)) entry.ending = undefined;
    if (isInMatch(after) && before?.state !== after.state) entry.revision = matchOf(this.state, after).revision;
    if (before?.ports !== after.ports) updatePorts(entry, after);
    if (before?.labels !== after.labels) updateLabels(entry, after);
    if (before?.annotations !== after.annotations) {
      entry.annotations = mapValues(after.annotations, truncate);
      this.#bytesSinceEstimate += textBytes(entry.annotations);
    }
    return entry;
  }

  #addServer({ key, uid, name, namespace, labels, ending, stateSinceMs }: GameServer): ServerHistory {
    const entry: ServerHistory = { uid, name, namespace, steps: [], labels, annotations: {} };
    if (ending) entry.ending = { ...ending, timeMs: stateSinceMs, match: false };
    this.#servers.set(key, entry);
    this.history.servers.push(entry);
    this.#bytesSinceEstimate += BYTES.server;
    return entry;
  }

  #updateSuspicion(entry: ServerHistory, server: GameServer | undefined): void {
    const nowMs = this.state.timeMs;
    const last = entry.suspicions?.at(-1);
    let open = last?.toMs === undefined ? last : undefined;
    if (!server?.suspicion) {
      if (open) open.toMs = nowMs;
      return;
    }
    const { sinceMs, deadlineMs, kind } = server.suspicion;
    if (!open) {
      // A suspicion that the base state holds began before the history did.
      open = { fromMs: nowMs === this.history.startMs ? sinceMs : nowMs, deadlines: [] };
      entry.suspicions ??= [];
      entry.suspicions.push(open);
    }
    this.#addStep(open.deadlines, deadlineMs, kind);
  }

  /** Notes an allocation's idempotency key, with the server that it got or the cluster that it was forwarded to. */
  #addKey(key: EntityKey, server: EntityKey | undefined, cluster?: string): void {
    const text = decodeURIComponent(nameOf(key));
    const entry = server === undefined ? undefined : this.#servers.get(server);
    if (entry) addAllocationKey(entry, text);
    if (cluster !== undefined) this.history.forwarded.push([this.state.timeMs, text, cluster]);
    this.#bytesSinceEstimate += BYTES.step;
  }

  #fleet(key: EntityKey): CountedFleet {
    let fleet = this.#fleets.get(key);
    if (!fleet) {
      const history = {
        name: nameOf(key),
        namespace: namespaceOf(key),
        steps: [],
        phases: [],
        rollouts: [],
        allocations: [],
        misses: [],
        marks: [],
      };
      fleet = { history, ready: 0, allocated: 0, rollouts: new RolloutRecorder(history) };
      this.#fleets.set(key, fleet);
      this.history.fleets.push(history);
    }
    return fleet;
  }

  /** The fleet is found by label and not by owner, since a log of shadow mode has servers without their sets. */
  #countInFleet(server: GameServer | undefined, delta: 1 | -1): void {
    const phase = phaseOf(server);
    if (!server || (phase !== "Ready" && phase !== "Allocated")) return;
    const key = fleetOf(server);
    if (!key) return;
    const fleet = this.#fleet(key);
    if (phase === "Ready") fleet.ready += delta;
    else fleet.allocated += delta;
    this.#changedFleets.add(key);
  }

  #updateFleetsAndCluster(): void {
    const { state } = this;
    for (const key of this.#changedFleets) {
      const { history, ready, allocated } = this.#fleet(key);
      const fleet = state.fleet(key);
      this.#addStep(history.steps, ready, allocated, fleet?.desiredReplicas ?? null);
      if (fleet) this.#addStep(history.phases, fleet.deletionMs === undefined ? "Present" : "Deleting");
      else if (history.phases.length > 0) this.#addStep(history.phases, "Deleted");
    }
    this.#changedFleets.clear();
    for (const key of this.#changedRollouts) {
      if (this.#fleet(key).rollouts.update(state, state.fleet(key))) this.#bytesSinceEstimate += BYTES.rollout;
    }
    this.#changedRollouts.clear();
    this.history.shadow = isShadow(state);
    recordWhetherCounted(this.history, state);
    const policy = migrationPolicy.of(state);
    if (policy) this.#addStep(this.history.policies, policy);
    this.#addStep(this.history.brakes, state.get("brake", BRAKE_KEY)?.engaged ?? false);
  }

  #enforceMemoryLimit(): void {
    const { history } = this;
    const { startMs, endMs } = history;
    this.#bytesSinceEstimate = 0;
    // The last quarter stays whatever its size, because the servers that exist now cannot be dropped.
    for (let quarter = 1; quarter <= 3 && estimateBytes(history) > this.#maxBytes; quarter++) {
      dropBefore(history, Math.round(startMs + ((endMs - startMs) * quarter) / 4));
    }
  }
}

/** The history of a recording up to `until`. With a namespace, it has that one's servers and fleets, and every node. */
export async function buildHistory(recording: Recording, until: Until = {}, namespace?: string) {
  const { position = recording.position, timeMs = recording.endMs } = until;
  checkCovers(recording, until);
  const builder = new HistoryBuilder(recording.base, { namespace });
  let stopped = false;
  for await (const record of recording.records) {
    stopped = record.position > position || record.timeMs > (until.timeMs ?? Infinity);
    if (stopped) break;
    builder.add(record);
  }
  if (!stopped && builder.state.position < position) {
    throw new UserError(`the log broke off at position ${builder.state.position} of ${position}`);
  }
  if (until.position === undefined || builder.state.position === 0) builder.extendTo(timeMs);
  return builder.history;
}
