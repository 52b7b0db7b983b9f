import type { ConsoleHistory } from "../../../../shared/console/history.ts";
import type { StateView } from "../../../../shared/domain/state.ts";
import { readRecords } from "../../../../shared/log/history.ts";
import type { Head, Log } from "../../../../shared/log/log.ts";
import type { Snapshots } from "../../../../shared/log/snapshots.ts";
import type { Clock } from "../../../../shared/support/clock.ts";
import { nodesWithSuspects, OpenIncidents } from "../incidents.ts";
import { BackgroundRead } from "./background-read.ts";
import { HistoryBuilder } from "./history-builder.ts";

/** This many records are read whatever the period, so that a search of a quiet log reaches far back. */
const MIN_RECORDS = 20_000;

export interface LogSource {
  log: Log;
  snapshots: Pick<Snapshots, "baseFor">;
  clock: Clock;
}

/**
 * One stretch of a log, read into a history. With no end, it catches up with the log whenever it is asked. With one,
 * it reads on past that end until the incidents that were under way then are over.
 */
export class HistoryWindow {
  readonly logId: string;
  /** The latest pass over the log. */
  read: BackgroundRead<ConsoleHistory> | undefined;
  readonly #source: LogSource;
  readonly #toMs: number;
  #fromMs: number;
  #builder: HistoryBuilder | undefined;
  #openIncidents: OpenIncidents | undefined;
  #finished: ConsoleHistory | undefined;

  constructor(source: LogSource, logId: string, fromMs: number, toMs = Infinity) {
    this.#source = source;
    this.logId = logId;
    this.#fromMs = fromMs;
    this.#toMs = toMs;
  }

  covers(fromMs: number, toMs: number): boolean {
    return this.#fromMs <= fromMs && toMs <= this.#toMs;
  }

  endsAt(timeMs: number): boolean {
    return this.#toMs === timeMs;
  }

  /** Whether that time was dropped from the history to save memory. */
  hasDropped(timeMs: number): boolean {
    const history = this.#finished ?? this.#builder?.history;
    return history?.cut === true && timeMs < history.startMs;
  }

  /** Resolves with undefined while there is much left to read. */
  async catchUp(head: Head): Promise<ConsoleHistory | undefined> {
    if (this.#finished) return this.#finished;
    if (!this.read || this.read.settled) {
      this.read = new BackgroundRead(this.#source.clock, (read) => this.#readUpTo(head, read));
    }
    return this.read.wait();
  }

  async #startFromSnapshot(head: Head): Promise<HistoryBuilder> {
    const bound = { timeMs: this.#fromMs, position: head.position - MIN_RECORDS };
    const base = await this.#source.snapshots.baseFor(head, bound);
    const builder = new HistoryBuilder(base);
    this.#openIncidents = undefined;
    // A base that is later than the one asked for is the oldest there is.
    const hasOlder = base.position > head.first && base.timeMs <= bound.timeMs && base.position <= bound.position;
    builder.history.older = hasOlder;
    this.#fromMs = hasOlder ? base.timeMs : -Infinity;
    return builder;
  }

  #needsRecordsAt(timeMs: number, state: StateView): boolean {
    if (timeMs <= this.#toMs) return true;
    this.#openIncidents ??= new OpenIncidents(this.#toMs, () => nodesWithSuspects(state));
    return this.#openIncidents.anyOpenAt(timeMs);
  }

  async #readUpTo(head: Head, read: BackgroundRead<ConsoleHistory>): Promise<ConsoleHistory> {
    // Retention may have trimmed the next records of a window that nobody looked at for a while.
    if (!this.#builder || this.#builder.state.position + 1 < head.first) {
      this.#builder = await this.#startFromSnapshot(head);
    }
    const builder = this.#builder;
    const { state, history } = builder;
    const records = readRecords(this.#source.log, { from: state.position + 1, through: head.position }, read.signal);
    for await (const record of read.track(records, state.position, head.position)) {
      if (state.position > 0 && !this.#needsRecordsAt(record.timeMs, state)) break;
      builder.add(record);
    }
    if (this.#needsRecordsAt(head.nowMs, state)) {
      builder.extendTo(head.nowMs);
      return history;
    }
    builder.extendTo(this.#toMs);
    this.#finished = history;
    // The state takes more memory than the history, and a period that is over has no more use for it.
    this.#builder = undefined;
    this.#openIncidents = undefined;
    return history;
  }
}
