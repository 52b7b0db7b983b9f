// What a fleet's demand says at a given moment: how many requests came lately, and how many still lack a server.
import type { Demand, RecentRequests, WaitingRequest } from "./entities.ts";

/** A request's weight in each of the recent counts falls to 1/e in this time, as in a load average. */
export const WINDOW_MS: Readonly<RecentRequests> = {
  minute: 60_000,
  fiveMinutes: 300_000,
  halfHour: 1_800_000,
  day: 86_400_000,
};

/** A caller that was refused is expected back for this long. */
export const RETRY_WINDOW_MS = 60_000;
/** A fleet lists at most this many requests that lack a server. The others are listed as these are served. */
export const MAX_WAITING_REQUESTS = 1_000;
/** An allocator logs its missed requests at most this often. */
export const REPORT_INTERVAL_MS = 1_000;
/** By then, every allocator has reported which waiting request an allocation went to. */
export const REPORT_LAG_MS = 3 * REPORT_INTERVAL_MS;
/** A start that takes longer counts as this long, so that an outage cannot inflate a fleet without limit. */
export const LONGEST_START_MS = 900_000;

const START_WINDOW_MS = 120_000;
/** However long ago they were, the last few starts keep their weight. */
const STARTS_ALWAYS_KEPT = 4;

/** `Math.exp` may differ between machines in its last digit, and all readers must fold the same state. */
export const rounded = (value: number): number => Math.round(value * 1e6) / 1e6;

const decayed = (value: number, elapsedMs: number, windowMs: number): number =>
  value * Math.exp(-Math.max(0, elapsedMs) / windowMs);

/** The recent counts as they stand at `now`, with `added` new requests. */
export function recentRequestsAt({ recent, lastRequestMs }: Demand, now: number, added = 0): RecentRequests {
  const elapsedMs = now - (lastRequestMs ?? now);
  const countOf = (name: keyof RecentRequests) => rounded(decayed(recent[name], elapsedMs, WINDOW_MS[name]) + added);
  return {
    minute: countOf("minute"),
    fiveMinutes: countOf("fiveMinutes"),
    halfHour: countOf("halfHour"),
    day: countOf("day"),
  };
}

/** How many starts the mean start time counts for, beside a new one. */
export function weightOfStarts({ starts }: Demand, now: number): number {
  if (!starts) return 0;
  const { weight, lastMs } = starts;
  return Math.max(decayed(weight, now - lastMs, START_WINDOW_MS), Math.min(weight, STARTS_ALWAYS_KEPT));
}

/** The number of new servers that these requests would fill. */
export const serversFor = (requests: readonly WaitingRequest[]): number =>
  rounded(requests.reduce((sum, { share }) => sum + share, 0));

/** Servers that were just handed out, most likely to requests that are still listed as waiting. */
export const unreportedAt = ({ unreported }: Demand, now: number): number =>
  unreported && now < unreported.untilMs ? unreported.servers : 0;

/** The listed requests that wait, or that were refused in the last `retryWindowMs`. */
export const expectedRequests = ({ waiting }: Demand, now: number, retryWindowMs = RETRY_WINDOW_MS): WaitingRequest[] =>
  waiting.filter(({ untilMs }) => now < untilMs + retryWindowMs);

/** How many servers are needed for those requests, and for recent refusals without a key. */
export function serversAwaited(demand: Demand, now: number, retryWindowMs = RETRY_WINDOW_MS): number {
  const forListed = rounded(serversFor(expectedRequests(demand, now, retryWindowMs)) - unreportedAt(demand, now));
  // Refusals without a key cannot be told from retries, so together they ask for one server.
  const forUnkeyed = demand.unkeyedMs !== undefined && now < demand.unkeyedMs + retryWindowMs ? 1 : 0;
  return Math.max(forListed, forUnkeyed);
}
