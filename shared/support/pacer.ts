import { type Clock, sleep } from "./clock.ts";

/** Holds callers to a steady rate, in order of arrival, after a burst of one second's worth. */
export class Pacer {
  readonly #clock: Clock;
  readonly #gapMs: number;
  #nextMs = 0;

  constructor(clock: Clock, perSecond: number) {
    this.#clock = clock;
    this.#gapMs = 1000 / perSecond;
  }

  /** Resolves with whether the caller had to wait. */
  async turn(signal?: AbortSignal): Promise<boolean> {
    const now = this.#clock.now();
    this.#nextMs = Math.max(this.#nextMs, now - 1000) + this.#gapMs;
    if (this.#nextMs <= now) return false;
    await sleep(this.#clock, this.#nextMs - now, signal);
    return true;
  }
}
