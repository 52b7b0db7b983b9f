// Work that is retried for ever must not fail in silence. What is reported here shows in /ready and in the metrics.
import type { Clock } from "../support/clock.ts";
import { messageOf } from "../support/errors.ts";

/** Longer than an election of NATS or a restart of an API server usually takes. */
export const FAILURE_MUST_LAST_MS = 30_000;
/** Work that nobody has tried for this long is no longer wanted. */
export const FORGOTTEN_AFTER_MS = 120_000;
const MAX_CAUSE_LENGTH = 300;

/** Failures with no success between them. */
interface FailureStreak {
  cause: string;
  firstMs: number;
  lastMs: number;
}

/** The attempts at one piece of work. */
export interface AttemptTracker {
  failed(error: unknown): void;
  /** Call it when the work has succeeded, or is no longer needed. */
  clear(): void;
  /** Records whether the attempt succeeds or fails, and passes its result on. */
  watch<T>(attempt: Promise<T>): Promise<T>;
  /** Says what is wrong, once the failures have lasted for `FAILURE_MUST_LAST_MS`. */
  complaint(): string | undefined;
}

/**
 * The work of one service that keeps failing. That alone leaves the service ready: one bad object must not cost the
 * others their allocator or their webhook. A service whose whole job fails gives the complaint as its `notReadyReason`.
 */
export class FailingWork {
  readonly #clock: Clock;
  readonly #streaks = new Map<AttemptTracker, FailureStreak>();
  #failures = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** How many attempts have failed so far. */
  get failures(): number {
    return this.#failures;
  }

  /** A sentence for each piece of work that keeps failing, the oldest first. */
  get complaints(): string[] {
    return [...this.#streaks.keys()].flatMap((attempts) => attempts.complaint() ?? []);
  }

  /** `what` is the subject of a sentence, such as "storing the witness". */
  attemptsAt(what: string): AttemptTracker {
    const attempts: AttemptTracker = {
      failed: (error) => {
        const lastMs = this.#clock.monotonic();
        const firstMs = this.#streakOf(attempts)?.firstMs ?? lastMs;
        const cause = messageOf(error).slice(0, MAX_CAUSE_LENGTH).replace(/\s+/g, " ");
        this.#streaks.set(attempts, { cause, firstMs, lastMs });
        this.#failures += 1;
      },
      clear: () => {
        this.#streaks.delete(attempts);
      },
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

  #streakOf(attempts: AttemptTracker): FailureStreak | undefined {
    const streak = this.#streaks.get(attempts);
    if (streak && this.#clock.monotonic() - streak.lastMs < FORGOTTEN_AFTER_MS) return streak;
    this.#streaks.delete(attempts);
    return undefined;
  }
}

function complaintAbout(what: string, streak: FailureStreak | undefined): string | undefined {
  if (!streak) return undefined;
  const lastedMs = streak.lastMs - streak.firstMs;
  if (lastedMs < FAILURE_MUST_LAST_MS) return undefined;
  return `${what} has failed for ${Math.round(lastedMs / 1000)} s: ${streak.cause}`;
}
