import type { EntityKey } from "../../shared/domain/keys.ts";
import type { Clock } from "../../shared/support/clock.ts";

/** Callers who wait until a resource and its object are in step. */
export class Waiters {
  readonly #clock: Clock;
  readonly #waiting = new Map<EntityKey, Set<() => void>>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Resolves once a look that begins from now on finds or leaves them in step, or else after `withinMs`. */
  add(key: EntityKey, withinMs: number): Promise<void> {
    return new Promise((resolve) => {
      const waiting = this.#waiting.get(key) ?? new Set();
      const release = () => {
        cancel();
        if (waiting.delete(release) && waiting.size === 0) this.#waiting.delete(key);
        resolve();
      };
      const cancel = this.#clock.after(withinMs, release);
      this.#waiting.set(key, waiting.add(release));
    });
  }

  /** Call before looking at a resource. Call the result if that look ends with them in step. */
  begin(key: EntityKey): () => void {
    const waiting = [...(this.#waiting.get(key) ?? [])];
    return () => {
      for (const release of waiting) release();
    };
  }
}
