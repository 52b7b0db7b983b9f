import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import type { LogRecord } from "../../../../shared/log/record.ts";
import type { Clock } from "../../../../shared/support/clock.ts";

/** How long a question waits for its work before it is told the progress instead. */
const MAX_WAIT_MS = 1_500;
/** Work that nobody has asked about for this long gives way to other work. */
const ABANDONED_AFTER_MS = 5_000;
const YIELD_EVERY_MS = 20;

/** A pass over the log that outlives the question that began it. */
export class BackgroundRead<Result> {
  /** From 0 to 1. */
  progress = 0;
  settled = false;
  readonly #clock: Clock;
  readonly #cancel = new AbortController();
  readonly #result: Promise<Result>;
  #lastAskedMs: number;

  constructor(clock: Clock, work: (read: BackgroundRead<Result>) => Promise<Result>) {
    this.#clock = clock;
    this.#lastAskedMs = clock.monotonic();
    this.#result = work(this).finally(() => {
      this.settled = true;
    });
    // A failure is reported by `wait`, which nobody may be calling at that moment.
    this.#result.catch(() => {});
  }

  get signal(): AbortSignal {
    return this.#cancel.signal;
  }

  /** It is still running, and someone has asked for its result lately. */
  get isWanted(): boolean {
    return !this.settled && this.#clock.monotonic() - this.#lastAskedMs < ABANDONED_AFTER_MS;
  }

  cancel(): void {
    this.#cancel.abort();
  }

  /** Resolves with undefined if the work is not done soon. */
  async wait(): Promise<Result | undefined> {
    this.#lastAskedMs = this.#clock.monotonic();
    let cancelTimeout = () => {};
    const timeout = new Promise<undefined>((resolve) => {
      cancelTimeout = this.#clock.after(MAX_WAIT_MS, () => resolve(undefined));
    });
    return Promise.race([this.#result, timeout]).finally(cancelTimeout);
  }

  /** Passes the records on, notes the progress, and lets other questions be answered between records. */
  async *track(records: AsyncIterable<LogRecord> | Iterable<LogRecord>, from: number, through: number) {
    let yieldedMs = this.#clock.monotonic();
    for await (const record of records) {
      yield record;
      this.progress = (record.position - from) / (through - from);
      if (this.#clock.monotonic() - yieldedMs < YIELD_EVERY_MS) continue;
      await yieldToEventLoop();
      this.signal.throwIfAborted();
      yieldedMs = this.#clock.monotonic();
    }
  }
}
