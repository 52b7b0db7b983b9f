import type { EntityKey } from "../../shared/domain/keys.ts";

/** Lets only so many pods start at once. Games that fight for the CPU while they load would miss their health pings. */
export class StartSlots {
  readonly #limit: number;
  readonly #onGranted: (key: EntityKey) => void;
  readonly #holders = new Set<EntityKey>();
  /** In order of arrival. */
  readonly #waiting = new Set<EntityKey>();

  constructor(limit: number, onGranted: (key: EntityKey) => void) {
    this.#limit = limit;
    this.#onGranted = onGranted;
  }

  isHeldBy(key: EntityKey): boolean {
    return this.#holders.has(key);
  }

  /** If no slot is free, the key joins the queue, and `onGranted` is called once it has one. */
  acquire(key: EntityKey): boolean {
    if (this.#holders.has(key)) return true;
    if (this.#holders.size >= this.#limit) {
      this.#waiting.add(key);
      return false;
    }
    this.#holders.add(key);
    return true;
  }

  /** Gives up the key's slot, or its place in the queue. */
  release(key: EntityKey): void {
    this.#waiting.delete(key);
    const wasHolder = this.#holders.delete(key);
    if (!wasHolder) return;
    const [next] = this.#waiting;
    if (next === undefined) return;
    this.#waiting.delete(next);
    this.#holders.add(next);
    this.#onGranted(next);
  }
}
