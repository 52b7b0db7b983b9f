import { type Clock, sleep } from "./clock.ts";

const BURST_MS = 1_000;

/** Holds callers to a steady rate, in order of arrival, after a burst of one second's worth. */
export class RateLimiter {
  readonly #clock: Clock;
  readonly #gapMs: number;
  /** The monotonic time at which the steady rate will have caught up with all that has been used. */
  #nextFreeMs = -Infinity;

  constructor(clock: Clock, perSecond: number) {
    this.#clock = clock;
    this.#gapMs = 1000 / perSecond;
  }

  /** How long until the rate has caught up with what has been used. */
  get delayMs(): number {
    return Math.max(0, this.#nextFreeMs - this.#clock.monotonic());
  }

  /** Counts what has been used already, however much it is. */
  spend(amount: number): void {
    this.#nextFreeMs = Math.max(this.#nextFreeMs, this.#clock.monotonic() - BURST_MS) + amount * this.#gapMs;
  }

  /** Uses one unit, waits until the rate allows it, and resolves with whether the caller had to wait. */
  async acquire(signal?: AbortSignal): Promise<boolean> {
    this.spend(1);
    const waitMs = this.delayMs;
    if (waitMs === 0) return false;
    await sleep(this.#clock, waitMs, signal);
    return true;
  }
}
