import type { AutoscalerStatus } from "../../../shared/agones/autoscaler-spec.ts";
import { durationMs } from "../../../shared/agones/duration.ts";
import { SCALE_DOWN_DELAY_ANNOTATION } from "../../../shared/agones/names.ts";
import { activeAutoscaler, autoscalersByFleet, NOT_EVALUATED, targetOf } from "../../../shared/domain/autoscalers.ts";
import type { Autoscaler, Fleet } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import { fleetStatus } from "../../../shared/domain/fleet-status.ts";
import type { EntityKey } from "../../../shared/domain/keys.ts";
import type { Decision, DecisionContext, Rule } from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { unlessAdopting } from "../../../shared/domain/takeover.ts";
import { own, sameValue } from "../../../shared/support/records.ts";
import { type Answer, type Evaluation, evaluate, type Question } from "./evaluate.ts";

/** Logged with each decision, so a field may be added as optional, never changed or removed. */
export interface AutoscaleInput {
  key: EntityKey;
  /** The interval has come round, or the autoscaler is new or changed. In between, a fleet only grows. */
  isSync: boolean;
  /** What was got from outside since the last sync, and for which autoscaler and generation of it. */
  outside?: { uid: string; generation: number; answers: Record<number, Answer> };
}

export interface AutoscaleResult {
  question?: Question;
  /** When a delayed scale-down is due. */
  wakeAtMs?: number;
}

function report({ key: entity, status: before }: Autoscaler, now: AutoscalerStatus): Event[] {
  const status = { ...(before?.lastScaleMs !== undefined && { lastScaleMs: before.lastScaleMs }), ...now };
  return sameValue(before, status) ? [] : [{ type: "AutoscalerStatusChanged", entity, status }];
}

const delayOf = ({ annotations }: Autoscaler): number =>
  durationMs(own(annotations, SCALE_DOWN_DELAY_ANNOTATION) ?? "") ?? 0;

function act(
  state: StateView,
  autoscaler: Autoscaler,
  fleet: Fleet,
  { size, policy, passedOver }: Extract<Evaluation, { is: "size" }>,
  isSync: boolean,
  now: number,
): Decision<AutoscaleResult> {
  const from = fleet.desiredReplicas;
  const earlier = autoscaler.status?.delayed;
  if (!isSync && !earlier && size.replicas <= from) return { events: [], result: {} };
  // A fleet shrinks only to the most that was wanted at any time during the delay.
  const lower =
    size.replicas < from
      ? { sinceMs: earlier?.sinceMs ?? now, to: Math.max(size.replicas, earlier?.to ?? 0) }
      : undefined;
  const dueMs = lower && lower.sinceMs + delayOf(autoscaler);
  const isDelayed = dueMs !== undefined && now < dueMs;
  const to = isDelayed ? from : Math.min(lower?.to ?? size.replicas, lower ? from : Infinity);
  const message = `${policy} policy${size.limited ? ", at its limit" : ""}`;
  const scaled: Event[] =
    to === from
      ? []
      : [
          {
            type: "FleetScaled",
            entity: fleet.key,
            from,
            to,
            autoscaler: autoscaler.key,
            message,
            inputs: size.inputs,
          },
        ];
  const status = {
    ableToScale: true,
    // Between syncs it would change, and be logged, with every server that comes or goes.
    currentReplicas:
      isSync || to !== from ? fleetStatus(state, fleet).replicas : (autoscaler.status?.currentReplicas ?? 0),
    desiredReplicas: to,
    scalingLimited: size.limited,
    lastAppliedPolicy: policy,
    ...(passedOver.length > 0 && { message: `passed over ${passedOver.join("; ")}` }),
    ...(isDelayed && { delayed: lower }),
    ...(to !== from && { lastScaleMs: now }),
  };
  return { events: [...scaled, ...report(autoscaler, status)], result: isDelayed ? { wakeAtMs: dueMs } : {} };
}

function decideFor(
  state: StateView,
  autoscaler: Autoscaler,
  { isSync, outside }: AutoscaleInput,
  now: number,
): Decision<AutoscaleResult> {
  const only = (status: AutoscalerStatus) => ({ events: report(autoscaler, status), result: {} });
  const { fleetName, policy } = autoscaler.spec;
  const fleet = state.fleet(targetOf(autoscaler));
  const ruler = activeAutoscaler(state, targetOf(autoscaler));
  if (ruler !== autoscaler)
    return only({ ...NOT_EVALUATED, message: `FleetAutoscaler ${ruler?.name} is older, and rules fleet ${fleetName}` });
  if (!fleet || fleet.deletionMs !== undefined)
    return only({ ...NOT_EVALUATED, message: `fleet ${fleetName} ${fleet ? "is being deleted" : "does not exist"}` });
  const answers =
    outside?.uid === autoscaler.uid && outside.generation === autoscaler.generation ? outside.answers : {};
  const evaluation = evaluate(
    { state, fleet, now, answers, isSync, mayShrink: isSync || autoscaler.status?.delayed !== undefined },
    policy,
  );
  switch (evaluation.is) {
    case "question":
      return { events: [], result: { question: evaluation.question } };
    case "size":
      return act(state, autoscaler, fleet, evaluation, isSync, now);
    case "error":
      return isSync ? only({ ...NOT_EVALUATED, message: evaluation.message }) : { events: [], result: {} };
    case "inactive": {
      const sizes = { currentReplicas: fleetStatus(state, fleet).replicas, desiredReplicas: fleet.desiredReplicas };
      return isSync
        ? only({ ...NOT_EVALUATED, ...sizes, ableToScale: true, message: "no schedule is active" })
        : { events: [], result: {} };
    }
  }
}

export const autoscale: Rule<AutoscaleInput, AutoscaleResult> = {
  name: "autoscale",
  version: 3,
  logsInput: true,
  decide: unlessAdopting({}, (state, input: AutoscaleInput, { now }: DecisionContext): Decision<AutoscaleResult> => {
    const autoscaler = state.get("fas", input.key);
    if (!autoscaler || autoscaler.deletionMs !== undefined) return { events: [], result: {} };
    const rivals = [...state.index(autoscalersByFleet).of(targetOf(autoscaler)).keys()].sort();
    return { ...decideFor(state, autoscaler, input, now), dependsOn: rivals };
  }),
};
