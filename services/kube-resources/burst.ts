import type { EntityKey } from "../../shared/domain/keys.ts";
import type { Clock } from "../../shared/support/clock.ts";

/** With this many objects waiting, changes are coming faster than the API server takes them. */
export const BURST_FROM = 16;
export const QUIET_MS = 100;
export const LONGEST_HOLD_MS = 1_000;

/**
 * Holds back the writes that a burst of play calls for, until it ends. They would be late anyway, and where the API
 * server shares machines with the allocator, they would slow the callers who are still waiting for a server.
 */
export class Burst {
  readonly #clock: Clock;
  readonly #release: (key: EntityKey) => void;
  readonly #held = new Set<EntityKey>();
  #sinceMs = 0;
  #latestMs = 0;
  #cancel: (() => void) | undefined;

  constructor(clock: Clock, release: (key: EntityKey) => void) {
    this.#clock = clock;
    this.#release = release;
  }

  /** If true, the key is released later. `waiting` is the number of objects that are queued already. */
  holds(key: EntityKey, waiting: number): boolean {
    if (this.#held.size === 0 && waiting < BURST_FROM) return false;
    this.#latestMs = this.#clock.monotonic();
    if (this.#held.size === 0) {
      this.#sinceMs = this.#latestMs;
      this.#lookAfter(QUIET_MS);
    }
    this.#held.add(key);
    return true;
  }

  stop(): void {
    this.#cancel?.();
  }

  #lookAfter(delayMs: number): void {
    this.#cancel = this.#clock.after(delayMs, () => {
      const leftMs = Math.min(this.#latestMs + QUIET_MS, this.#sinceMs + LONGEST_HOLD_MS) - this.#clock.monotonic();
      if (leftMs > 0) return this.#lookAfter(leftMs);
      for (const key of this.#held) this.#release(key);
      this.#held.clear();
    });
  }
}
