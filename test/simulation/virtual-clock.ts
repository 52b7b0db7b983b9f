import { setImmediate as microtasksDone } from "node:timers/promises";

/** Time that moves only by running the next timer. Timers due together run in the order in which they were set. */
export class VirtualClock {
  #nowMs;
  /** The next to run is last. */
  #timers = [];

  constructor(nowMs) {
    this.#nowMs = nowMs;
  }

  now = () => this.#nowMs;
  monotonic = () => this.#nowMs;

  after = (delayMs, action) => {
    const timer = { atMs: this.#nowMs + Math.max(0, Math.ceil(delayMs)), action };
    let low = 0;
    let high = this.#timers.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#timers[middle].atMs > timer.atMs) low = middle + 1;
      else high = middle;
    }
    this.#timers.splice(low, 0, timer);
    return () => {
      timer.action = undefined;
    };
  };

  /** Calls `afterStep` whenever a timer and all that it set off have finished. */
  async runFor(durationMs, afterStep) {
    const endMs = this.#nowMs + durationMs;
    await microtasksDone();
    while (this.#timers.at(-1)?.atMs <= endMs) {
      const { atMs, action } = this.#timers.pop();
      if (!action) continue;
      this.#nowMs = atMs;
      action();
      await microtasksDone();
      afterStep();
    }
    this.#nowMs = endMs;
  }
}
