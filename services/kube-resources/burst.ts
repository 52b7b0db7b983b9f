import type { EntityKey } from "../../shared/domain/keys.ts";
import { BurstDetector } from "../../shared/log/read-pacing.ts";
import type { Clock } from "../../shared/support/clock.ts";

/** A pause of this length ends a burst. An allocator that has been idle pauses for over 200 ms in mid-burst. */
export const QUIET_MS = 400;
export const LONGEST_HOLD_MS = 5_000;
/** Time for holding is earned at this rate, so that under steady load the objects stay close behind the log. */
export const EARNED_PER_MS = 0.25;
const SHORTEST_HOLD_MS = 1_000;

/**
 * Holds back the writes that allocations and SDK calls cause, until a burst of allocations ends. Where the API server
 * shares machines with the allocator, they would slow the callers who still wait for a server.
 */
export class BurstDebouncer {
  readonly #clock: Clock;
  readonly #release: (key: EntityKey) => void;
  readonly #isReaderPaused: () => boolean;
  readonly #held = new Set<EntityKey>();
  readonly #detector = new BurstDetector();
  #lastAllocationMs = -Infinity;
  #holdBeganMs: number | undefined;
  /** What was left of the time for holding, when the last hold ended. */
  #leftOver = { creditMs: LONGEST_HOLD_MS, atMs: -Infinity };
  #cancel: (() => void) | undefined;

  constructor(clock: Clock, release: (key: EntityKey) => void, isReaderPaused: () => boolean) {
    this.#isReaderPaused = isReaderPaused;
    this.#clock = clock;
    this.#release = release;
  }

  /** How long the present hold has lasted, or undefined if there is none. */
  get heldMs(): number | undefined {
    return this.#holdBeganMs === undefined ? undefined : this.#clock.monotonic() - this.#holdBeganMs;
  }

  countAllocation(): void {
    const nowMs = this.#clock.monotonic();
    this.#lastAllocationMs = nowMs;
    if (!this.#detector.countAllocation(nowMs) || this.#holdBeganMs !== undefined) return;
    const earnedMs = (nowMs - this.#leftOver.atMs) * EARNED_PER_MS;
    const creditMs = Math.min(this.#leftOver.creditMs + earnedMs, LONGEST_HOLD_MS);
    if (creditMs < SHORTEST_HOLD_MS) return;
    this.#holdBeganMs = nowMs;
    this.#holdUntil(nowMs + creditMs);
  }

  /** Returns true if the key is held, to be released later. */
  holds(key: EntityKey): boolean {
    if (this.#holdBeganMs === undefined) return false;
    this.#held.add(key);
    return true;
  }

  stop(): void {
    this.#cancel?.();
  }

  #holdUntil(latestMs: number): void {
    const nowMs = this.#clock.monotonic();
    // A reader that has paused cannot tell whether the burst goes on.
    const quietSinceMs = this.#isReaderPaused() ? nowMs : this.#lastAllocationMs;
    const leftMs = Math.min(quietSinceMs + QUIET_MS, latestMs) - nowMs;
    if (leftMs > 0) {
      this.#cancel = this.#clock.after(leftMs, () => this.#holdUntil(latestMs));
      return;
    }
    this.#holdBeganMs = undefined;
    this.#leftOver = { creditMs: Math.max(0, latestMs - nowMs), atMs: nowMs };
    for (const key of this.#held) this.#release(key);
    this.#held.clear();
  }
}
