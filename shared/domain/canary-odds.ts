// The sequential test that compares a canary's matches with the stable revision's. docs/design/canaries.md has the
// reasoning, and how well it does.
import type { z } from "zod";
import type { Canary, MatchCounts } from "./entities.ts";
import { type CanaryEvidence, canaryPolicySchema } from "./events.ts";
import { definePolicy } from "./policy.ts";
import type { StateView } from "./state.ts";

export type CanaryPolicy = z.infer<typeof canaryPolicySchema>;

export const canaryPolicy = definePolicy("canary", canaryPolicySchema);

/** Before any match, the stable build is taken to lose 2%, with the weight of 15 matches. */
const PRIOR = { lost: 0.3, matches: 15 };
/** A worse build is taken to lose matches at one of these multiples of the stable build's rate. */
const WORSE_BY = [4, 30];
/** This keeps the odds within what JSON can hold. */
const MAX_LOG_ODDS = 100;

export const runningMatches = ({ started, finished, lost, excluded }: MatchCounts): number =>
  Math.max(0, started - finished - lost - excluded);

export const withRunning = (counts: MatchCounts) => ({ ...counts, running: runningMatches(counts) });

/** The matches that the build has had a chance to lose. Both sides count from the same time, so their ages match. */
const exposure = (counts: MatchCounts): number => counts.finished + counts.lost + runningMatches(counts);

const oddsFrom = (logOdds: number): number => Math.exp(Math.min(logOdds, MAX_LOG_ODDS));

/** The last digits of a logarithm may differ between versions of Node, and a replay must give the same verdict. */
const rounded = (odds: number): number => Number(odds.toPrecision(4));

/** A Bayes factor for losses that come at a steady rate, with the stable build's unknown rate integrated out. */
function oddsOfWorse(stable: MatchCounts, canary: MatchCounts): number {
  const stableWeight = PRIOR.matches + exposure(stable);
  const losses = PRIOR.lost + stable.lost + canary.lost;
  let sum = 0;
  for (const multiple of WORSE_BY) {
    const dilution = (stableWeight + exposure(canary)) / (stableWeight + multiple * exposure(canary));
    sum += oddsFrom(canary.lost * Math.log(multiple) + losses * Math.log(dilution));
  }
  return sum / WORSE_BY.length;
}

/** What one finished match and one lost match each add to the logarithm of the odds that the builds are the same. */
function weightsFor(stable: MatchCounts, { marginPercent }: CanaryPolicy): { finished: number; lost: number } {
  const margin = marginPercent / 100;
  const sameRate = Math.min((stable.lost + PRIOR.lost) / (exposure(stable) + PRIOR.matches), 0.95 - margin);
  const worseRate = sameRate + margin;
  return { finished: Math.log((1 - sameRate) / (1 - worseRate)), lost: Math.log(sameRate / worseRate) };
}

/** Wald's likelihood ratio. It counts only matches that have ended, since a running one is not yet a success. */
function logOddsOfSame({ stable, canary }: Canary, policy: CanaryPolicy): number {
  const weights = weightsFor(stable, policy);
  return canary.finished * weights.finished + canary.lost * weights.lost;
}

export type CanaryAssessment = Pick<CanaryEvidence, "oddsOfWorse" | "oddsOfSame"> &
  (
    | { is: "worse" | "same" }
    /** It would pass if this many more of its matches finished, and none were lost. */
    | { is: "needsMatches"; count: number }
    /** It has lost more than its share of matches, though not clearly so. */
    | { is: "doubtful" }
    /** It would pass, but some of its first matches are running. After `untilMs` they are not waited for. */
    | { is: "awaitsFirstMatches"; untilMs: number | undefined }
  );

export function assessCanary(counts: Canary, policy: CanaryPolicy, now: number): CanaryAssessment {
  const { stable, canary, firstRunning, firstStartedByMs } = counts;
  const logOdds = logOddsOfSame(counts, policy);
  const odds = { oddsOfWorse: rounded(oddsOfWorse(stable, canary)), oddsOfSame: rounded(oddsFrom(logOdds)) };
  if (odds.oddsOfWorse >= policy.rollbackOdds && canary.lost >= policy.minLostMatches) return { is: "worse", ...odds };
  if (odds.oddsOfSame < policy.promotionOdds) {
    const count = Math.ceil((Math.log(policy.promotionOdds) - logOdds) / weightsFor(stable, policy).finished);
    return { is: "needsMatches", count: Math.max(1, count), ...odds };
  }
  if (odds.oddsOfWorse > 1) return { is: "doubtful", ...odds };
  const untilMs = firstStartedByMs && firstStartedByMs + policy.longestMatchSeconds * 1_000;
  const isWaiting = firstRunning > 0 && (untilMs === undefined || now < untilMs);
  return isWaiting ? { is: "awaitsFirstMatches", untilMs, ...odds } : { is: "same", ...odds };
}

/** The defaults of the settings. They hold until the fleet service, at its start, has logged its own. */
export const DEFAULT_CANARY_POLICY: CanaryPolicy = {
  rollbackOdds: 60,
  minLostMatches: 3,
  promotionOdds: 100,
  marginPercent: 10,
  longestMatchSeconds: 7_200,
};

export const canaryPolicyOf = (state: StateView): CanaryPolicy => canaryPolicy.of(state) ?? DEFAULT_CANARY_POLICY;
