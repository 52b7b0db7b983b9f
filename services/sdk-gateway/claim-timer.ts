import { type Clock, sleep } from "../../shared/support/clock.ts";
import { sameValue } from "../../shared/support/records.ts";
import type { Claim } from "./rules/claim.ts";

const ROUND_INTERVAL_MS = 250;
/** A longer round means that the gateway, the link or the sidecar stood still, so it is not counted. */
const MAX_ROUND_MS = 1_000;
/** No claim expires this soon after connecting, so that a game whose sidecar was restarted can call again. */
const RECONNECT_GRACE_MS = 2_000;

interface ClaimTimerOptions {
  clock: Clock;
  /** Makes a round trip to the sidecar. Resolves to true if the sidecar had no call to deliver. */
  isIdle(signal: AbortSignal): Promise<boolean>;
  /** Shuts the server down. It must not reject. */
  expire(allocations: number, watchedMs: number, signal: AbortSignal): Promise<void>;
}

/**
 * Measures how long a game has left its allocation unconfirmed. An outage must not count against the game, so time is
 * counted in short rounds, and only when a round trip has shown that a call to Allocate would have arrived. A timer
 * lasts as long as one connection, and a connection lasts only while the gateway is up to date with the log.
 */
export class ClaimTimer {
  readonly #options: ClaimTimerOptions;
  readonly #graceEndsMs: number;
  #claim: Claim | undefined;
  #timing: AbortController | undefined;

  constructor(options: ClaimTimerOptions) {
    this.#options = options;
    this.#graceEndsMs = options.clock.monotonic() + RECONNECT_GRACE_MS;
  }

  /** Starts again from 0 if the claim has changed, and stops if there is none. */
  track(claim: Claim | undefined): void {
    if (sameValue(claim, this.#claim)) return;
    this.#claim = claim;
    this.#timing?.abort();
    if (!claim) return;
    this.#timing = new AbortController();
    this.#run(claim, this.#timing.signal);
  }

  async #run({ allocations, withinMs }: Claim, signal: AbortSignal): Promise<void> {
    const { clock, isIdle, expire } = this.#options;
    let watchedMs = 0;
    while (!signal.aborted) {
      const roundStartMs = clock.monotonic();
      await sleep(clock, ROUND_INTERVAL_MS, signal);
      if (signal.aborted || !(await isIdle(signal))) continue;
      const roundMs = clock.monotonic() - roundStartMs;
      if (roundMs > MAX_ROUND_MS) continue;
      watchedMs += Math.floor(roundMs);
      if (watchedMs >= withinMs && clock.monotonic() >= this.#graceEndsMs) await expire(allocations, watchedMs, signal);
    }
  }
}
