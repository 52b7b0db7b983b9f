import type { ConsoleHistory } from "../../../../shared/console/history.ts";
import type { Change } from "../../../../shared/domain/evolve/evolve.ts";
import { BRAKE_KEY, type EntityKey, kindOf, namespaceOf, serverKey } from "../../../../shared/domain/keys.ts";
import { migrationPolicy } from "../../../../shared/domain/migration.ts";
import type { State } from "../../../../shared/domain/state.ts";
import { isShadow } from "../../../../shared/domain/takeover.ts";
import { foldRecord } from "../../../../shared/log/fold.ts";
import type { LogRecord } from "../../../../shared/log/record.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { checkCovers, type Recording, type Until } from "../recording.ts";
import { recordWhetherCounted } from "./demand-recorder.ts";
import { FleetRecorder } from "./fleet-recorder.ts";
import { kindOfMark } from "./history-entries.ts";
import { HistoryWriter, type MarkOrigin } from "./history-writer.ts";
import { dropBefore, estimateBytes } from "./memory-limit.ts";
import { NodeRecorder } from "./node-recorder.ts";
import { ServerRecorder } from "./server-recorder.ts";

const MAX_BYTES = 256 * 2 ** 20;

/** Folds records into a state of its own, and writes what they did into a history for the console. */
export class HistoryBuilder {
  readonly state: State;
  readonly history: ConsoleHistory;
  readonly #namespace: string | undefined;
  readonly #maxBytes: number;
  readonly #writer: HistoryWriter;
  readonly #nodes: NodeRecorder;
  readonly #servers: ServerRecorder;
  readonly #fleets: FleetRecorder;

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
    this.#writer = new HistoryWriter(base, this.history);
    this.#nodes = new NodeRecorder(this.#writer);
    this.#servers = new ServerRecorder(this.#writer, this.#nodes);
    this.#fleets = new FleetRecorder(this.#writer);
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
        if (this.#isInScope(change.event.entity)) this.#addChange(change, { id, by: commit.by });
      }
    }
    this.#updateFleetsAndCluster();
    // Estimating the size takes a pass over the whole history, so it is done only after enough has been added.
    if (this.#writer.addedBytes > this.#maxBytes / 8) this.#enforceMemoryLimit();
  }

  /** Says that nothing more happened up to `timeMs`. */
  extendTo(timeMs: number): void {
    this.history.endMs = Math.max(this.history.endMs, timeMs);
    if (this.state.position === 0) this.history.startMs = timeMs;
  }

  #addBase(base: State): void {
    for (const node of base.all("node")) this.#nodes.update(node.name, node);
    const servers = [...base.all("gs")].filter(({ key }) => this.#isInScope(key));
    for (const server of servers.sort((a, b) => a.createdMs - b.createdMs)) {
      this.#servers.addExisting(server);
      this.#fleets.count(server, 1);
    }
    for (const { key } of base.all("fleet")) {
      if (this.#isInScope(key)) this.#fleets.addExisting(key);
    }
    for (const { key, handout, forwardedTo } of base.all("key")) {
      if (this.#isInScope(key))
        this.#servers.addKey(key, handout && serverKey(namespaceOf(key), handout.name), forwardedTo);
    }
    if (base.position > 0) this.#updateFleetsAndCluster();
  }

  #isInScope(key: EntityKey): boolean {
    return this.#namespace === undefined || [this.#namespace, ""].includes(namespaceOf(key));
  }

  #addChange(change: Change, origin: MarkOrigin): void {
    const { event } = change;
    const { entity } = event;
    const kind = kindOf(entity);
    if (event.type === "EndingExplained") {
      this.#servers.correctEnding(event);
    } else if (kind === "gs") {
      this.#fleets.addServerChange(change);
      this.#servers.addChange(change, origin);
    } else if (kind === "node") {
      this.#nodes.addChange(change, origin);
    } else if (kind === "fleet") {
      this.#fleets.addChange(change, origin);
    } else if (kind === "gss") {
      this.#fleets.addSetChange(change, origin);
    } else if (event.type === "AllocationKeyAnswered") {
      this.#servers.addKey(entity, event.server);
    } else if (event.type === "AllocationKeyForwarded") {
      this.#servers.addKey(entity, undefined, event.cluster);
    } else if (entity === BRAKE_KEY || entity === migrationPolicy.key) {
      this.history.marks.push(this.#writer.createMark(event, kindOfMark(event) ?? "note", origin));
    }
  }

  #updateFleetsAndCluster(): void {
    const { state } = this;
    this.#fleets.addSteps();
    this.history.shadow = isShadow(state);
    recordWhetherCounted(this.history, state);
    const policy = migrationPolicy.of(state);
    if (policy) this.#writer.addStep(this.history.policies, policy);
    this.#writer.addStep(this.history.brakes, state.get("brake", BRAKE_KEY)?.engaged ?? false);
  }

  #enforceMemoryLimit(): void {
    const { history } = this;
    const { startMs, endMs } = history;
    this.#writer.addedBytes = 0;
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
