// `matchyard replay --set canary.…`: which verdict would each canary have had under other thresholds, and when?
import {
  assessCanary,
  type CanaryPolicy,
  canaryPolicy,
  canaryPolicyOf,
} from "../../../../shared/domain/canary-odds.ts";
import {
  type CanaryTrial,
  type CanaryVerdict,
  canaryTrialOf,
  describeAssessment,
  describeCounts,
  isCanaryVerdict,
} from "../../../../shared/domain/canary-verdicts.ts";
import type { Fleet, MatchCounts } from "../../../../shared/domain/entities.ts";
import { type Change, evolve } from "../../../../shared/domain/evolve/evolve.ts";
import { type EntityKey, kindOf } from "../../../../shared/domain/keys.ts";
import { dryRun } from "../../../../shared/domain/rule.ts";
import type { State } from "../../../../shared/domain/state.ts";
import { changesOf, foldRecord } from "../../../../shared/log/fold.ts";
import type { LogRecord } from "../../../../shared/log/record.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { canaryController } from "../../../fleet/rules/canary.ts";
import type { Recording } from "../recording.ts";
import { checkUntil, type ReplayScope } from "./what-if.ts";

/** The settings that replace the logged ones. */
export type CanaryOverrides = Partial<CanaryPolicy>;

/** How a canary ended, in the recording or in a replay. */
export interface CanaryOutcome {
  verdict: "Promoted" | "RolledBack" | "None";
  /** The time of the verdict. Without one, the time at which the comparison ended. */
  time: string;
  /** A verdict's reason. Without one, what ended the comparison: `RecordedVerdict`, `Replaced`, `Deleted` or `End`. */
  reason: string;
  message: string;
  /** The matches of both sides up to that time. */
  canary: MatchCounts;
  stable: MatchCounts;
}

export interface CanaryComparison {
  fleet: string;
  namespace: string;
  revision: number;
  stableRevision: number;
  startTime: string;
  /** It began before the recording did, so a replayed verdict may have been due earlier than it is shown. */
  beganEarlier: boolean;
  recorded: CanaryOutcome;
  /** One for each policy, in their order. */
  replayed: (CanaryOutcome & { settings: CanaryOverrides })[];
}

export interface CanaryWhatIf {
  /** In the order in which they began. */
  canaries: CanaryComparison[];
  /** Where the evidence ends. */
  position: number;
  endMs: number;
}

interface Replay {
  settings: CanaryOverrides;
  outcome?: CanaryOutcome;
  /** When the rule asked to be run again, even if nothing changes. */
  wakeAtMs?: number | undefined;
}

interface OpenCanary {
  /** As the rule last saw it. */
  trial: CanaryTrial;
  beganEarlier: boolean;
  replays: Replay[];
}

const timeOf = (timeMs: number): string => new Date(timeMs).toISOString();

function outcomeOf({ type, reason, message, evidence }: CanaryVerdict, timeMs: number): CanaryOutcome {
  const verdict = type === "CanaryPromoted" ? "Promoted" : "RolledBack";
  return { verdict, time: timeOf(timeMs), reason, message, canary: evidence.canary, stable: evidence.stable };
}

function noVerdict(trial: CanaryTrial, policy: CanaryPolicy, reason: string, timeMs: number): CanaryOutcome {
  const { canary, stable } = trial.counts;
  const message = `${describeCounts(trial)}; ${describeAssessment(trial, assessCanary(trial.counts, policy, timeMs))}`;
  return { verdict: "None", time: timeOf(timeMs), reason, message, canary, stable };
}

/**
 * Runs the canary rule on the recording's own state. Up to a verdict, thresholds change nothing about who gets which
 * match, so an earlier verdict is exact. After the recorded verdict the split stopped, so a later one cannot be known.
 */
class CanaryReplays {
  readonly comparisons: CanaryComparison[] = [];
  readonly #state: State;
  readonly #policies: readonly CanaryOverrides[];
  readonly #namespace: string | undefined;
  readonly #open = new Map<EntityKey, OpenCanary>();

  constructor(state: State, policies: readonly CanaryOverrides[], namespace: string | undefined) {
    this.#state = state;
    this.#policies = policies;
    this.#namespace = namespace;
    for (const fleet of state.all("fleet")) this.#begin(fleet, true);
    this.#judgeChanged(true);
  }

  add(record: LogRecord): void {
    // A service's clock may be a little ahead of the stamps, and its timers go by that clock.
    this.#wakeUpTo(Math.max(record.timeMs, record.commits[0]?.now ?? 0));
    const changes = changesOf(foldRecord(this.#state, record));
    const fleetChanges = changes.filter(({ event }) => kindOf(event.entity) === "fleet");
    for (const change of fleetChanges) this.#follow(change);
    this.#judgeChanged(fleetChanges.length > 0 || changes.some(({ event }) => event.entity === canaryPolicy.key));
  }

  finish(endMs: number): void {
    this.#wakeUpTo(endMs);
    for (const open of [...this.#open.values()]) this.#close(open, "End", endMs);
    this.comparisons.sort((a, b) => Date.parse(a.startTime) - Date.parse(b.startTime));
  }

  #begin(fleet: Fleet, beganEarlier: boolean): void {
    const trial = canaryTrialOf(fleet);
    if (!trial || trial.counts.verdict || (this.#namespace && fleet.namespace !== this.#namespace)) return;
    this.#open.set(fleet.key, { trial, beganEarlier, replays: this.#policies.map((settings) => ({ settings })) });
  }

  #follow({ event, after }: Change): void {
    const open = this.#open.get(event.entity);
    const { timeMs } = this.#state;
    if (open && isCanaryVerdict(event)) this.#close(open, "RecordedVerdict", timeMs, outcomeOf(event, timeMs));
    if (open && event.type === "RolloutStarted") this.#close(open, "Replaced", timeMs);
    if (open && event.type === "FleetDeletionRequested") this.#close(open, "Deleted", timeMs);
    if (open && event.type === "FleetDeleted") this.#close(open, "Deleted", timeMs);
    if (after && (event.type === "RolloutStarted" || event.type === "CanaryRetried"))
      this.#begin(after as Fleet, false);
  }

  /** A match's start or end changes the fleet without an event of its own, so this compares the fleet itself. */
  #judgeChanged(judgesAll: boolean): void {
    for (const [key, open] of this.#open) {
      const fleet = this.#state.fleet(key);
      if (!fleet || (fleet === open.trial.fleet && !judgesAll)) continue;
      open.trial = canaryTrialOf(fleet) ?? open.trial;
      for (const replay of open.replays) this.#judge(key, replay, this.#state.timeMs);
    }
  }

  #wakeUpTo(timeMs: number): void {
    for (const [key, { replays }] of this.#open) {
      for (const replay of replays) {
        if (replay.wakeAtMs !== undefined && replay.wakeAtMs <= timeMs) this.#judge(key, replay, replay.wakeAtMs);
      }
    }
  }

  #judge(key: EntityKey, replay: Replay, now: number): void {
    if (replay.outcome) return;
    const state = this.#state;
    const settings = { ...canaryPolicyOf(state), ...replay.settings };
    const { events, result } = state.tentatively(() => {
      evolve(state, { type: "PolicySet", entity: canaryPolicy.key, settings }, state);
      return dryRun(state, canaryController.rule, key, now);
    });
    replay.wakeAtMs = result;
    const [event] = events;
    // An operator's verdict is no result of the thresholds.
    if (isCanaryVerdict(event) && event.reason === "Evidence") replay.outcome = outcomeOf(event, now);
  }

  #close({ trial, beganEarlier, replays }: OpenCanary, reason: string, timeMs: number, verdict?: CanaryOutcome): void {
    const { fleet, revision, stableRevision, counts } = trial;
    const logged = canaryPolicyOf(this.#state);
    this.#open.delete(fleet.key);
    this.comparisons.push({
      fleet: fleet.name,
      namespace: fleet.namespace,
      revision,
      stableRevision,
      startTime: timeOf(counts.sinceMs),
      beganEarlier,
      recorded: verdict ?? noVerdict(trial, logged, reason, timeMs),
      replayed: replays.map(({ settings, outcome }) => ({
        settings,
        ...(outcome ?? noVerdict(trial, { ...logged, ...settings }, reason, timeMs)),
      })),
    });
  }
}

/** Judges every canary again under each policy, in one pass over the recording. */
export async function replayCanaries(
  recording: Recording,
  policies: readonly CanaryOverrides[],
  { until = {}, namespace }: Pick<ReplayScope, "until" | "namespace"> = {},
): Promise<CanaryWhatIf> {
  const { base: state } = recording;
  const { position, timeMs } = checkUntil(recording, until);
  const replays = new CanaryReplays(state, policies, namespace);
  let stoppedByTime = false;
  for await (const record of recording.records) {
    stoppedByTime = record.timeMs > timeMs;
    if (stoppedByTime || record.position > position) break;
    replays.add(record);
  }
  if (!stoppedByTime && state.position < position) {
    throw new UserError(`the log broke off at position ${state.position} of ${position}`);
  }
  const endMs = until.position === undefined ? Math.max(state.timeMs, Math.min(timeMs, recording.endMs)) : state.timeMs;
  replays.finish(endMs);
  return { canaries: replays.comparisons, position: state.position, endMs };
}

const WHY_NO_VERDICT: Record<string, string> = {
  RecordedVerdict: "the recorded verdict ended the split, so the recording cannot say what would have followed",
  Replaced: "another template took the canary's place",
  Deleted: "the fleet was deleted",
  End: "the canary was still running where the replay ends",
};

/** What a reader of the result should know, a sentence each. */
export function canaryCaveats({ canaries }: CanaryWhatIf): string[] {
  const outcomes = canaries.flatMap(({ recorded, replayed }) => [recorded, ...replayed]);
  const reasons = new Set(outcomes.filter(({ verdict }) => verdict === "None").map(({ reason }) => reason));
  const sentences = [...reasons].map((reason) => `No verdict by then (${reason}): ${WHY_NO_VERDICT[reason]}.`);
  for (const { fleet, revision } of canaries.filter(({ beganEarlier }) => beganEarlier)) {
    sentences.push(
      `Revision ${revision} of ${fleet} began before the recording, so a verdict may have been due earlier.`,
    );
  }
  return sentences;
}
