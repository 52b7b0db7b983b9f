import type { ConsoleHistory } from "../../../../shared/console/history.ts";
import { readRecords } from "../../../../shared/log/history.ts";
import type { Head, Log } from "../../../../shared/log/log.ts";
import type { Snapshots } from "../../../../shared/log/snapshots.ts";
import type { Clock } from "../../../../shared/support/clock.ts";
import { Aftermath, nodesWithSuspects } from "../aftermath.ts";
import { Chronicler } from "./chronicler.ts";
import { Job } from "./job.ts";

/** So much is read whatever the period, so that a search of a quiet log reaches far back. */
const RECORDS_AT_LEAST = 20_000;

export interface Source {
  log: Log;
  snapshots: Pick<Snapshots, "baseFor">;
  clock: Clock;
}

/**
 * One stretch of a log, read into a chronicle. With no end, it follows the log whenever it is asked. With one, it
 * follows the log until the incidents that were under way then are over.
 */
export class Reading {
  readonly logId: string;
  job: Job<ConsoleHistory> | undefined;
  readonly #source: Source;
  readonly #toMs: number;
  #fromMs: number;
  #chronicler: Chronicler | undefined;
  #aftermath: Aftermath | undefined;
  #finished: ConsoleHistory | undefined;

  constructor(source: Source, logId: string, fromMs: number, toMs = Infinity) {
    [this.#source, this.logId, this.#fromMs, this.#toMs] = [source, logId, fromMs, toMs];
  }

  covers(fromMs: number, toMs: number): boolean {
    return this.#fromMs <= fromMs && toMs <= this.#toMs;
  }

  endsAt(timeMs: number): boolean {
    return this.#toMs === timeMs;
  }

  /** It had that time once, and dropped it for lack of room. */
  dropped(timeMs: number): boolean {
    const chronicle = this.#finished ?? this.#chronicler?.chronicle;
    return chronicle?.cut === true && timeMs < chronicle.startMs;
  }

  /** Nothing, while there is much left to read. */
  async upTo(head: Head): Promise<ConsoleHistory | undefined> {
    if (this.#finished) return this.#finished;
    if (!this.job || this.job.settled) this.job = new Job(this.#source.clock, (job) => this.#read(head, job));
    return this.job.wait();
  }

  async #begin(head: Head): Promise<Chronicler> {
    const bound = { timeMs: this.#fromMs, position: head.position - RECORDS_AT_LEAST };
    const base = await this.#source.snapshots.baseFor(head, bound);
    const chronicler = new Chronicler(base);
    this.#aftermath = undefined;
    // A base that is later than the one asked for is the oldest there is.
    const older = base.position > head.first && base.timeMs <= bound.timeMs && base.position <= bound.position;
    chronicler.chronicle.older = older;
    this.#fromMs = older ? base.timeMs : -Infinity;
    return chronicler;
  }

  async #read(head: Head, job: Job<ConsoleHistory>): Promise<ConsoleHistory> {
    // Retention may have overtaken a reading that nobody looked at for a while.
    if (!this.#chronicler || this.#chronicler.state.position + 1 < head.first)
      this.#chronicler = await this.#begin(head);
    const chronicler = this.#chronicler;
    const { state, chronicle } = chronicler;
    const wants = (timeMs: number): boolean => {
      if (timeMs <= this.#toMs) return true;
      this.#aftermath ??= new Aftermath(this.#toMs, () => nodesWithSuspects(state));
      return this.#aftermath.lastsUntil(timeMs);
    };
    const records = readRecords(this.#source.log, { from: state.position + 1, through: head.position }, job.signal);
    for await (const record of job.paced(records, state.position, head.position)) {
      if (state.position > 0 && !wants(record.timeMs)) break;
      chronicler.add(record);
    }
    const isOver = !wants(head.nowMs);
    chronicler.reach(isOver ? this.#toMs : head.nowMs);
    // The state is the larger part, and a period that is over has no more use for it.
    if (isOver) [this.#finished, this.#chronicler, this.#aftermath] = [chronicle, undefined, undefined];
    return chronicle;
  }
}
