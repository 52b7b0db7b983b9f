// The autoscale rule. It scales a fleet to the size that its policy asks for, and keeps the autoscaler's status.
import type { AutoscalerStatus } from "../../../shared/agones/autoscaler-spec.ts";
import { SCALE_DOWN_DELAY_ANNOTATION } from "../../../shared/agones/names.ts";
import { durationMs } from "../../../shared/agones/schedule.ts";
import {
  activeAutoscaler,
  autoscalersByFleet,
  NOT_EVALUATED,
  targetFleetKey,
} from "../../../shared/domain/autoscalers.ts";
import type { Autoscaler, Fleet, GameServer } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import type { Change } from "../../../shared/domain/evolve/evolve.ts";
import { fleetStatus } from "../../../shared/domain/fleet-status.ts";
import { fleetOf } from "../../../shared/domain/game-server.ts";
import { type EntityKey, kindOf } from "../../../shared/domain/keys.ts";
import type { Decision, DecisionContext, Rule } from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { unlessAdopting } from "../../../shared/domain/takeover.ts";
import { getOwn, sameValue } from "../../../shared/support/records.ts";
import { type Evaluation, type ExternalAnswers, type ExternalQuestion, evaluate } from "./evaluate.ts";

/** This is logged with each decision, so a new field must be optional, and no field may be changed or removed. */
export interface AutoscaleInput {
  key: EntityKey;
  /** Set when the interval has passed, or the autoscaler is new or changed. Between syncs, a fleet only grows. */
  isSync: boolean;
  /** The latest answers of webhooks and modules, with the autoscaler and the generation that they were for. */
  outside?: { uid: string; generation: number; answers: ExternalAnswers };
}

export interface AutoscaleResult {
  question?: ExternalQuestion;
  /** When a delayed scale-down is due. */
  wakeAtMs?: number;
}

const noChange: Decision<AutoscaleResult> = { events: [], result: {} };

/** Logs the status if it has changed. The time of the last scaling is carried over, unless `update` has a new one. */
function updateStatus({ key: entity, status: before }: Autoscaler, update: AutoscalerStatus): Event[] {
  const status = { ...(before?.lastScaleMs !== undefined && { lastScaleMs: before.lastScaleMs }), ...update };
  return sameValue(before, status) ? [] : [{ type: "AutoscalerStatusChanged", entity, status }];
}

const scaleDownDelayMs = ({ annotations }: Autoscaler): number =>
  durationMs(getOwn(annotations, SCALE_DOWN_DELAY_ANNOTATION) ?? "") ?? 0;

interface ScalingStep {
  /** The size that the fleet should have now. */
  to: number;
  /** A scale-down that has to wait until `dueMs`. */
  delayed?: AutoscalerStatus["delayed"];
  dueMs?: number;
}

/** A fleet grows at once. It shrinks only after the delay, and only to the most that was wanted during the delay. */
function applyScaleDownDelay(autoscaler: Autoscaler, from: number, wanted: number, now: number): ScalingStep {
  if (wanted >= from) return { to: wanted };
  const earlier = autoscaler.status?.delayed;
  const delayed = { sinceMs: earlier?.sinceMs ?? now, to: Math.max(wanted, earlier?.to ?? 0) };
  const dueMs = delayed.sinceMs + scaleDownDelayMs(autoscaler);
  if (now < dueMs) return { to: from, delayed, dueMs };
  return { to: Math.min(delayed.to, from) };
}

function scaleFleet(
  state: StateView,
  autoscaler: Autoscaler,
  fleet: Fleet,
  { size, policy, passedOver }: Extract<Evaluation, { is: "size" }>,
  isSync: boolean,
  now: number,
): Decision<AutoscaleResult> {
  const from = fleet.desiredReplicas;
  if (!isSync && !autoscaler.status?.delayed && size.replicas <= from) return noChange;
  const { to, delayed, dueMs } = applyScaleDownDelay(autoscaler, from, size.replicas, now);
  const isScaling = to !== from;

  const events: Event[] = [];
  if (isScaling) {
    const message = size.limited ? `${policy} policy, at its limit` : `${policy} policy`;
    const { inputs } = size;
    events.push({ type: "FleetScaled", entity: fleet.key, from, to, autoscaler: autoscaler.key, message, inputs });
  }

  // If it were always refreshed, the status would be logged again for every server that comes or goes.
  const refreshesCount = isSync || isScaling;
  const status = {
    ableToScale: true,
    currentReplicas: refreshesCount ? fleetStatus(state, fleet).replicas : (autoscaler.status?.currentReplicas ?? 0),
    desiredReplicas: to,
    scalingLimited: size.limited,
    lastAppliedPolicy: policy,
    ...(passedOver.length > 0 && { message: `passed over ${passedOver.join("; ")}` }),
    ...(delayed && { delayed }),
    ...(isScaling && { lastScaleMs: now }),
  };
  events.push(...updateStatus(autoscaler, status));
  return { events, result: delayed ? { wakeAtMs: dueMs } : {} };
}

function decideForAutoscaler(
  state: StateView,
  autoscaler: Autoscaler,
  { isSync, outside }: AutoscaleInput,
  now: number,
): Decision<AutoscaleResult> {
  const reportOnly = (status: Partial<AutoscalerStatus>) => ({
    events: updateStatus(autoscaler, { ...NOT_EVALUATED, ...status }),
    result: {},
  });
  const { fleetName, policy } = autoscaler.spec;
  const fleet = state.fleet(targetFleetKey(autoscaler));
  const active = activeAutoscaler(state, targetFleetKey(autoscaler));
  if (active !== autoscaler) {
    return reportOnly({ message: `FleetAutoscaler ${active?.name} is older, and rules fleet ${fleetName}` });
  }
  if (!fleet) return reportOnly({ message: `fleet ${fleetName} does not exist` });
  if (fleet.deletionMs !== undefined) return reportOnly({ message: `fleet ${fleetName} is being deleted` });

  const areAnswersCurrent = outside?.uid === autoscaler.uid && outside.generation === autoscaler.generation;
  const answers = areAnswersCurrent ? outside.answers : {};
  const mayShrink = isSync || autoscaler.status?.delayed !== undefined;
  const evaluation = evaluate({ state, fleet, now, answers, isSync, mayShrink }, policy);
  switch (evaluation.is) {
    case "question":
      return { events: [], result: { question: evaluation.question } };
    case "size":
      return scaleFleet(state, autoscaler, fleet, evaluation, isSync, now);
    case "error":
      return isSync ? reportOnly({ message: evaluation.message }) : noChange;
    case "inactive":
      if (!isSync) return noChange;
      return reportOnly({
        currentReplicas: fleetStatus(state, fleet).replicas,
        desiredReplicas: fleet.desiredReplicas,
        ableToScale: true,
        message: "no schedule is active",
      });
  }
}

function autoscalersOf(state: StateView, fleet: EntityKey | undefined): EntityKey[] {
  return fleet ? [...state.index(autoscalersByFleet).of(fleet).keys()] : [];
}

export const autoscale: Rule<AutoscaleInput, AutoscaleResult> = {
  name: "autoscale",
  version: 3,
  logsInput: true,
  decide: unlessAdopting({}, (state, input: AutoscaleInput, { now }: DecisionContext): Decision<AutoscaleResult> => {
    const autoscaler = state.get("fas", input.key);
    if (!autoscaler || autoscaler.deletionMs !== undefined) return noChange;
    // Only one autoscaler controls a fleet, so a change to any of the fleet's autoscalers voids the decision.
    const dependsOn = autoscalersOf(state, targetFleetKey(autoscaler)).sort();
    return { ...decideForAutoscaler(state, autoscaler, input, now), dependsOn };
  }),
};

/** The fields of a server that its fleet's totals are made from. */
const COUNTED_FIELDS = ["state", "deletionMs", "counters", "lists"] as const;

/** The autoscalers that may have something to do after a change. */
export function autoscalersAffectedBy(state: StateView, { event, before, after }: Change): EntityKey[] {
  switch (kindOf(event.entity)) {
    case "gs": {
      const oldServer = before as GameServer | undefined;
      const newServer = after as GameServer | undefined;
      const server = newServer ?? oldServer;
      const changesTotals = COUNTED_FIELDS.some((field) => oldServer?.[field] !== newServer?.[field]);
      return server && changesTotals ? autoscalersOf(state, fleetOf(server)) : [];
    }
    case "fleet":
      return autoscalersOf(state, event.entity);
    case "fas": {
      if (event.type === "AutoscalerStatusChanged") return [];
      // Another autoscaler may now control the fleet that this one has left or joined.
      const fleets = [before, after].map((autoscaler) => autoscaler && targetFleetKey(autoscaler as Autoscaler));
      return [event.entity, ...fleets.flatMap((fleet) => autoscalersOf(state, fleet))];
    }
    default:
      return [];
  }
}
