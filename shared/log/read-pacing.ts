// Why a reader pauses: to leave the CPU to the allocator, during a burst of allocations.
import { type Event, isAllocationEvent, isGameplayEvent } from "../domain/events.ts";
import { type Clock, sleep } from "../support/clock.ts";
import { changesOf, type FoldedRecord } from "./fold.ts";
import type { Log } from "./log.ts";

/** This many allocations, each within `BURST_GAP_MS` of the last, begin a burst. */
export const BURST_ALLOCATIONS = 16;
export const BURST_GAP_MS = 50;

export class BurstDetector {
  #allocations = 0;
  #lastAllocationMs = -Infinity;

  /** Returns whether this allocation is part of a burst. */
  countAllocation(timeMs: number): boolean {
    this.#allocations = timeMs - this.#lastAllocationMs < BURST_GAP_MS ? this.#allocations + 1 : 1;
    this.#lastAllocationMs = timeMs;
    return this.#allocations >= BURST_ALLOCATIONS;
  }
}

/** NATS sends no heartbeats to a reader that asks for nothing, and a feed breaks after two seconds without any. */
export const PAUSE_MS = 1_000;
/** A process that has waited for the log will probably do so again, so for this long it does not pause. */
export const STAYS_PROMPT_MS = 1_000;
/** NATS stops waking a paused reader only once it has sent what was asked for, so that must be little. */
export const RECORDS_AHEAD = 8;

/** Any other event may pass through several services in turn, as a new server does, and their pauses would add up. */
const isPartOfMatch = (event: Event): boolean =>
  isGameplayEvent(event) || isAllocationEvent(event) || event.type === "MatchEnded" || event.type === "Readied";

/**
 * Waking for a record costs a process more than folding it. So during a burst, a process that waits for nothing reads
 * the log in batches: it pauses, and then reads all that has been logged meanwhile.
 */
export class ReadPace {
  readonly #log: Pick<Log, "head">;
  readonly #clock: Clock;
  readonly #burst = new BurstDetector();
  /** The last position of the batch that follows a pause. It is infinite until the log has been asked. */
  #batchEnd = 0;
  #promptUntilMs = -Infinity;
  #pause: AbortController | undefined;

  constructor(log: Pick<Log, "head">, clock: Clock) {
    this.#log = log;
    this.#clock = clock;
  }

  /** Whether a reader at this position is in a pause, or in the batch that follows one. */
  isBehind(position: number): boolean {
    return position < this.#batchEnd;
  }

  /** Is given every record once it is folded. Returns whether a pause is due. */
  observe(record: FoldedRecord): boolean {
    let isBurst = false;
    for (const { event } of changesOf(record)) {
      // The log's time counts, since a batch arrives all at once.
      if (event.type === "Allocated") isBurst = this.#burst.countAllocation(record.timeMs);
      else if (!isPartOfMatch(event)) this.bePrompt();
    }
    return isBurst && record.position > this.#batchEnd && this.#clock.monotonic() >= this.#promptUntilMs;
  }

  async pause(): Promise<void> {
    this.#batchEnd = Infinity;
    this.#pause = new AbortController();
    await sleep(this.#clock, PAUSE_MS, this.#pause.signal);
    this.#pause = undefined;
    // The reader goes on meanwhile, so a log that is slow to answer delays nothing.
    void this.#findBatchEnd();
  }

  /** Ends the pause, if there is one, and allows none for a while. */
  bePrompt(): void {
    this.#promptUntilMs = this.#clock.monotonic() + STAYS_PROMPT_MS;
    this.#pause?.abort();
  }

  async #findBatchEnd(): Promise<void> {
    const head = await this.#log.head().catch(() => undefined);
    this.#batchEnd = head?.position ?? 0;
  }
}
