// Estimates a fleet's rate of requests, and the time that a new server will take to start.
import { LONGEST_START_MS, recentRequestsAt, WINDOW_MS, weightOfStarts } from "../demand.ts";
import type { Demand, GameServer, RecentRequests } from "../entities.ts";

/** A new fleet's first request must not look like a flood, so a rate is taken over at least this long. */
const SHORTEST_SPAN_MS = 30_000;
/** A shorter window is believed once its count is this many standard deviations above or below what was expected. */
const DEVIATIONS_TO_RISE = 2.25;
const DEVIATIONS_TO_FALL = 3.15;

export interface RateEstimate {
  perMs: number;
  /** The length of time that the estimate rests on. */
  spanMs: number;
  /** The mean rate of about the last day. */
  dailyPerMs: number;
}

/**
 * Starts from the last half hour, whose count is steady, and moves towards a shorter window as far as that differs by
 * more than chance. `noise` is how many times wider than a Poisson count's the counts' spread is.
 */
export function estimateRate(demand: Demand, now: number, noise: number): RateEstimate {
  const counts = recentRequestsAt(demand, now);
  const observedMs = Math.max(now - demand.sinceMs, SHORTEST_SPAN_MS);
  const spanOf = (name: keyof RecentRequests) => WINDOW_MS[name] * (1 - Math.exp(-observedMs / WINDOW_MS[name]));

  let spanMs = spanOf("halfHour");
  let perMs = counts.halfHour / spanMs;
  for (const name of ["fiveMinutes", "minute"] as const) {
    const windowSpanMs = spanOf(name);
    const expected = perMs * windowSpanMs;
    // A decaying count has half the variance of a plain one.
    const deviation = noise * Math.sqrt((expected + 1) / 2);
    const difference = counts[name] - expected;
    const threshold = deviation * (difference > 0 ? DEVIATIONS_TO_RISE : DEVIATIONS_TO_FALL);
    if (Math.abs(difference) <= threshold) continue;
    const weight = 1 - (threshold / difference) ** 2;
    perMs += (weight * difference) / windowSpanMs;
    spanMs += weight * (windowSpanMs - spanMs);
  }
  return { perMs, spanMs, dailyPerMs: counts.day / spanOf("day") };
}

/**
 * The mean of the recent starts. Servers that are overdue count with their age, so a wait for new nodes shows before
 * any of them is Ready. One that a newer server has overtaken may be stuck, and says nothing of the next start.
 */
export function estimateStartMs(demand: Demand, starting: Iterable<GameServer>, now: number): number {
  const { meanMs = 0, newestCreatedMs = 0 } = demand.starts ?? {};
  let overdueCount = 0;
  let overdueMs = 0;
  for (const { createdMs } of starting) {
    const ageMs = Math.min(now - createdMs, LONGEST_START_MS);
    if (ageMs <= meanMs || createdMs <= newestCreatedMs) continue;
    overdueCount += 1;
    overdueMs += ageMs;
  }
  if (overdueCount === 0) return meanMs;
  const weight = weightOfStarts(demand, now);
  return (meanMs * weight + overdueMs) / (weight + overdueCount);
}
