// Writes fleets' rollouts into a console history. A busy canary changes with every match, so its counts are sampled.
import type { RolloutView } from "../../../../shared/console/contract.ts";
import type { FleetHistory } from "../../../../shared/console/history.ts";
import { isSameStage, revisionOf } from "../../../../shared/console/rollouts.ts";
import { canaryPolicyOf } from "../../../../shared/domain/canary-odds.ts";
import type { Fleet } from "../../../../shared/domain/entities.ts";
import { type RevisionStatus, rolloutStatusOf } from "../../../../shared/domain/rollout-status.ts";
import type { StateView } from "../../../../shared/domain/state.ts";
import { sameValue } from "../../../../shared/support/records.ts";
import { truncate } from "./memory-limit.ts";

type Steps = FleetHistory["rollouts"];

const SAMPLE_MS = 1_000;
const THIN_EVERY_STEPS = 100;
/** A sample is kept while the time that it stands for is this share of its age. That leaves a few hundred in a day. */
const MIN_SHARE_OF_AGE = 0.02;
/** A fleet has these reasons outside any rollout too, as its servers come and go. */
const ROUTINE_REASONS = ["Scaling", "LeavingCordonedNodes"];

function revisionView(status: RevisionStatus, isComplete: boolean): RolloutView["revisions"][number] {
  const { revision, role, images, changeCause, percent, ready, allocated, matches } = status;
  const shareAtEnd = role === "current" ? 100 : 0;
  return {
    revision,
    role,
    images: images.map(truncate),
    changeCause: changeCause && truncate(changeCause),
    percent: isComplete ? shareAtEnd : percent,
    servers: isComplete ? undefined : { ready, allocated },
    matches,
  };
}

/** A complete rollout has no counts that change, so a fleet at rest adds nothing to the history. */
function viewOf(state: StateView, fleet: Fleet, last: RolloutView | null | undefined): RolloutView {
  const { phase, reason, message, paused, revisions, canary } = rolloutStatusOf(state, fleet);
  const wasComplete = last?.phase === "Complete" && revisionOf(last) === revisions.at(-1)?.revision;
  const isComplete = phase === "Complete" || (wasComplete && ROUTINE_REASONS.includes(reason));
  const verdictMs = fleet.rollout?.canary?.verdict?.timeMs ?? 0;
  return {
    phase: isComplete ? "Complete" : phase,
    reason: isComplete ? "Complete" : reason,
    message: isComplete ? "" : truncate(message),
    paused,
    revisions: revisions
      .filter(({ role, ready, allocated }) => role !== "old" || (!isComplete && ready + allocated > 0))
      .map((revision) => revisionView(revision, isComplete))
      .reverse(),
    canary: canary && {
      oddsOfWorse: canary.oddsOfWorse,
      oddsOfSame: canary.oddsOfSame,
      policy: canaryPolicyOf(state),
      verdict: canary.verdict && { is: canary.verdict.is, timeMs: verdictMs, message: canary.verdict.message },
    },
  };
}

const isSample = (steps: Steps, index: number): boolean =>
  index > 0 && isSameStage(steps[index]?.[1], steps[index - 1]?.[1]);

function thinned(steps: Steps, nowMs: number): Steps {
  const kept: Steps = [];
  let nextMs = nowMs;
  for (const [index, step] of [...steps.entries()].reverse()) {
    const [timeMs] = step;
    if (isSample(steps, index) && nextMs - timeMs < (nowMs - timeMs) * MIN_SHARE_OF_AGE) continue;
    kept.push(step);
    nextMs = timeMs;
  }
  return kept.reverse();
}

export class RolloutRecorder {
  readonly #history: FleetHistory;
  #addedSteps = 0;

  constructor(history: FleetHistory) {
    this.#history = history;
  }

  /** Only then can a change of one of its servers change what is shown. */
  get isUnderWay(): boolean {
    const last = this.#history.rollouts.at(-1)?.[1];
    return Boolean(last) && last?.phase !== "Complete";
  }

  /** Returns whether the history grew. */
  update(state: StateView, fleet: Fleet | undefined): boolean {
    const steps = this.#history.rollouts;
    const [lastMs = -Infinity, last = null] = steps.at(-1) ?? [];
    const view = fleet ? viewOf(state, fleet, last) : null;
    if (sameValue(view, last)) return false;
    const isSameSecond = Math.floor(lastMs / SAMPLE_MS) === Math.floor(state.timeMs / SAMPLE_MS);
    const replacesLast = lastMs === state.timeMs || (isSameSecond && isSample(steps, steps.length - 1));
    if (replacesLast) steps.pop();
    else if (++this.#addedSteps % THIN_EVERY_STEPS === 0) this.#history.rollouts = thinned(steps, state.timeMs);
    this.#history.rollouts.push([state.timeMs, view]);
    return !replacesLast;
  }
}
