// The sentences about a fleet's rollout, and about a set's crash loop.
import { assessCanary, canaryPolicyOf } from "../../../../shared/domain/canary-odds.ts";
import {
  type CanaryTrial,
  canaryTrialOf,
  describeAssessment,
  describeCounts,
} from "../../../../shared/domain/canary-verdicts.ts";
import { describeTime } from "../../../../shared/domain/describe.ts";
import type { Fleet, GameServerSet } from "../../../../shared/domain/entities.ts";
import { progressOf } from "../../../../shared/domain/fleet-conditions.ts";
import { inventoryOf } from "../../../../shared/domain/fleet-inventory.ts";
import { currentRevisionOf, splitOf } from "../../../../shared/domain/rollout.ts";
import type { StateView } from "../../../../shared/domain/state.ts";
import { liveTrialServer } from "../../../fleet/rules/crash-loop.ts";
import type { SubjectTracker } from "./subject-tracker.ts";

function aboutCanary(state: StateView, trial: CanaryTrial): string {
  const { fleet, counts, revision, stableRevision } = trial;
  const { verdict } = counts;
  if (verdict) {
    const story = `at ${describeTime(verdict.timeMs)}: ${verdict.message}.`;
    if (verdict.is === "promoted") return `Revision ${revision} was promoted ${story}`;
    const until = "until the template changes or an operator retries it";
    return `Revision ${revision} was rolled back ${story} Revision ${stableRevision} serves in its place, ${until}.`;
  }
  const share = `gets ${splitOf(fleet)?.percent}% of new matches`;
  const assessment = describeAssessment(trial, assessCanary(counts, canaryPolicyOf(state), state.timeMs));
  const since = describeTime(counts.sinceMs);
  return `Revision ${revision} has been a canary since ${since}, and ${share}: ${assessment}. So far ${describeCounts(trial)}.`;
}

/** The fleet forgets a verdict when its template is put back, which is just when people ask what went wrong. */
function aboutEarlierVerdict({ lastVerdict }: SubjectTracker): string[] {
  if (!lastVerdict) return [];
  const { type, revision, message } = lastVerdict.event;
  const verb = type === "CanaryPromoted" ? "promoted" : "rolled back";
  return [`Earlier, at ${describeTime(lastVerdict.timeMs)}, revision ${revision} was ${verb}: ${message}.`];
}

function aboutPause(fleet: Fleet): string[] {
  const paused = fleet.rollout?.paused;
  if (!paused) return [];
  const split = splitOf(fleet);
  const effect =
    split?.cause === "paused"
      ? `revision ${split.current.number} stays at ${split.percent}% of new matches, and revision ${split.stable.number} gets the rest`
      : "a new template would get no servers";
  return [`Its rollout is paused by ${paused.by === "command" ? "a command" : "an annotation"}: ${effect}.`];
}

/** What a set in a crash loop does next. */
function aboutNextTry(state: StateView, { name, crashLoop }: GameServerSet): string[] {
  if (!crashLoop) return [];
  const mustLive = `must live for ${Math.floor(crashLoop.mustLiveMs / 1_000)} s after Ready, or finish a match`;
  const trialServer = liveTrialServer(state, crashLoop);
  if (trialServer) return [`Set ${name} is trying the server ${trialServer.name}, which ${mustLive}.`];
  return [
    `Set ${name} makes no server until ${describeTime(crashLoop.untilMs)}. It then tries one, which ${mustLive}.`,
  ];
}

export function aboutRollout(tracker: SubjectTracker, state: StateView): string[] {
  const fleet = state.fleet(tracker.subject);
  if (!fleet) return aboutEarlierVerdict(tracker);
  const inventory = inventoryOf(state, fleet);
  const { phase, reason, message } = progressOf(state, fleet, inventory);
  const trial = canaryTrialOf(fleet);
  const revision = currentRevisionOf(fleet)?.number;
  const sentences: string[] = [];
  // The sentence about the canary tells of a rollback.
  if (phase === "stuck" && reason !== "CanaryRolledBack") sentences.push(`It is stuck (${reason}): ${message}`);
  if (reason === "CrashLoopBackOff" && inventory.active) sentences.push(...aboutNextTry(state, inventory.active));
  if (trial) sentences.push(aboutCanary(state, trial));
  if (reason === "RollingOut" && revision) sentences.push(`It is rolling out revision ${revision}: ${message}.`);
  sentences.push(...aboutPause(fleet));
  if (!trial?.counts.verdict) sentences.push(...aboutEarlierVerdict(tracker));
  return sentences;
}

export function aboutCrashLoop({ subject, lastRecovery }: SubjectTracker, state: StateView): string[] {
  const set = state.set(subject);
  if (set?.crashLoop) {
    const { sinceMs, message } = set.crashLoop;
    // A set that its fleet has emptied tries nothing.
    const nextTry = set.spec.replicas > 0 ? aboutNextTry(state, set) : [];
    return [`It has been in a crash loop since ${describeTime(sinceMs)}: ${message}.`, ...nextTry];
  }
  if (!lastRecovery) return [];
  return [`It came out of a crash loop at ${describeTime(lastRecovery.timeMs)}: ${lastRecovery.message}.`];
}
