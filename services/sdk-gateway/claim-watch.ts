import { type Clock, sleep } from "../../shared/support/clock.ts";
import { sameValue } from "../../shared/support/records.ts";
import type { Claim } from "./rules/claim.ts";

export const ROUND_MS = 250;
/** A longer round means that the gateway, the link or the sidecar stood still. */
export const STALL_MS = 1_000;
/** What a new connection gets at least, so that a game whose sidecar was restarted can call again. */
export const RECONNECT_GRACE_MS = 2_000;

export interface ClaimWatchParts {
  clock: Clock;
  /** Makes a round trip to the sidecar. True if it had no call to deliver. */
  isIdle(signal: AbortSignal): Promise<boolean>;
  /** Must not reject. */
  expire(allocations: number, watchedMs: number, signal: AbortSignal): Promise<void>;
}

/**
 * Times a claim over one connection, and a connection lasts only while the gateway is current. Time counts only when
 * a round trip has shown that an Allocate would have arrived.
 */
export class ClaimWatch {
  readonly #parts: ClaimWatchParts;
  readonly #graceEndsMs: number;
  #claim: Claim | undefined;
  #watching: AbortController | undefined;

  constructor(parts: ClaimWatchParts) {
    this.#parts = parts;
    this.#graceEndsMs = parts.clock.monotonic() + RECONNECT_GRACE_MS;
  }

  follow(claim: Claim | undefined): void {
    if (sameValue(claim, this.#claim)) return;
    this.#claim = claim;
    this.#watching?.abort();
    if (!claim) return;
    this.#watching = new AbortController();
    this.#watch(claim, this.#watching.signal);
  }

  async #watch({ allocations, withinMs }: Claim, signal: AbortSignal): Promise<void> {
    const { clock, isIdle, expire } = this.#parts;
    let watchedMs = 0;
    while (!signal.aborted) {
      const beganMs = clock.monotonic();
      await sleep(clock, ROUND_MS, signal);
      if (signal.aborted || !(await isIdle(signal))) continue;
      const roundMs = clock.monotonic() - beganMs;
      if (roundMs > STALL_MS) continue;
      watchedMs += Math.floor(roundMs);
      if (watchedMs >= withinMs && clock.monotonic() >= this.#graceEndsMs) await expire(allocations, watchedMs, signal);
    }
  }
}
