import type { EntityKey } from "../../shared/domain/keys.ts";

/** Lets only so many pods start at once. Games that fight for the CPU while they load would miss their health pings. */
export class StartSlots {
  readonly #limit: number;
  readonly #wake: (key: EntityKey) => void;
  readonly #holders = new Set<EntityKey>();
  readonly #waiting = new Set<EntityKey>();

  constructor(limit: number, wake: (key: EntityKey) => void) {
    this.#limit = limit;
    this.#wake = wake;
  }

  holds(key: EntityKey): boolean {
    return this.#holders.has(key);
  }

  /** If it says no, `wake` is called once the slot is the caller's. */
  take(key: EntityKey): boolean {
    if (!this.holds(key)) (this.#holders.size < this.#limit ? this.#holders : this.#waiting).add(key);
    return this.holds(key);
  }

  leave(key: EntityKey): void {
    this.#waiting.delete(key);
    if (!this.#holders.delete(key)) return;
    const [next] = this.#waiting;
    if (next === undefined) return;
    this.#waiting.delete(next);
    this.#holders.add(next);
    this.#wake(next);
  }
}
