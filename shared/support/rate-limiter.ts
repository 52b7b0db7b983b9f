import { type Clock, sleep } from "./clock.ts";

const BURST_MS = 1_000;

/** Holds callers to a steady rate, in order of arrival, after a burst of one second's worth. */
export class RateLimiter {
  readonly #clock: Clock;
  readonly #gapMs: number;
  /** When all that has been spent is made up for. */
  #paidAtMs = -Infinity;

  constructor(clock: Clock, perSecond: number) {
    this.#clock = clock;
    this.#gapMs = 1000 / perSecond;
  }

  /** How far the spending is ahead of the rate. */
  get owedMs(): number {
    return Math.max(0, this.#paidAtMs - this.#clock.monotonic());
  }

  /** Counts what has been used already, however much it is. */
  spend(amount: number): void {
    this.#paidAtMs = Math.max(this.#paidAtMs, this.#clock.monotonic() - BURST_MS) + amount * this.#gapMs;
  }

  /** Resolves with whether the caller had to wait. */
  async turn(signal?: AbortSignal): Promise<boolean> {
    this.spend(1);
    const { owedMs } = this;
    if (owedMs === 0) return false;
    await sleep(this.#clock, owedMs, signal);
    return true;
  }
}
