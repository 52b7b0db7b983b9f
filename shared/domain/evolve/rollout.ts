// The fold of a fleet's revisions, its canary and its pause.
import { CHANGE_CAUSE_ANNOTATION, PROMOTE_ANNOTATION, RETRY_ANNOTATION } from "../../agones/names.ts";
import { getOwn, sameValue } from "../../support/records.ts";
import type { Canary, Fleet, GameServerSet, Revision, Rollout } from "../entities.ts";
import type { EventOf, RolloutEvent } from "../events.ts";
import { hasRevisionForTemplate, liveSetsOf } from "../fleet-inventory.ts";
import { currentRevisionOf, EARLY_CRASH_MS, fleetOwning, splitOf } from "../rollout.ts";
import type { State } from "../state.ts";
import { type LogPoint, produce, update } from "./resource.ts";

/** As many as a Deployment keeps. */
const REVISIONS_KEPT = 10;

function newCanary(at: LogPoint): Canary {
  const none = { started: 0, finished: 0, lost: 0, excluded: 0 };
  return { sinceMs: at.timeMs, stable: none, canary: none, deficit: 0, firstRunning: 0 };
}

/** Like a running total, this leaves the fleet's position and version alone. */
export function updateRevisionOf(state: State, set: GameServerSet, change: (revision: Revision) => void): void {
  const fleet = fleetOwning(state, set);
  if (!fleet) return;
  const after = produce(fleet, (draft: Fleet) => {
    const revision = draft.rollout?.revisions.find(({ number }) => number === set.revision);
    if (revision) change(revision);
  });
  state.put(fleet.key, after);
}

/**
 * For a set that is made again for a revision. Only a set's trial ends a crash loop, so the current revision's goes on
 * in its new set. An earlier revision is being refilled, and starts afresh.
 */
export function takeOverRevision(state: State, set: GameServerSet, at: LogPoint): GameServerSet {
  const fleet = set.revision === undefined ? undefined : fleetOwning(state, set);
  const current = fleet && currentRevisionOf(fleet);
  if (!current) return set;
  if (current.number !== set.revision) {
    updateRevisionOf(state, set, (revision) => {
      delete revision.crashLoopMs;
    });
    return set;
  }
  const sinceMs = current.crashLoopMs;
  if (sinceMs === undefined) return set;
  const message = "its servers kept dying soon after Ready, until their set was deleted";
  return { ...set, crashLoop: { sinceMs, round: 1, untilMs: at.timeMs, mustLiveMs: EARLY_CRASH_MS, message } };
}

/** An annotation that stays in Git must not act on the next template too, so only a change of its value is a request. */
export function noteRequest(rollout: Rollout, before: Fleet, { metadata, spec }: EventOf<"FleetApplied">): void {
  const hasNewValue = (key: string) => {
    const value = getOwn(metadata.annotations, key);
    return Boolean(value) && value !== getOwn(before.annotations, key);
  };
  if (hasNewValue(PROMOTE_ANNOTATION)) rollout.requested = "promote";
  else if (hasNewValue(RETRY_ANNOTATION)) rollout.requested = "retry";
  else if (!sameValue(before.spec.template, spec.template)) delete rollout.requested;
}

/** As with a Deployment, the cause may be annotated after the change. */
export function noteChangeCause(rollout: Rollout, before: Fleet, { metadata, spec }: EventOf<"FleetApplied">): void {
  const cause = getOwn(metadata.annotations, CHANGE_CAUSE_ANNOTATION);
  if (!cause || cause === getOwn(before.annotations, CHANGE_CAUSE_ANNOTATION)) return;
  const current = rollout.revisions.at(-1);
  if (!current || !sameValue(before.spec.template, spec.template) || !hasRevisionForTemplate(before)) return;
  current.annotations = { [CHANGE_CAUSE_ANNOTATION]: cause };
}

/** An undo leaves the fleet's annotation alone, so a template that returns keeps its cause unless given a new one. */
function annotationsFor(fleet: Fleet, earlier: Revision | undefined): Revision["annotations"] {
  const cause = getOwn(fleet.annotations, CHANGE_CAUSE_ANNOTATION);
  if (!cause) return earlier?.annotations ?? {};
  const annotations = { [CHANGE_CAUSE_ANNOTATION]: cause };
  const isKnown = fleet.rollout?.revisions.some((revision) => sameValue(revision.annotations, annotations));
  return earlier && isKnown ? earlier.annotations : annotations;
}

function newRevision(fleet: Fleet, set: GameServerSet, event: EventOf<"RolloutStarted">, at: LogPoint): Revision {
  const { revision: number, previous, replaces, isRollback } = event;
  const earlier = fleet.rollout?.revisions.find((revision) => revision.number === replaces);
  // A set that is older than its fleet's history has served since it was made. Any other begins its trial now.
  const servesSinceMs = fleet.rollout ? at.timeMs : set.createdMs;
  let firstReadyMs = set.readiedMs === undefined ? undefined : servesSinceMs;
  if (isRollback) firstReadyMs = earlier?.firstReadyMs;
  return {
    number,
    template: set.spec.template,
    sinceMs: at.timeMs,
    annotations: annotationsFor(fleet, earlier),
    ...(previous !== undefined && { previous }),
    ...(isRollback && { isRollback }),
    ...(firstReadyMs !== undefined && { firstReadyMs }),
    ...(set.crashLoop && { crashLoopMs: at.timeMs }),
  };
}

function startRollout(state: State, fleet: Fleet, event: EventOf<"RolloutStarted">, at: LogPoint): Fleet {
  const set = state.set(event.set);
  if (!set) return fleet;
  state.put(set.key, { ...set, revision: event.revision });
  const { revisions = [], paused, requested } = fleet.rollout ?? {};
  const earlier = revisions.filter(({ number }) => number !== event.replaces);
  const oldest = earlier.find(({ number }) => number !== event.previous);
  const kept = earlier.length < REVISIONS_KEPT ? earlier : earlier.filter((revision) => revision !== oldest);
  return update(fleet, at, (draft) => {
    draft.rollout = {
      revisions: [...kept, newRevision(fleet, set, event, at)],
      ...(event.canaryPercent !== undefined && { canary: newCanary(at) }),
      ...(paused && { paused: { by: paused.by, percent: event.isHeld ? 0 : 100 } }),
      ...(requested && { requested }),
    };
  });
}

/** Matches that were lost early make a crash loop too, and that would fail a retry before its first server. */
function forgetCrashes(state: State, fleet: Fleet, revision: number): void {
  const set = liveSetsOf(state, fleet).find((each) => each.revision === revision);
  if (!set) return;
  const { crashLoop: _crashLoop, recentStarts: _recentStarts, ...rest } = set;
  state.put(set.key, rest);
}

export function evolveRollout(state: State, event: RolloutEvent, at: LogPoint): Fleet | undefined {
  const fleet = state.fleet(event.entity);
  if (!fleet) return undefined;
  if (event.type === "RolloutStarted") return startRollout(state, fleet, event, at);
  if (event.type === "CanaryRetried") forgetCrashes(state, fleet, event.revision);
  return update(fleet, at, ({ rollout }) => {
    if (!rollout) return;
    const current = rollout.revisions.at(-1);
    const letsItGoOn = event.type === "CanaryPromoted" || event.type === "RolloutResumed";
    if (current && letsItGoOn && splitOf(fleet)) current.releasedMs = at.timeMs;
    switch (event.type) {
      case "RolloutPaused":
        rollout.paused = { by: event.through, percent: event.percent };
        break;
      case "RolloutResumed":
        delete rollout.paused;
        break;
      case "CanaryPromoted":
      case "CanaryRolledBack": {
        const is = event.type === "CanaryPromoted" ? "promoted" : "rolledBack";
        const { reason, message } = event;
        if (rollout.canary) rollout.canary.verdict = { is, timeMs: at.timeMs, reason, message };
        delete rollout.requested;
        break;
      }
      case "CanaryRetried":
        rollout.canary = newCanary(at);
        delete rollout.revisions.at(-1)?.crashLoopMs;
        delete rollout.requested;
        break;
      default:
        event satisfies never;
    }
  });
}
