// Work that is retried for ever must not fail in silence. What is reported here shows in /ready and in the metrics.
import type { Clock } from "../support/clock.ts";
import { messageOf } from "../support/errors.ts";

/** Longer than an election of NATS or a restart of an API server usually takes. */
export const FAILURE_MUST_LAST_MS = 30_000;
/** Work that nobody has tried for this long is no longer wanted. */
export const FORGOTTEN_AFTER_MS = 120_000;
const LONGEST_CAUSE = 300;

/** Failures with no success between them. */
interface Streak {
  cause: string;
  firstMs: number;
  lastMs: number;
}

/** The attempts at one piece of work. */
export interface Attempts {
  failed(error: unknown): void;
  /** It has succeeded, or is no longer needed. */
  clear(): void;
  /** Notes how an attempt ends, and passes that on. */
  watch<T>(attempt: Promise<T>): Promise<T>;
  /** Says what is wrong, once the failures have lasted. */
  complaint(): string | undefined;
}

/**
 * The work of one service that keeps failing. That alone leaves the service ready: one bad object must not cost the
 * others their allocator or their webhook. A service whose whole job fails gives the complaint as its obstacle.
 */
export class FailingWork {
  readonly #clock: Clock;
  readonly #streaks = new Map<Attempts, Streak>();
  #failures = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Every failed attempt so far. */
  get failures(): number {
    return this.#failures;
  }

  /** One for each piece of work that keeps failing, the oldest first. */
  get complaints(): string[] {
    return [...this.#streaks.keys()].flatMap((attempts) => attempts.complaint() ?? []);
  }

  /** `what` is the subject of a sentence, such as "storing the witness". */
  attemptsAt(what: string): Attempts {
    const attempts: Attempts = {
      failed: (error) => {
        const lastMs = this.#clock.monotonic();
        const firstMs = this.#streakOf(attempts)?.firstMs ?? lastMs;
        const cause = messageOf(error).slice(0, LONGEST_CAUSE).replace(/\s+/g, " ");
        this.#streaks.set(attempts, { cause, firstMs, lastMs });
        this.#failures += 1;
      },
      clear: () => void this.#streaks.delete(attempts),
      async watch(attempt) {
        try {
          const result = await attempt;
          attempts.clear();
          return result;
        } catch (error) {
          attempts.failed(error);
          throw error;
        }
      },
      complaint: () => complaintAbout(what, this.#streakOf(attempts)),
    };
    return attempts;
  }

  #streakOf(attempts: Attempts): Streak | undefined {
    const streak = this.#streaks.get(attempts);
    if (streak && this.#clock.monotonic() - streak.lastMs < FORGOTTEN_AFTER_MS) return streak;
    this.#streaks.delete(attempts);
    return undefined;
  }
}

function complaintAbout(what: string, streak: Streak | undefined): string | undefined {
  if (!streak || streak.lastMs - streak.firstMs < FAILURE_MUST_LAST_MS) return undefined;
  return `${what} has failed for ${Math.round((streak.lastMs - streak.firstMs) / 1000)} s: ${streak.cause}`;
}
