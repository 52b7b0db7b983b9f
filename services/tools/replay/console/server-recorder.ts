// Writes game servers into a console history. There can be very many, so each entry is kept small.
import type { Phase, TimelineMark } from "../../../../shared/console/contract.ts";
import type { ServerHistory } from "../../../../shared/console/history.ts";
import { describeEvent } from "../../../../shared/domain/describe.ts";
import type { GameServer } from "../../../../shared/domain/entities.ts";
import type { EventOf } from "../../../../shared/domain/events.ts";
import type { Change } from "../../../../shared/domain/evolve/evolve.ts";
import { isLive } from "../../../../shared/domain/game-server.ts";
import { type EntityKey, nameOf } from "../../../../shared/domain/keys.ts";
import { isInMatch, matchEndedIn, matchOf } from "../../../../shared/domain/matches.ts";
import type { StateView } from "../../../../shared/domain/state.ts";
import { moveOf } from "../incidents.ts";
import { addAllocationKey, kindOfEnding, kindOfMark, phaseOf, updateLabels, updatePorts } from "./history-entries.ts";
import type { HistoryWriter, MarkOrigin } from "./history-writer.ts";
import { correctLastMatch, MatchRecorder } from "./match-recorder.ts";
import { BYTES, textBytes, truncate, truncateValues } from "./memory-limit.ts";
import type { NodeRecorder } from "./node-recorder.ts";

const FEW_STEPS = 16;

type ServerStep = ServerHistory["steps"][number];

export class ServerRecorder {
  readonly #writer: HistoryWriter;
  readonly #state: StateView;
  readonly #nodes: NodeRecorder;
  /** The servers that exist now. */
  readonly #servers = new Map<EntityKey, ServerHistory>();
  readonly #latestSteps = new Map<Phase, ServerStep>();
  readonly #matches = new MatchRecorder();

  constructor(writer: HistoryWriter, nodes: NodeRecorder) {
    this.#writer = writer;
    this.#state = writer.state;
    this.#nodes = nodes;
  }

  /** For a server of the base state. */
  addExisting(server: GameServer): void {
    const entry = this.#updateServer(undefined, server);
    const [, phase, address = ""] = entry?.steps[0] ?? [];
    // The state says since when a server has had its state, which may be before the history starts.
    if (entry && phase === server.state) entry.steps = [[server.stateSinceMs, phase, address]];
  }

  addChange(change: Change, origin: MarkOrigin): void {
    const { event } = change;
    const before = change.before as GameServer | undefined;
    const after = change.after as GameServer | undefined;
    const entry = this.#servers.get(event.entity);
    const match = matchEndedIn(this.#state, change, this.#state.timeMs);
    if (entry && match) {
      this.#matches.add(entry, match, this.#state.timeMs);
      this.#writer.addedBytes += BYTES.step;
    }
    this.#updateServer(before, after);
    if (!entry || !before) return;
    const hasEnded = isLive(before) && !(after && isLive(after));
    if (hasEnded) {
      const { reason, message } =
        after?.ending ?? ("reason" in event && "message" in event ? event : { reason: "Deleted", message: "" });
      entry.ending = { timeMs: this.#state.timeMs, reason, message: truncate(message), match: match !== undefined };
    }
    const isCutShort = match?.outcome === "CutShort";
    const kind = kindOfMark(event) ?? (isCutShort ? "stopped" : undefined);
    if (!kind) return;
    const mark = { ...this.#writer.createMark(event, kind, origin), ...moveOf(event, before) };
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
    if (!this.#writer.history.shadow || mark.evidence || mark.kind === "stopped" || !server.placement) return;
    // Agones logs no evidence, so the addresses of the moment are shown in its place.
    const { advertised, nodeName } = server.placement;
    mark.stood = { advertised, nodeName, seen: this.#nodes.addressesOf(nodeName) };
  }

  /** Agones's reason can come after the server has been deleted, and overrules what a shadow inferred. */
  correctEnding(event: EventOf<"EndingExplained">): void {
    const { uid, reason, message } = event;
    const entry = this.#writer.history.servers.findLast((server) => server.uid === uid);
    if (entry) correctLastMatch(entry, reason);
    if (entry?.ending) entry.ending = { ...entry.ending, reason, message };
    const mark = entry?.marks?.findLast(({ ended }) => ended);
    if (!mark) return;
    mark.kind = kindOfEnding(reason);
    mark.text = describeEvent(event);
  }

  #updateServer(before: GameServer | undefined, after: GameServer | undefined): ServerHistory | undefined {
    if (before && after && before.uid !== after.uid) {
      this.#updateServer(before, undefined);
      return this.#updateServer(undefined, after);
    }
    const server = after ?? before;
    if (!server) return undefined;
    const entry = this.#servers.get(server.key) ?? this.#addServer(server);
    this.#addStep(entry, phaseOf(after), server.placement?.advertised.address ?? "");
    entry.node = server.placement?.nodeName ?? server.pod?.nodeName ?? entry.node;
    if (before?.suspicion !== after?.suspicion) this.#updateSuspicion(entry, after);
    if (!after) {
      this.#servers.delete(server.key);
      return entry;
    }
    if (entry.ending && isLive(after)) entry.ending = undefined;
    if (isInMatch(after) && before?.state !== after.state) entry.revision = matchOf(this.#state, after).revision;
    if (before?.ports !== after.ports) updatePorts(entry, after);
    if (before?.labels !== after.labels) updateLabels(entry, after);
    if (before?.annotations !== after.annotations) {
      entry.annotations = truncateValues(after.annotations);
      this.#writer.addedBytes += textBytes(entry.annotations);
    }
    return entry;
  }

  /** As `HistoryWriter.addStep`, in less memory. Servers that take the same step at the same instant share it. */
  #addStep(entry: ServerHistory, phase: Phase, address: string): void {
    const { timeMs } = this.#state;
    const last = entry.steps.at(-1);
    if (last?.[1] === phase && last[2] === address) return;
    if (last?.[0] === timeMs) entry.steps.pop();
    const latest = this.#latestSteps.get(phase);
    const step: ServerStep = latest?.[0] === timeMs && latest[2] === address ? latest : [timeMs, phase, address];
    this.#latestSteps.set(phase, step);
    // A push reserves room for many more steps than most servers ever take.
    if (entry.steps.length < FEW_STEPS) entry.steps = entry.steps.concat([step]);
    else entry.steps.push(step);
    this.#writer.addedBytes += BYTES.step;
  }

  #addServer({ key, uid, name, namespace, labels, ending, stateSinceMs }: GameServer): ServerHistory {
    // The fields that most servers get are given at once, since V8 would keep later ones in a second object.
    const entry: ServerHistory = {
      uid,
      name,
      namespace,
      steps: [],
      labels,
      annotations: {},
      node: undefined,
      fleet: undefined,
      ports: undefined,
      revision: undefined,
    };
    if (ending) entry.ending = { ...ending, timeMs: stateSinceMs, match: false };
    this.#servers.set(key, entry);
    this.#writer.history.servers.push(entry);
    this.#writer.addedBytes += BYTES.server;
    return entry;
  }

  #updateSuspicion(entry: ServerHistory, server: GameServer | undefined): void {
    const nowMs = this.#state.timeMs;
    const last = entry.suspicions?.at(-1);
    let open = last?.toMs === undefined ? last : undefined;
    if (!server?.suspicion) {
      if (open) open.toMs = nowMs;
      return;
    }
    const { sinceMs, deadlineMs, kind } = server.suspicion;
    if (!open) {
      // A suspicion that the base state holds began before the history did.
      open = { fromMs: nowMs === this.#writer.history.startMs ? sinceMs : nowMs, deadlines: [] };
      entry.suspicions ??= [];
      entry.suspicions.push(open);
    }
    this.#writer.addStep(open.deadlines, deadlineMs, kind);
  }

  /** Notes an allocation's idempotency key, with the server that it got or the cluster that it was forwarded to. */
  addKey(key: EntityKey, server: EntityKey | undefined, cluster?: string): void {
    const text = decodeURIComponent(nameOf(key));
    const entry = server === undefined ? undefined : this.#servers.get(server);
    if (entry) addAllocationKey(entry, text);
    if (cluster !== undefined) this.#writer.history.forwarded.push([this.#state.timeMs, text, cluster]);
    this.#writer.addedBytes += BYTES.step;
  }
}
