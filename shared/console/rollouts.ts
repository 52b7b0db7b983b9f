// The query behind the rollouts view, and what other views show of rollouts.
import type { FailedRollout, Period, QueryParameters, QueryResult, RolloutState, RolloutView } from "./contract.ts";
import { byName, type ConsoleHistory, type FleetHistory, fleetLaneIdOf, pageOf, periodOf, stepAt } from "./history.ts";

const PAGE_SIZE = 10;
const MAX_FAILURES = 200;
const PHASE_ORDER: RolloutState["phase"][] = ["Failed", "Progressing", "Complete"];

const TITLES: Record<string, string> = {
  CanaryRolledBack: "Rolled back",
  CrashLoopBackOff: "Crash loop",
  CreationBackOff: "Fails to start",
  ProgressDeadlineExceeded: "Stalled",
  RollingOut: "Rolling out",
  Scaling: "Rolling out",
  LeavingCordonedNodes: "Leaving cordoned nodes",
};

/** A rollout's reason in people's words. Some need no other: Canary, Paused and Complete. */
export const titleOfReason = (reason: string): string => TITLES[reason] ?? reason;

export function toneOfRollout({ phase, paused }: RolloutState): string {
  if (phase === "Failed") return "bad";
  if (phase === "Complete") return "good";
  return paused ? "warn" : "Allocated";
}

export const revisionOf = (rollout: RolloutView): number | undefined => rollout.revisions[0]?.revision;

/** Whether two views differ in no more than their counts, and the words that give them. */
export const isSameStage = (a: RolloutView | null | undefined, b: RolloutView | null | undefined): boolean =>
  a?.reason === b?.reason &&
  a?.paused === b?.paused &&
  a?.revisions[0]?.revision === b?.revisions[0]?.revision &&
  a?.revisions[0]?.percent === b?.revisions[0]?.percent &&
  a?.canary?.verdict?.timeMs === b?.canary?.verdict?.timeMs;

export const rolloutAt = ({ rollouts }: FleetHistory, timeMs: number): RolloutView | undefined =>
  stepAt(rollouts, timeMs)?.[1] ?? undefined;

function failuresOf({ name, namespace, rollouts }: FleetHistory): FailedRollout[] {
  const failures: FailedRollout[] = [];
  let open: FailedRollout | undefined;
  for (const [timeMs, rollout] of rollouts) {
    if (open && rollout && open.reason === rollout.reason && open.revision === revisionOf(rollout)) continue;
    if (open) open.toMs = timeMs;
    open = undefined;
    if (rollout?.phase !== "Failed") continue;
    const { verdict } = rollout.canary ?? {};
    // A rollback may be older than the history.
    const fromMs = verdict?.is === "RolledBack" ? verdict.timeMs : timeMs;
    open = { name, namespace, revision: revisionOf(rollout), reason: rollout.reason, fromMs };
    failures.push(open);
  }
  return failures;
}

/** The failures that overlap the period, latest first. */
export const failedRolloutsIn = (fleets: FleetHistory[], period: Period): FailedRollout[] =>
  fleets
    .flatMap(failuresOf)
    .filter(({ fromMs, toMs = Infinity }) => fromMs <= period.toMs && toMs >= period.fromMs)
    .sort((a, b) => b.fromMs - a.fromMs)
    .slice(0, MAX_FAILURES);

/** Failed rollouts come first, and complete ones last. */
export function rollouts(history: ConsoleHistory, question: QueryParameters<"rollouts">): QueryResult<"rollouts"> {
  const period = periodOf(history, question);
  const shown = history.fleets
    .filter(
      ({ name, namespace }) => (question.fleet ?? name) === name && (question.namespace ?? namespace) === namespace,
    )
    .flatMap((fleet) => {
      const [asOfMs = 0, rollout] = stepAt(fleet.rollouts, period.atMs) ?? [];
      return rollout ? [{ fleet, rollout, asOfMs, order: PHASE_ORDER.indexOf(rollout.phase) }] : [];
    })
    .sort((a, b) => a.order - b.order || byName(a.fleet, b.fleet));
  return {
    period,
    fleets: pageOf(shown, question.page, PAGE_SIZE, ({ fleet, rollout, asOfMs }) => ({
      id: fleetLaneIdOf(fleet),
      name: fleet.name,
      namespace: fleet.namespace,
      rollout,
      asOfMs,
      verdictMark: fleet.marks.findLast(({ canary, timeMs }) => canary && timeMs === rollout.canary?.verdict?.timeMs)
        ?.id,
    })),
  };
}
