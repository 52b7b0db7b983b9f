// The canary rule. It promotes a fleet's new revision or rolls it back, as soon as the matches of both allow.
import { CANARY_ANNOTATION } from "../../../shared/agones/names.ts";
import { canaryPercentIn } from "../../../shared/agones/rollout-annotations.ts";
import { assessCanary, canaryPolicy, canaryPolicyOf } from "../../../shared/domain/canary-odds.ts";
import { type CanaryTrial, canaryTrialOf, canaryVerdict } from "../../../shared/domain/canary-verdicts.ts";
import { eventForAction } from "../../../shared/domain/control-rollout.ts";
import { hasRevisionForTemplate } from "../../../shared/domain/fleet-inventory.ts";
import { kindOf } from "../../../shared/domain/keys.ts";
import { splitOf } from "../../../shared/domain/rollout.ts";
import { type Controller, type Decision, emit, nothing, type WakeAtMs } from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { afterAdoption } from "../../../shared/domain/takeover.ts";
import { allFleets, fleetAffectedBy } from "./fleet.ts";

function judge(state: StateView, trial: CanaryTrial, now: number): Decision<WakeAtMs> {
  const { fleet, counts } = trial;
  const requested = fleet.rollout?.requested;
  const operatorsEvent = requested && eventForAction(state, fleet, requested, now);
  if (typeof operatorsEvent === "object") return emit(operatorsEvent);
  if (counts.verdict) return nothing;

  const policy = canaryPolicyOf(state);
  const assessment = assessCanary(counts, policy, now);
  // A pause stops a rollout from going on. It does not make players stay with a bad build.
  if (assessment.is === "worse") return emit(canaryVerdict("CanaryRolledBack", trial, policy, now));
  if (fleet.rollout?.paused) return nothing;
  if (canaryPercentIn(fleet.annotations) === undefined) {
    const cause = { reason: "AnnotationRemoved", message: `the fleet no longer has ${CANARY_ANNOTATION}` };
    return emit(canaryVerdict("CanaryPromoted", trial, policy, now, cause));
  }
  if (splitOf(fleet)?.cause === "crashLoop") return nothing;
  if (assessment.is === "same") return emit(canaryVerdict("CanaryPromoted", trial, policy, now));
  return { events: [], result: assessment.is === "awaitsFirstMatches" ? assessment.untilMs : undefined };
}

export const canaryController: Controller = afterAdoption({
  rule: {
    name: "canary",
    version: 1,
    logsInput: true,
    decide(state, key, { now }) {
      const fleet = state.fleet(key);
      const trial = fleet && fleet.deletionMs === undefined && hasRevisionForTemplate(fleet) && canaryTrialOf(fleet);
      return trial ? { ...judge(state, trial, now), dependsOn: [canaryPolicy.key] } : nothing;
    },
  },
  subjects: allFleets,
  affectedBy(state, change) {
    const { entity } = change.event;
    if (entity === canaryPolicy.key) return allFleets(state);
    const key = kindOf(entity) === "fleet" ? entity : fleetAffectedBy(state, change);
    return key !== undefined && state.fleet(key)?.rollout?.canary ? [key] : [];
  },
});
