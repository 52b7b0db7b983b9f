import { isShadow } from "../../../../shared/domain/shadow.ts";
import { changesOf, foldRecord } from "../../../../shared/log/fold.ts";
import type { LogRecord } from "../../../../shared/log/record.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { Aftermath, nodesWithSuspects } from "../aftermath.ts";
import type { Until } from "../moment.ts";
import type { Recording } from "../recording.ts";
import { Agenda } from "./agenda.ts";
import type { Difference } from "./fates.ts";
import { Hypothesis } from "./hypothesis.ts";
import type { Overrides } from "./policies.ts";

export interface Outcome {
  settings: Overrides;
  differences: Difference[];
  matchesSaved: number;
  matchesLost: number;
  /** Servers whose replayed fate the evidence leaves open. */
  unknown: number;
  assumedReads: number;
}

export interface WhatIf {
  /** One for each policy, in their order. */
  outcomes: Outcome[];
  /** Where the evidence ends. */
  position: number;
  endMs: number;
  /** For how long the recording shows reads, or decisions, to have been overdue. */
  runtimeAwayMs: number;
  migrationAwayMs: number;
}

export interface Scope {
  until?: Until;
  /** Reads on past the time of `until`, to settle the suspicions that are open then. Later ones are left out. */
  settles?: boolean;
  namespace?: string | undefined;
}

/** A shorter wait is ordinary latency. It delays the replay all the same, but is not reported. */
const OUTAGE_AFTER_MS = 5_000;

const hasRead = ({ commits }: LogRecord): boolean =>
  commits.some(({ events }) => events.some(({ type }) => type === "NodeRead"));

function outcomeOf(hypothesis: Hypothesis, namespace: string | undefined): Outcome {
  const { overrides, assumedReads } = hypothesis;
  const orderOf = (difference: Difference) => `${difference.namespace} ${difference.gameServer}`;
  const differences = hypothesis
    .differences()
    .filter((difference) => !namespace || difference.namespace === namespace)
    .sort((a, b) => Number(orderOf(a) > orderOf(b)) - Number(orderOf(a) < orderOf(b)));
  return {
    settings: overrides,
    differences,
    matchesSaved: differences.filter(({ match }) => match === "saved").length,
    matchesLost: differences.filter(({ match }) => match === "lost").length,
    unknown: differences.filter(({ replayed }) => replayed === "unknown").length,
    assumedReads,
  };
}

/**
 * Reruns the migration rules under each policy, in one pass. The replayed services are no more available than the
 * recorded ones: nothing is decided while the recording owes a decision, and nothing is read while it owes a read.
 */
export async function rerun(recording: Recording, policies: readonly Overrides[], until: Until = {}, settles = false) {
  const { base: state } = recording;
  const { position = recording.position, timeMs = Infinity } = until;
  if (position > recording.position) {
    throw new UserError(`there is no position ${position}: the log ends at ${recording.position}`);
  }
  if (position < state.position || timeMs < state.timeMs) {
    const start = `position ${state.position}, ${new Date(state.timeMs).toISOString()}`;
    throw new UserError(`that is before the recording, which begins at ${start}`);
  }
  const hypotheses = policies.map((overrides) => new Hypothesis(state, overrides));
  const recorded = new Agenda(state);
  const away = { runtimeAwayMs: 0, migrationAwayMs: 0 };
  let owedSinceMs: number | undefined;
  let advancedMs = -Infinity;

  function advance(toMs: number): void {
    const now = state.timeMs;
    // A shadow owes no decision. Hindsight allows for its gaps.
    const isDeciding = isShadow(state) || !recorded.nextDecision(now);
    const readDueMs = recorded.nextRead()?.dueMs ?? Infinity;
    owedSinceMs = isDeciding ? undefined : (owedSinceMs ?? now);
    const overdueMs = (dueMs: number) => (toMs - dueMs > OUTAGE_AFTER_MS ? toMs - Math.max(now, dueMs, advancedMs) : 0);
    away.runtimeAwayMs += overdueMs(readDueMs);
    away.migrationAwayMs += overdueMs(owedSinceMs ?? Infinity);
    advancedMs = toMs;
    for (const hypothesis of hypotheses) {
      if (isDeciding) hypothesis.settle();
      hypothesis.assumeReads(Math.min(toMs, readDueMs), isDeciding);
    }
  }

  let aftermath: Aftermath | undefined;
  function isUnsettledAt(laterMs: number): boolean {
    if (!settles) return false;
    // The last instant may have settled it, once the replayed rules have had their say.
    if (laterMs > state.timeMs) advance(Math.max(timeMs, state.timeMs));
    if (!aftermath) {
      for (const hypothesis of hypotheses) hypothesis.takeNoNewCases();
      aftermath = new Aftermath(timeMs, () => [
        ...nodesWithSuspects(state),
        ...hypotheses.flatMap((hypothesis) => hypothesis.unsettledNodes()),
      ]);
    }
    return aftermath.lastsUntil(laterMs);
  }

  let lastKnownMs: number | undefined;
  for await (const record of recording.records) {
    if (record.position > position) break;
    if (record.timeMs > timeMs && !isUnsettledAt(record.timeMs)) {
      lastKnownMs = timeMs;
      break;
    }
    // Changes within one instant are seen together.
    if (record.timeMs > state.timeMs || hasRead(record)) advance(Math.max(record.timeMs, state.timeMs));
    const folded = foldRecord(state, record);
    if (!isShadow(state)) for (const change of changesOf(folded)) recorded.note(change);
    const at = { position: folded.position, timeMs: folded.timeMs };
    for (const hypothesis of hypotheses) for (const commit of folded.commits) hypothesis.follow(commit, at);
  }
  if (lastKnownMs === undefined && state.position < position) {
    throw new UserError(`the log broke off at position ${state.position} of ${position}`);
  }
  if (lastKnownMs === undefined && recording.endMs > timeMs && isUnsettledAt(recording.endMs)) {
    lastKnownMs = recording.endMs;
  }
  lastKnownMs ??= until.position === undefined ? Math.min(timeMs, recording.endMs) : state.timeMs;
  const endMs = Math.max(lastKnownMs, state.timeMs);
  advance(endMs);
  return { hypotheses, position: state.position, endMs, ...away };
}

export async function replayUnder(
  recording: Recording,
  policies: readonly Overrides[],
  { until, settles, namespace }: Scope = {},
): Promise<WhatIf> {
  const { hypotheses, ...evidence } = await rerun(recording, policies, until, settles);
  return { outcomes: hypotheses.map((hypothesis) => outcomeOf(hypothesis, namespace)), ...evidence };
}
