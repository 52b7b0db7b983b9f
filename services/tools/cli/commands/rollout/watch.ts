// Asks for a rollout's status until it is complete, has failed, or the time is up.
import type { RolloutStatus } from "../../../../../shared/domain/rollout-status.ts";
import { type Clock, sleep } from "../../../../../shared/support/clock.ts";
import { UserError } from "../../../../../shared/support/errors.ts";
import { ApiError, ConnectionError } from "../../client.ts";

const POLL_MS = 500;
/** A request may outlast the watch's own time-out by this much, so that even the shortest watch gets one answer. */
const REQUEST_TIMEOUT_MS = 10_000;
const LONGEST_OUTAGE_MS = 60_000;

/** What the api answers while it is overloaded or has no log, and what a proxy answers while the api is away. */
const PASSING_STATUSES = [429, 502, 503, 504];

export interface Watch {
  clock: Clock;
  timeoutMs: number;
  read(timeoutMs: number): Promise<RolloutStatus>;
  /** It is called whenever the message changes. */
  onProgress(message: string): void;
  onOutage(cause: string): void;
}

const mayPass = (error: unknown): error is UserError =>
  error instanceof ConnectionError || (error instanceof ApiError && PASSING_STATUSES.includes(error.status));

async function watchUntil(
  isOver: (status: RolloutStatus) => boolean,
  { clock, timeoutMs, read, onProgress, onOutage }: Watch,
): Promise<RolloutStatus> {
  const deadlineMs = clock.monotonic() + timeoutMs;
  let lastMessage: string | undefined;
  let outageEndMs: number | undefined;
  for (;;) {
    try {
      const status = await read(REQUEST_TIMEOUT_MS);
      outageEndMs = undefined;
      if (isOver(status)) return status;
      if (status.message !== lastMessage) onProgress(status.message);
      lastMessage = status.message;
      if (clock.monotonic() >= deadlineMs) return status;
    } catch (error) {
      if (!mayPass(error)) throw error;
      if (outageEndMs === undefined) onOutage(error.message);
      outageEndMs ??= clock.monotonic() + LONGEST_OUTAGE_MS;
      if (clock.monotonic() >= Math.min(deadlineMs, outageEndMs)) {
        const lastSeen = lastMessage === undefined ? "" : `; it was last seen as: ${lastMessage}`;
        throw new UserError(`the state of the rollout is unknown: ${error.message}${lastSeen}`);
      }
    }
    await sleep(clock, Math.min(POLL_MS, deadlineMs - clock.monotonic()));
  }
}

/** Resolves with the last status, which is still `Progressing` if the time ran out. */
export const watchRollout = (watch: Watch): Promise<RolloutStatus> =>
  watchUntil(({ phase }) => phase !== "Progressing", watch);

/** Watches a complete rollout for the whole time, and resolves with its failure if one shows. */
export async function watchForFailure(watch: Watch): Promise<RolloutStatus | undefined> {
  const hasFailed = ({ phase }: RolloutStatus) => phase === "Failed";
  const last = await watchUntil(hasFailed, { ...watch, onProgress() {} });
  return hasFailed(last) ? last : undefined;
}
