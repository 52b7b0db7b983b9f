// When a call tries again, and when it gives up.
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { type ApiRequest, abortedError, SilenceError } from "./connection.ts";
import { MatchyardError } from "./errors.ts";
import type { ClientOptions } from "./types.ts";

export const DEFAULT_TIMEOUT_SECONDS = 60;
const MAX_SECONDS = 86_400;
const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 3_000;
/** With less time left, a try would only turn a clear refusal into an unknown outcome. */
const SHORTEST_TRY_MS = 250;
const MAX_PATIENCE = 4;

export interface RetryPolicy extends Pick<ClientOptions, "onRetry"> {
  silenceMs: number;
}

export function millisecondsOf(name: string, seconds: number, min = 0.001, max = MAX_SECONDS): number {
  if (typeof seconds === "number" && seconds >= min && seconds <= max) return seconds * 1000;
  throw new MatchyardError("Invalid", `${name} must be a number from ${min} to ${max}`);
}

/** The retries of one call. */
export class Retries {
  readonly #policy: RetryPolicy;
  readonly #signal: AbortSignal | undefined;
  readonly #deadlineMs: number;
  #pauseMs = FIRST_PAUSE_MS;
  /** Multiplies the silence that is allowed. It grows, or an answer that is merely slow would never be heard. */
  #patience = 1;

  constructor(policy: RetryPolicy, signal: AbortSignal | undefined, timeoutMs: number) {
    this.#policy = policy;
    this.#signal = signal;
    this.#deadlineMs = performance.now() + timeoutMs;
    // Any number of calls may share a signal. Node would warn of a leak from the eleventh on.
    if (signal) setMaxListeners(0, signal);
  }

  /** What bounds the next request. */
  get limits(): Pick<ApiRequest, "signal" | "silenceMs" | "deadlineMs"> {
    return { signal: this.#signal, silenceMs: this.#policy.silenceMs * this.#patience, deadlineMs: this.#deadlineMs };
  }

  async run<Result>(attempt: () => Promise<Result>): Promise<Result> {
    for (;;) {
      try {
        return await attempt();
      } catch (error) {
        await this.pauseAfter(error);
      }
    }
  }

  /** Resolves when it is time for the next try. Throws if there is to be none. */
  async pauseAfter(error: unknown): Promise<void> {
    // Waiting for capacity is the allocator's job, which serves requests in their order of arrival.
    if (!(error instanceof MatchyardError) || !error.retryable || error.reason === "NoCapacity") throw error;
    // At random, so that the clients of an api that restarts do not all return at once.
    const pauseMs = this.#pauseMs * (0.5 + Math.random() / 2);
    if (performance.now() + pauseMs + SHORTEST_TRY_MS >= this.#deadlineMs) {
      throw new MatchyardError(error.reason, `the time for retries is up: ${error.message}`);
    }
    this.#pauseMs = Math.min(this.#pauseMs * 2, LONGEST_PAUSE_MS);
    if (error instanceof SilenceError) this.#patience = Math.min(this.#patience * 2, MAX_PATIENCE);
    this.#policy.onRetry?.(error);
    await sleep(pauseMs, undefined, { signal: this.#signal }).catch(() => Promise.reject(abortedError()));
  }

  /** For a stream that works again. */
  reset(): void {
    this.#pauseMs = FIRST_PAUSE_MS;
    this.#patience = 1;
  }
}
