import type { CachedServer } from "../../shared/sdk/protocol.ts";
import type { Clock } from "../../shared/support/clock.ts";
import { beginVigil, look, pinged, type Vigil, verdict } from "./rules/health.ts";

/** Times the game's pings and calls, for the rules that judge its health. */
export class HealthCheck {
  readonly #clock: Clock;
  /** The calls that the game is waiting for, the oldest first. */
  readonly #awaited = new Set<{ sinceMs: number }>();
  /** Whether the gateway has slowed a call since the last look. */
  #slowed = false;
  #vigil: Vigil;
  /** The game's start as logged, and when it was first seen here. Only the second is safe from a wrong wall clock. */
  #start: { loggedMs: number; seenMs: number } | undefined;

  constructor(clock: Clock, restarted: boolean) {
    this.#clock = clock;
    this.#vigil = beginVigil(restarted, clock.monotonic());
  }

  ping(): void {
    this.#vigil = pinged(this.#vigil, this.#clock.now());
  }

  noteSlowed(): void {
    this.#slowed = true;
  }

  /** The game's silence does not count while it waits for this answer. */
  keepWaiting<T>(answer: Promise<T>): Promise<T> {
    const call = { sinceMs: this.#clock.monotonic() };
    this.#awaited.add(call);
    return answer.finally(() => this.#awaited.delete(call));
  }

  /** Returns the evidence, if it is enough to call the game unhealthy. */
  look({ gameServer, startedMs: loggedMs }: CachedServer): string | undefined {
    const { health } = gameServer.spec;
    const now = this.#clock.monotonic();
    if (loggedMs !== this.#start?.loggedMs)
      this.#start = loggedMs === undefined ? undefined : { loggedMs, seenMs: now };
    const [oldest] = this.#awaited;
    // Many short waits in a row keep a game from pinging just as one long wait does.
    const waitingSinceMs = this.#slowed ? this.#vigil.lookedMs : oldest?.sinceMs;
    this.#slowed = false;
    this.#vigil = look(this.#vigil, { health, startedMs: this.#start?.seenMs, waitingSinceMs }, now);
    return verdict(this.#vigil, health);
  }
}
