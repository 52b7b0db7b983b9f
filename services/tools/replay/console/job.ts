import { setImmediate as breathe } from "node:timers/promises";
import type { LogRecord } from "../../../../shared/log/record.ts";
import type { Clock } from "../../../../shared/support/clock.ts";

/** How long a question waits for its work before it is told the progress instead. */
const PATIENCE_MS = 1_500;
/** Work that nobody has asked about for this long gives way to other work. */
const ABANDONED_AFTER_MS = 5_000;
const BREATHE_EVERY_MS = 20;

/** A pass over the log that outlives the question that began it. */
export class Job<Result> {
  progress = 0;
  settled = false;
  readonly #clock: Clock;
  readonly #cancel = new AbortController();
  readonly #result: Promise<Result>;
  #askedMs: number;

  constructor(clock: Clock, work: (job: Job<Result>) => Promise<Result>) {
    this.#clock = clock;
    this.#askedMs = clock.monotonic();
    this.#result = work(this).finally(() => {
      this.settled = true;
    });
    this.#result.catch(() => {});
  }

  get signal(): AbortSignal {
    return this.#cancel.signal;
  }

  get isWanted(): boolean {
    return !this.settled && this.#clock.monotonic() - this.#askedMs < ABANDONED_AFTER_MS;
  }

  cancel(): void {
    this.#cancel.abort();
  }

  /** Nothing, if it is not done soon. */
  async wait(): Promise<Result | undefined> {
    this.#askedMs = this.#clock.monotonic();
    let stopWaiting = () => {};
    const impatience = new Promise<undefined>((resolve) => {
      stopWaiting = this.#clock.after(PATIENCE_MS, () => resolve(undefined));
    });
    return Promise.race([this.#result, impatience]).finally(stopWaiting);
  }

  /** Notes the progress, and lets other questions be answered between records. */
  async *paced(records: AsyncIterable<LogRecord> | Iterable<LogRecord>, from: number, through: number) {
    let breathedMs = this.#clock.monotonic();
    for await (const record of records) {
      yield record;
      this.progress = (record.position - from) / (through - from);
      if (this.#clock.monotonic() - breathedMs < BREATHE_EVERY_MS) continue;
      await breathe();
      this.signal.throwIfAborted();
      breathedMs = this.#clock.monotonic();
    }
  }
}
