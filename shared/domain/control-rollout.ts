// What an operator can do to a rollout without changing the fleet's spec: pause, resume, promote and retry.
import { PAUSED_ANNOTATION } from "../agones/names.ts";
import { isPausedIn } from "../agones/rollout-annotations.ts";
import { canaryPolicyOf } from "./canary-odds.ts";
import { canaryTrialOf, canaryVerdict } from "./canary-verdicts.ts";
import type { Fleet } from "./entities.ts";
import type { Event } from "./events.ts";
import { hasRevisionForTemplate, liveSetsOf, setForTemplate } from "./fleet-inventory.ts";
import { serverCountsOf } from "./fleet-status.ts";
import { MATCH_LEVEL, needsLevel } from "./format.ts";
import type { EntityKey } from "./keys.ts";
import { currentRevisionOf, splitOf } from "./rollout.ts";
import type { Rule } from "./rule.ts";
import type { StateView } from "./state.ts";

export type RolloutAction = "pause" | "resume" | "promote" | "retry";

export type RolloutActionResult = { is: "done" | "unchanged" | "notFound" } | { is: "refused"; message: string };

/** The current revision's share at this moment. In a rolling update, that is its share of the idle servers. */
function currentPercent(state: StateView, fleet: Fleet): number {
  const split = splitOf(fleet);
  if (split) return split.percent;
  // The spec may have the next template already, if one apply brought both that and the pause.
  const sets = liveSetsOf(state, fleet);
  const active = setForTemplate(sets, currentRevisionOf(fleet)?.template ?? fleet.spec.template);
  const old = sets.filter((set) => set !== active);
  const idleIn = (sets: typeof old) =>
    sets.map((set) => serverCountsOf(state, set)).reduce((sum, { replicas, held }) => sum + replicas - held, 0);
  const idleOld = idleIn(old);
  const idleCurrent = active ? idleIn([active]) : 0;
  return idleOld === 0 ? 100 : Math.floor((100 * idleCurrent) / (idleCurrent + idleOld));
}

export const pauseEvent = (state: StateView, fleet: Fleet, through: "command" | "annotation"): Event => ({
  type: "RolloutPaused",
  entity: fleet.key,
  through,
  percent: currentPercent(state, fleet),
});

/** The action's event. It is undefined if things are that way already, and a text says why the action is refused. */
export function eventForAction(
  state: StateView,
  fleet: Fleet,
  action: RolloutAction,
  now: number,
): Event | string | undefined {
  const { key: entity, rollout } = fleet;
  const trial = canaryTrialOf(fleet);
  const verdict = trial?.counts.verdict?.is;
  switch (action) {
    case "pause":
      return rollout?.paused ? undefined : pauseEvent(state, fleet, "command");
    case "resume":
      if (isPausedIn(fleet.annotations)) return `it is paused by its annotation ${PAUSED_ANNOTATION}; remove that`;
      return rollout?.paused && { type: "RolloutResumed", entity };
    case "promote": {
      if (!trial) return "it has no canary to promote";
      if (verdict === "promoted") return undefined;
      const cause = { reason: "Operator", message: "an operator promoted it" };
      return canaryVerdict("CanaryPromoted", trial, canaryPolicyOf(state), now, cause);
    }
    case "retry":
      if (!trial || verdict !== "rolledBack") return "it has no canary that was rolled back";
      return { type: "CanaryRetried", entity, revision: trial.revision };
  }
}

/** Why an operator can do nothing to the fleet's rollout at this moment. */
export function whyRolloutIsClosed(state: StateView, fleet: Fleet, command: string): string | undefined {
  if (state.level < MATCH_LEVEL) return needsLevel(`rollout ${command}`, MATCH_LEVEL);
  if (fleet.deletionMs !== undefined) return "it is being deleted";
  return hasRevisionForTemplate(fleet) ? undefined : "the fleet service has not begun its rollout yet; try again";
}

export const controlRollout: Rule<{ fleet: EntityKey; action: RolloutAction }, RolloutActionResult> = {
  name: "control-rollout",
  version: 1,
  logsInput: true,
  decide(state, { fleet: key, action }, { now }) {
    const refuse = (message: string) => ({ events: [], result: { is: "refused", message } as const });
    const fleet = state.fleet(key);
    if (!fleet) return { events: [], result: { is: "notFound" } };
    const event = whyRolloutIsClosed(state, fleet, action) ?? eventForAction(state, fleet, action, now);
    if (typeof event === "string") return refuse(event);
    return event ? { events: [event], result: { is: "done" } } : { events: [], result: { is: "unchanged" } };
  },
};
