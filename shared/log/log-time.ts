// The log's time, and how it is kept from following a wrong clock.
import { EXPIRY_LEVEL } from "../domain/format.ts";
import type { StateView } from "../domain/state.ts";
import type { Clock } from "../support/clock.ts";
import type { LogRecord } from "./record.ts";

/** How far a service's clock may be from the stream's. */
export const MAX_CLOCK_SKEW_MS = 5_000;
/** A record whose stamp is further than this from its decision is void. Part of the stored format. */
export const RECORD_EXPIRES_MS = 15_000;
/** Two records that count are never out of order by more than this. Part of the stored format. */
export const MAX_DISORDER_MS = 2 * RECORD_EXPIRES_MS;

/**
 * The log's time once it holds the record. From level 2, a record's time is one that two clocks agree on, its writer's
 * and the stream's. If that is far before the log's time, the log's time was wrong, and deadlines would wait for it.
 */
export function timeAfter({ timeMs }: StateView, record: LogRecord): number {
  if (record.expired) return timeMs;
  if (record.format >= EXPIRY_LEVEL && record.timeMs < timeMs - MAX_DISORDER_MS) return record.timeMs;
  return Math.max(timeMs, record.timeMs);
}

export const isLogTimeAhead = (clock: Clock, { timeMs }: StateView): boolean =>
  timeMs > clock.now() + MAX_CLOCK_SKEW_MS;

/**
 * A rule's `now`, which is normally not before the log's time. If a wrong stamp has put the log's time ahead, it is the
 * wall clock's time alone, so that the wrong stamp fires no deadline.
 */
export function timeToDecide(clock: Clock, state: StateView): number {
  const now = Math.floor(clock.now());
  return isLogTimeAhead(clock, state) ? now : Math.max(now, state.timeMs);
}
