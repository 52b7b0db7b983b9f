// The sentences about a fleet's requests, and about an autoscaler's availability target.
import { availabilityTargetIn } from "../../../../shared/agones/autoscaler-annotations.ts";
import { plainPoliciesOf } from "../../../../shared/agones/autoscaler-spec.ts";
import type { DemandSummary, Shortage } from "../../../../shared/console/contract.ts";
import { longestShortages } from "../../../../shared/console/demand-tally.ts";
import {
  describeLength,
  describeMissed,
  describeOutcomes,
  describeShare,
  describeUncounted,
  WHY_UNCOUNTED,
} from "../../../../shared/console/demand-text.ts";
import { counted } from "../../../../shared/console/numbers.ts";
import { describeTime } from "../../../../shared/domain/describe.ts";
import type { Autoscaler } from "../../../../shared/domain/entities.ts";
import type { TrackedDemand } from "./demand-tracker.ts";

const SHORTAGES_SHOWN = 5;

const describePeriod = ({ fromMs, toMs }: DemandSummary): string =>
  `From ${describeTime(fromMs)} to ${describeTime(toMs)}`;

function describeShortage({ fromMs, toMs, lengthMs, missed, ongoing }: Shortage): string {
  const end = ongoing ? "and not over" : `to ${describeTime(toMs)}`;
  return `Shortage from ${describeTime(fromMs)} ${end}: ${describeLength(lengthMs)}, ${counted(missed, "request")}.`;
}

export function aboutRequests({ summary, uncounted, isNarrowed }: TrackedDemand): string[] {
  if (!summary) return uncounted ? [describeUncounted(uncounted)] : [];
  // A fleet that has never been asked for a server has nothing to tell.
  if (summary.requests + summary.unsuitable + summary.shortageCount === 0 && !isNarrowed && !uncounted) return [];
  const sentences = [`${describePeriod(summary)}, ${describeMissed(summary)}.`];
  if (uncounted) sentences.push(`Earlier requests are not counted, because ${WHY_UNCOUNTED[uncounted]}.`);
  sentences.push(...describeOutcomes(summary));
  sentences.push(...longestShortages(summary.shortages, SHORTAGES_SHOWN).map(describeShortage));
  const left = summary.shortageCount - SHORTAGES_SHOWN;
  if (left > 0) sentences.push(`${counted(left, "other shortage is", "other shortages are")} listed by -o json.`);
  return sentences;
}

/** The autoscaler's target if it has one, and the share of requests that got a server at once. */
export function aboutAvailability({ annotations, spec }: Autoscaler, { summary, uncounted }: TrackedDemand): string[] {
  const hasBuffer = plainPoliciesOf(spec.policy).some(({ type }) => type === "Buffer");
  const percent = hasBuffer ? availabilityTargetIn(annotations) : undefined;
  const target =
    percent === undefined ? [] : [`Its target is that ${percent}% of requests get a Ready server at once.`];
  if (!summary) return uncounted ? [...target, describeUncounted(uncounted)] : target;
  const { requests, missed } = summary;
  const achieved =
    requests === 0
      ? "no request came"
      : `${describeShare(requests - missed, requests)} of ${counted(requests, "request")} got a Ready server at once`;
  const more = missed > 0 ? ` \`explain fleet/${spec.fleetName}\` tells of the rest.` : "";
  return [...target, `${describePeriod(summary)}, ${achieved}.${more}`];
}
