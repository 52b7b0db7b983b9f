import { type Clock, sleep } from "../support/clock.ts";

export const GATHER_MS = 5;

/**
 * Every service pays for each record, however small. Under load, the callers who have just been answered are about to
 * call again, so the first one back waits a moment for the others. A lone caller never waits.
 */
export class Gathering {
  readonly #clock: Clock;
  #expected = 0;
  #untilMs = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  answered(calls: number): void {
    this.#expected = calls;
    this.#untilMs = this.#clock.now() + GATHER_MS;
  }

  async wait(calls: { readonly size: number }): Promise<void> {
    // Counted as well as timed, since the clock may be set back.
    for (let left = GATHER_MS; left > 0 && calls.size < this.#expected && this.#clock.now() < this.#untilMs; left--) {
      await sleep(this.#clock, 1);
    }
  }
}
