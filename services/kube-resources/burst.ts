import type { EntityKey } from "../../shared/domain/keys.ts";
import type { Clock } from "../../shared/support/clock.ts";

/** With this many objects waiting, changes are coming faster than the API server takes them. */
export const BURST_THRESHOLD = 16;
export const QUIET_MS = 100;
export const LONGEST_HOLD_MS = 1_000;

/**
 * Holds back the writes that a burst of allocations and SDK calls causes, until it ends. They would be late anyway, and
 * where the API server shares machines with the allocator, they would slow the callers who still wait for a server.
 */
export class BurstDebouncer {
  readonly #clock: Clock;
  readonly #release: (key: EntityKey) => void;
  readonly #held = new Set<EntityKey>();
  #firstChangeMs = 0;
  #lastChangeMs = 0;
  #cancel: (() => void) | undefined;

  constructor(clock: Clock, release: (key: EntityKey) => void) {
    this.#clock = clock;
    this.#release = release;
  }

  /** Returns true if the key is held, to be released later. `waiting` counts the objects that are queued already. */
  holds(key: EntityKey, waiting: number): boolean {
    if (this.#held.size === 0 && waiting < BURST_THRESHOLD) return false;
    this.#lastChangeMs = this.#clock.monotonic();
    if (this.#held.size === 0) {
      this.#firstChangeMs = this.#lastChangeMs;
      this.#checkAfter(QUIET_MS);
    }
    this.#held.add(key);
    return true;
  }

  stop(): void {
    this.#cancel?.();
  }

  #checkAfter(delayMs: number): void {
    this.#cancel = this.#clock.after(delayMs, () => {
      const releaseAtMs = Math.min(this.#lastChangeMs + QUIET_MS, this.#firstChangeMs + LONGEST_HOLD_MS);
      const leftMs = releaseAtMs - this.#clock.monotonic();
      if (leftMs > 0) return this.#checkAfter(leftMs);
      for (const key of this.#held) this.#release(key);
      this.#held.clear();
    });
  }
}
