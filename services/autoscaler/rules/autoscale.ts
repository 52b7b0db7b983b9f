// The autoscale rule. It scales a fleet to the size that its policy asks for, and keeps the autoscaler's status.

import { scaleDownDelayIn } from "../../../shared/agones/autoscaler-annotations.ts";
import type { AutoscalerStatus, TargetCorrection } from "../../../shared/agones/autoscaler-spec.ts";
import {
  activeAutoscaler,
  autoscalersByFleet,
  NOT_EVALUATED,
  targetFleetKey,
  whyNoTarget,
} from "../../../shared/domain/autoscalers.ts";
import type { Autoscaler, Fleet, GameServer } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import type { Change } from "../../../shared/domain/evolve/evolve.ts";
import { fleetStatus } from "../../../shared/domain/fleet-status.ts";
import { fleetOf } from "../../../shared/domain/game-server.ts";
import { type EntityKey, kindOf } from "../../../shared/domain/keys.ts";
import { type Decision, type DecisionContext, earliest, type Rule } from "../../../shared/domain/rule.ts";
import { correctionAfter, withoutLearning } from "../../../shared/domain/scaling/availability.ts";
import {
  type Evaluation,
  type ExternalAnswers,
  type ExternalQuestion,
  evaluate,
} from "../../../shared/domain/scaling/evaluate.ts";
import type { DesiredSize } from "../../../shared/domain/scaling/sizing.ts";
import { sizeWithoutSurplus } from "../../../shared/domain/scaling/surplus.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { unlessAdopting } from "../../../shared/domain/takeover.ts";
import { sameValue } from "../../../shared/support/records.ts";

/** This is logged with each decision, so a new field must be optional, and no field may be changed or removed. */
export interface AutoscaleInput {
  key: EntityKey;
  /** Set when the interval has passed, or the autoscaler is new or changed. Only a sync removes servers. */
  isSync: boolean;
  /** The latest answers of webhooks and modules, with the autoscaler and the generation that they were for. */
  outside?: { uid: string; generation: number; answers: ExternalAnswers };
}

export interface AutoscaleResult {
  question?: ExternalQuestion;
  /** When a delayed scale-down is due, or the count of waiting requests changes by itself. */
  wakeAtMs?: number;
}

const noChange: Decision<AutoscaleResult> = { events: [], result: {} };

/** Logs the status if it has changed. The last scaling's time and the correction stay, unless `update` has new ones. */
function updateStatus({ key: entity, status: before }: Autoscaler, update: AutoscalerStatus): Event[] {
  const kept: Partial<AutoscalerStatus> = {};
  if (before?.lastScaleMs !== undefined) kept.lastScaleMs = before.lastScaleMs;
  if (before?.correction) kept.correction = before.correction;
  const status = Object.assign(kept, update);
  return sameValue(before, status) ? [] : [{ type: "AutoscalerStatusChanged", entity, status }];
}

/** What an availability target learns from the requests since the last sync. */
function correctionAtSync(
  { status }: Autoscaler,
  { demand }: Fleet,
  { target }: DesiredSize,
): TargetCorrection | undefined {
  const earlier = status?.correction;
  if (!demand || !target) return undefined;
  if (target.isCapped) return withoutLearning(earlier, demand);
  return correctionAfter(earlier, demand, target.percent, target.buffer);
}

function describeScaling(policy: string, { limited, reason }: DesiredSize): string {
  const source = limited ? `${policy} policy, at its limit` : `${policy} policy`;
  return reason ? `${source}: ${reason}` : source;
}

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
  const dueMs = delayed.sinceMs + scaleDownDelayIn(autoscaler.annotations);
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
  const isCheckWithoutGrowth = !isSync && !autoscaler.status?.delayed && size.replicas <= from;
  const wanted = isCheckWithoutGrowth ? sizeWithoutSurplus(state, fleet, now) : size.replicas;
  if (isCheckWithoutGrowth && wanted === from) return noChange;
  const { to, delayed, dueMs } = applyScaleDownDelay(autoscaler, from, wanted, now);
  const isScaling = to !== from;

  const events: Event[] = [];
  if (isScaling) {
    const message = describeScaling(policy, size);
    const { inputs } = size;
    events.push({ type: "FleetScaled", entity: fleet.key, from, to, autoscaler: autoscaler.key, message, inputs });
  }

  // If it were always refreshed, the status would be logged again for every server that comes or goes.
  const refreshesCount = isSync || isScaling;
  const correction = isSync ? correctionAtSync(autoscaler, fleet, size) : undefined;
  const message = passedOver.length > 0 ? `passed over ${passedOver.join("; ")}` : whyNoTarget(state, autoscaler);
  const status = {
    ableToScale: true,
    currentReplicas: refreshesCount ? fleetStatus(state, fleet).replicas : (autoscaler.status?.currentReplicas ?? 0),
    desiredReplicas: to,
    scalingLimited: size.limited,
    lastAppliedPolicy: policy,
    ...(message && { message }),
    ...(correction && { correction }),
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
  const { fleetName } = autoscaler.spec;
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
  const evaluation = evaluate({ state, autoscaler, fleet, now, answers, isSync, mayShrink });
  switch (evaluation.is) {
    case "question":
      return { events: [], result: { question: evaluation.question } };
    case "size": {
      const { events, result } = scaleFleet(state, autoscaler, fleet, evaluation, isSync, now);
      // If no allocator claims a server for a waiting request, another caller took it, and the request needs a new one.
      const recountMs = fleet.demand?.unreported?.untilMs ?? 0;
      const wakeAtMs = earliest([result.wakeAtMs, recountMs > now ? recountMs : undefined]);
      return { events, result: wakeAtMs === undefined ? {} : { wakeAtMs } };
    }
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
  version: 4,
  logsInput: true,
  decide: unlessAdopting({}, (state, input: AutoscaleInput, { now }: DecisionContext): Decision<AutoscaleResult> => {
    const autoscaler = state.get("fas", input.key);
    if (!autoscaler || autoscaler.deletionMs !== undefined) return noChange;
    // Only one autoscaler controls a fleet, so a change to any of the fleet's autoscalers voids the decision.
    const dependsOn = autoscalersOf(state, targetFleetKey(autoscaler)).sort();
    const { events, result } = decideForAutoscaler(state, autoscaler, input, now);
    return { events, result, dependsOn };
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
