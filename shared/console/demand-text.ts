// A fleet's requests in sentences, for the console and for `explain`.
import type { UncountedReason } from "../domain/requests.ts";
import type { DemandSummary } from "./contract.ts";
import { duration } from "./duration.ts";
import { counted, formatNumber } from "./numbers.ts";

export const describeLength = (ms: number): string => (ms < 1_000 ? "under 1 s" : duration(ms));

/** A share is never rounded to none or to all. */
export function describeShare(part: number, whole: number): string {
  const percent = (100 * part) / whole;
  let decimals = percent > 99 || percent < 1 ? 2 : 1;
  while (part > 0 && part < whole && Number(percent.toFixed(decimals)) % 100 === 0) decimals++;
  return `${Number(percent.toFixed(decimals))}%`;
}

export const WHY_UNCOUNTED: Record<UncountedReason, string> = {
  shadow: "a shadow does not see the requests that Agones gets",
  formatLevel: "a log at format level 1 does not hold them",
};

export const describeUncounted = (reason: UncountedReason): string =>
  `It is not known how many requests found no server, because ${WHY_UNCOUNTED[reason]}.`;

/** Without a capital or a full stop, so that the period can go before it. */
export function describeMissed({ requests, missed }: DemandSummary): string {
  if (requests === 0) return "no request came";
  if (missed === 0) return `every request (${formatNumber(requests)}) found a Ready server at once`;
  return `${formatNumber(missed)} of ${counted(requests, "request")} (${describeShare(missed, requests)}) found no Ready server`;
}

/** What became of the missed requests, and how long the fleet was short. */
export function describeOutcomes(summary: DemandSummary): string[] {
  const { servedLater, meanWaitMs, longestWaitMs, passedOn, neverServed, waiting, refusals, unsuitable } = summary;
  const { shortageCount, shortageMs } = summary;
  const mean = `${describeLength(meanWaitMs)}${servedLater > 1 ? " on average" : ""}`;
  const outcomes = [
    servedLater > 0 && `${formatNumber(servedLater)} got a server later, after ${mean}`,
    passedOn > 0 && `${formatNumber(passedOn)} went to another fleet or cluster`,
    neverServed > 0 && `${formatNumber(neverServed)} never got a server`,
    waiting > 0 && `${counted(waiting, "is", "are")} still waiting`,
  ].filter(Boolean);
  const sentences = [
    outcomes.length > 0 && `${outcomes.join("; ")}.`,
    longestWaitMs >= 1_000 && `The longest wait was ${duration(longestWaitMs)}.`,
    shortageCount > 0 &&
      `The fleet was short of servers for ${describeLength(shortageMs)}, in ${counted(shortageCount, "shortage")}.`,
    refusals > 0 &&
      `${counted(refusals, "call was", "calls were")} refused. A retry without an idempotency key counts as a new request.`,
    unsuitable > 0 &&
      `${counted(unsuitable, "other request")} named the fleet, but asked for what a new server of it does not have.`,
  ];
  return sentences.filter((sentence) => sentence !== false);
}
