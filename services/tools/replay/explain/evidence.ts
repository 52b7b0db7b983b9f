// What a logged decision rested on, a line for each part.
import { runningMatches } from "../../../../shared/domain/canary-odds.ts";
import { describeEvidence, describeTime } from "../../../../shared/domain/describe.ts";
import type { MatchCounts } from "../../../../shared/domain/entities.ts";
import type { MovedFrom } from "../incidents.ts";
import type { TimelineLine } from "./explanation.ts";

function migrationLines({ evidence, movedFrom, braked }: TimelineLine): string[] {
  if (!evidence) return [];
  if (!movedFrom) return [...describeEvidence(evidence), ...(braked ? ["brake:      on"] : [])];
  // Addresses, deadlines and the brake play no part in such a verdict, and would seem to speak against it.
  const describeNode = ({ nodeName, nodeUid }: MovedFrom) => (nodeUid ? `${nodeName} (UID ${nodeUid})` : nodeName);
  const proof = movedFrom.nodeName === evidence.nodeName ? "a new UID" : "another node";
  return [
    `started on: ${describeNode(movedFrom)}`,
    `found on:   ${describeNode(evidence)}`,
    `rule:       ${proof} is proof by itself, whatever the addresses, so no grace period applies`,
  ];
}

const describeSide = (revision: number, counts: MatchCounts): string =>
  `revision ${revision}: ${counts.finished} finished, ${counts.lost} lost by the build, ` +
  `${counts.excluded} cut short by something else, ${runningMatches(counts)} running`;

function canaryLines({ canaryEvidence }: TimelineLine): string[] {
  if (!canaryEvidence) return [];
  const { revision, canary, stableRevision, stable, oddsOfWorse, oddsOfSame, policy } = canaryEvidence;
  return [
    `canary:     ${describeSide(revision, canary)}`,
    `stable:     ${describeSide(stableRevision, stable)}`,
    `odds:       ${oddsOfWorse} to 1 that the canary is worse, ${oddsOfSame} to 1 that it is as good`,
    `policy:     roll back at ${policy.rollbackOdds} to 1 with at least ${policy.minLostMatches} lost, ` +
      `promote at ${policy.promotionOdds} to 1 with a margin of ${policy.marginPercent}%`,
  ];
}

function crashLoopLines({ crashLoopEvidence }: TimelineLine): string[] {
  if (!crashLoopEvidence) return [];
  const { sinceMs, readied, crashed, mustLiveMs } = crashLoopEvidence;
  return [
    `servers:    ${readied} became Ready since ${describeTime(sinceMs)}, and ${crashed} of them died soon after`,
    `next try:   one server, which must live for ${Math.floor(mustLiveMs / 1_000)} s after Ready, or finish a match`,
  ];
}

export const evidenceLines = (line: TimelineLine): string[] =>
  [migrationLines, canaryLines, crashLoopLines].flatMap((linesOf) => linesOf(line));
