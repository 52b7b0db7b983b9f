import type { CachedServer } from "../../shared/sdk/protocol.ts";
import type { Clock } from "../../shared/support/clock.ts";
import {
  countElapsedTime,
  type HealthState,
  initialHealthState,
  recordPing,
  unhealthyEvidence,
} from "./rules/health.ts";

/** Times the game's pings and calls, for the rules that judge its health. */
export class HealthCheck {
  readonly #clock: Clock;
  /** The calls that the game is waiting for, the oldest first. */
  readonly #pendingCalls = new Set<{ sinceMs: number }>();
  /** Whether the gateway has slowed a call since the last check. */
  #slowed = false;
  #state: HealthState;
  /** The game's start as logged, and when it was first seen here. Only the second is safe from a wrong wall clock. */
  #gameStart: { loggedMs: number; seenMs: number } | undefined;

  constructor(clock: Clock, restarted: boolean) {
    this.#clock = clock;
    this.#state = initialHealthState(restarted, clock.monotonic());
  }

  ping(): void {
    this.#state = recordPing(this.#state, this.#clock.now());
  }

  noteSlowed(): void {
    this.#slowed = true;
  }

  /** The game's silence does not count while it waits for this answer. */
  excuseWhilePending<T>(answer: Promise<T>): Promise<T> {
    const call = { sinceMs: this.#clock.monotonic() };
    this.#pendingCalls.add(call);
    return answer.finally(() => this.#pendingCalls.delete(call));
  }

  /** Returns the evidence, if it is enough to call the game unhealthy. */
  evaluate({ gameServer, startedMs: loggedMs }: CachedServer): string | undefined {
    const { health } = gameServer.spec;
    const now = this.#clock.monotonic();
    if (loggedMs !== this.#gameStart?.loggedMs) {
      this.#gameStart = loggedMs === undefined ? undefined : { loggedMs, seenMs: now };
    }
    const [oldest] = this.#pendingCalls;
    // Many short waits in a row keep a game from pinging just as one long wait does.
    const waitingSinceMs = this.#slowed ? this.#state.checkedMs : oldest?.sinceMs;
    this.#slowed = false;
    this.#state = countElapsedTime(this.#state, { health, startedMs: this.#gameStart?.seenMs, waitingSinceMs }, now);
    return unhealthyEvidence(this.#state, health);
  }
}
