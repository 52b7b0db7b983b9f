// The events of a canary's verdict, and its progress in words. The canary rule and operators' commands share these.
import { assessCanary, type CanaryAssessment, type CanaryPolicy, runningMatches } from "./canary-odds.ts";
import type { Canary, Fleet, MatchCounts } from "./entities.ts";
import type { Event, EventOf } from "./events.ts";
import { FIRST_MATCHES } from "./evolve/canary-counts.ts";
import { currentRevisionOf, stableRevisionOf } from "./rollout.ts";

export type CanaryVerdict = EventOf<"CanaryPromoted" | "CanaryRolledBack">;

export const isCanaryVerdict = (event: Event | undefined): event is CanaryVerdict =>
  event?.type === "CanaryPromoted" || event?.type === "CanaryRolledBack";

/** A fleet's canary, with the numbers of the two revisions that it compares. */
export interface CanaryTrial {
  fleet: Fleet;
  counts: Canary;
  revision: number;
  stableRevision: number;
}

export function canaryTrialOf(fleet: Fleet): CanaryTrial | undefined {
  const counts = fleet.rollout?.canary;
  const current = currentRevisionOf(fleet);
  const stable = stableRevisionOf(fleet);
  return counts && current && stable && { fleet, counts, revision: current.number, stableRevision: stable.number };
}

const matchOrMatches = (count: number): string => (count === 1 ? "match" : "matches");

function describeSide(revision: number, counts: MatchCounts): string {
  const running = runningMatches(counts);
  const ended = counts.finished + counts.lost;
  const text = `revision ${revision} lost ${counts.lost} of ${ended} ${matchOrMatches(ended)}`;
  return running > 0 ? `${text} (with ${running} more running)` : text;
}

export const describeCounts = ({ counts, revision, stableRevision }: CanaryTrial): string =>
  `${describeSide(revision, counts.canary)}, and ${describeSide(stableRevision, counts.stable)}`;

const describeOdds = (odds: number): string => (odds >= 1e6 ? "over a million to 1" : `${Math.floor(odds)} to 1`);

export function describeAssessment({ counts }: CanaryTrial, assessment: CanaryAssessment): string {
  switch (assessment.is) {
    case "worse":
      return `the odds that it is worse are ${describeOdds(assessment.oddsOfWorse)}`;
    case "same":
      return `the odds that it is as good are ${describeOdds(assessment.oddsOfSame)}`;
    case "needsMatches":
      return `waiting for about ${assessment.count} more ${matchOrMatches(assessment.count)} to finish on it`;
    case "doubtful":
      return "waiting for more matches, since it has lost more than its share, but not clearly so";
    case "awaitsFirstMatches":
      return `waiting for ${counts.firstRunning} of its first ${FIRST_MATCHES} matches to end`;
  }
}

/** `cause` is for a verdict that the test did not bring. It holds the evidence of the moment all the same. */
export function canaryVerdict(
  type: CanaryVerdict["type"],
  trial: CanaryTrial,
  policy: CanaryPolicy,
  now: number,
  cause?: { reason: string; message: string },
): CanaryVerdict {
  const { fleet, counts, revision, stableRevision } = trial;
  const assessment = assessCanary(counts, policy, now);
  const { oddsOfWorse, oddsOfSame } = assessment;
  return {
    type,
    entity: fleet.key,
    revision,
    reason: cause?.reason ?? "Evidence",
    message: `${describeCounts(trial)}; ${cause?.message ?? describeAssessment(trial, assessment)}`,
    evidence: { stableRevision, stable: counts.stable, canary: counts.canary, oddsOfWorse, oddsOfSame, policy },
  };
}
