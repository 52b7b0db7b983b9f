import { type Clock, sleep } from "../support/clock.ts";

export const BATCH_WINDOW_MS = 5;

/**
 * Every service pays for each record, however small. Under load, the callers who have just been answered are about to
 * call again, so the first one back waits a moment for the others. A lone caller never waits.
 */
export class BatchWindow {
  readonly #clock: Clock;
  #expected = 0;
  #untilMs = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  answered(calls: number): void {
    this.#expected = calls;
    this.#untilMs = this.#clock.monotonic() + BATCH_WINDOW_MS;
  }

  async wait(calls: { readonly size: number }): Promise<void> {
    while (calls.size < this.#expected && this.#clock.monotonic() < this.#untilMs) await sleep(this.#clock, 1);
  }
}
