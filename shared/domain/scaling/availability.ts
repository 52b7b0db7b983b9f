// How many idle servers an availability target needs. docs/design/availability.md gives the reasoning.
//
// Each server that is handed out is replaced at once. So a request misses if the requests of the last start time have
// used up the whole buffer, and the buffer must be a high quantile of their number.
import type { TargetCorrection } from "../../agones/autoscaler-spec.ts";
import { rounded } from "../demand.ts";
import type { Demand } from "../entities.ts";
import { estimateRate, type RateEstimate } from "./forecast.ts";

/** The rule aims at this part of the misses that the target allows, so that chance seldom takes it over the target. */
const AIM = 0.95;
/** After this long without a request, a fleet keeps only its floor. */
const UNUSED_AFTER_MS = 3_600_000;
/** The limits on how far the allowed share of misses moves between busy and quiet hours. */
const BUSY_FACTOR = 0.5;
const QUIET_FACTOR = 3;

/** These four are in standard deviations of the number of requests in one start time. */
const CORRECTION_PER_MISS = 0.04;
const LOWEST_CORRECTION = -0.5;
const HIGHEST_CORRECTION = 10;
/** An outage misses any number of requests, and says little about the next day. */
const MAX_CORRECTION_PER_SHORTAGE = 0.8;

const within = (value: number, min: number, max: number): number => Math.min(Math.max(value, min), max);

const allowedShareOf = (targetPercent: number): number => (1 - targetPercent / 100) * AIM;

/** The z that a normal variable exceeds with probability `tail`, to 0.003 (Abramowitz and Stegun, 26.2.22). */
function normalQuantile(tail: number): number {
  const t = Math.sqrt(-2 * Math.log(tail));
  return t - (2.30753 + 0.27061 * t) / (1 + 0.99229 * t + 0.04481 * t * t);
}

/** A spare server saves more requests in a busy hour than in a quiet one, so the misses are moved to the quiet ones. */
function allowedShareNow(targetPercent: number, { perMs, dailyPerMs }: RateEstimate): number {
  const factor = perMs > 0 ? within(Math.sqrt(dailyPerMs / perMs), BUSY_FACTOR, QUIET_FACTOR) : QUIET_FACTOR;
  return Math.min(0.5, allowedShareOf(targetPercent) * factor);
}

export interface TargetBuffer {
  servers: number;
  requestsPerMinute: number;
  startMs: number;
}

export function bufferForTarget(
  demand: Demand,
  { targetPercent, correction, startMs }: { targetPercent: number; correction: number; startMs: number },
  now: number,
): TargetBuffer {
  if (demand.lastRequestMs === undefined || now - demand.lastRequestMs >= UNUSED_AFTER_MS) {
    return { servers: 0, requestsPerMinute: 0, startMs };
  }
  const rate = estimateRate(demand, now, 1 + Math.max(0, correction));
  const mean = rate.perMs * startMs;
  // The second term is the uncertainty of the rate itself, which matters in a surge and in a new fleet.
  const variance = mean + (mean * startMs) / (2 * rate.spanMs);
  const z = Math.max(0, normalQuantile(allowedShareNow(targetPercent, rate)) + correction);
  // The last term makes a normal quantile into a Poisson one (Cornish and Fisher).
  const quantile = mean + z * Math.sqrt(variance) + (z * z - 1) / 6;
  return { servers: Math.max(1, Math.ceil(rounded(quantile))), requestsPerMinute: rate.perMs * 60_000, startMs };
}

/** Passes over the requests since `earlier`, because their misses were not the target's doing. */
export const withoutLearning = (earlier: TargetCorrection | undefined, demand: Demand): TargetCorrection => ({
  deviations: earlier?.deviations ?? 0,
  beforeShortage: earlier?.beforeShortage ?? 0,
  requests: demand.requests,
  missed: demand.missed,
});

/** Raises the correction for each miss beyond those allowed since `earlier`, and lowers it for each one fewer. */
export function correctionAfter(
  earlier: TargetCorrection | undefined,
  demand: Demand,
  targetPercent: number,
  { requestsPerMinute, startMs }: TargetBuffer,
): TargetCorrection {
  const requests = demand.requests - (earlier?.requests ?? 0);
  const missed = demand.missed - (earlier?.missed ?? 0);
  // The totals fall if the fleet is made anew.
  if (!earlier || requests < 0 || missed < 0) return withoutLearning(earlier, demand);
  if (requests === 0 && missed === 0) return earlier;

  // In a large fleet misses come in runs, of about half a standard deviation.
  const runLength = Math.max(1, Math.sqrt((requestsPerMinute * startMs) / 60_000) / 2);
  const step = ((missed - requests * allowedShareOf(targetPercent)) * CORRECTION_PER_MISS) / runLength;
  const highest = Math.min(HIGHEST_CORRECTION, earlier.beforeShortage + MAX_CORRECTION_PER_SHORTAGE);
  const deviations = rounded(within(earlier.deviations + step, LOWEST_CORRECTION, highest));
  const isShortageOver = step <= 0;
  return {
    ...withoutLearning(earlier, demand),
    deviations,
    beforeShortage: isShortageOver ? deviations : earlier.beforeShortage,
  };
}
