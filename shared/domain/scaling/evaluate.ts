// Works out the size that an autoscaler's policy asks for. For a webhook or module, it returns a question.
import { availabilityTargetIn } from "../../agones/autoscaler-annotations.ts";
import {
  type CapacityPolicy,
  type ExternalPolicy,
  hasZeroBuffer,
  type PlainPolicy,
  plainPoliciesOf,
} from "../../agones/autoscaler-spec.ts";
import { isScheduleActive } from "../../agones/schedule.ts";
import type { Autoscaler } from "../entities.ts";
import { cappedReplicas } from "../fleet-inventory.ts";
import { DEMAND_LEVEL } from "../format.ts";
import { capacityOnDemand, type SizingContext, sizeForTarget, sizeOnDemand } from "./demand-sizing.ts";
import { type CapacityField, type DesiredSize, type SizingResult, sizeForBuffer, sizeForCapacity } from "./sizing.ts";

/**
 * What a webhook or module said. Without `replicas`, it asked for no change. An `error` is logged whenever it changes,
 * so it must not vary needlessly.
 */
export type ExternalAnswer = { replicas?: number } | { error: string };

/** The answers, by the `entry` of their questions. */
export type ExternalAnswers = Record<number, ExternalAnswer>;

/** The caller must get the answer to this, and then run the rule again. */
export interface ExternalQuestion {
  /** The policy's index in its chain, or 0 if there is no chain. */
  entry: number;
  policy: ExternalPolicy;
}

interface EvaluationContext extends SizingContext {
  isSync: boolean;
  mayShrink: boolean;
  answers: ExternalAnswers;
}

export type Evaluation =
  /** `policy` names the entry that gave the size, and `passedOver` holds the errors of the entries before it. */
  | { is: "size"; size: DesiredSize; policy: string; passedOver: string[] }
  | { is: "question"; question: ExternalQuestion }
  /** No schedule applies now, and nothing is wrong. */
  | { is: "inactive" }
  | { is: "error"; message: string };

function sizeFromAnswer({ fleet, isSync }: EvaluationContext, answer: ExternalAnswer): SizingResult {
  if ("error" in answer) return answer;
  const wanted = answer.replicas ?? fleet.desiredReplicas;
  return {
    // Between syncs the answer is an old one, and must not undo what another replica has done with a newer one.
    replicas: isSync ? wanted : Math.min(wanted, fleet.desiredReplicas),
    limited: false,
    inputs: { answer: String(answer.replicas ?? "no change") },
  };
}

/** Whether `evaluateEntry` may read the fleet's demand for this autoscaler. */
export function followsDemand({ annotations, spec }: Autoscaler): boolean {
  return availabilityTargetIn(annotations) !== undefined || plainPoliciesOf(spec.policy).some(hasZeroBuffer);
}

function evaluateEntry(
  context: EvaluationContext,
  policy: PlainPolicy,
  entry: number,
): SizingResult | ExternalQuestion {
  const { state, autoscaler, fleet, mayShrink, answers } = context;
  const knowsDemand = state.level >= DEMAND_LEVEL;
  const sizeForField = (field: CapacityField, capacity: CapacityPolicy) =>
    knowsDemand && capacity.bufferSize === 0
      ? capacityOnDemand(context, field, capacity)
      : sizeForCapacity(state, fleet, field, capacity, mayShrink);
  switch (policy.type) {
    case "Buffer": {
      const targetPercent = availabilityTargetIn(autoscaler.annotations);
      if (knowsDemand && targetPercent !== undefined) return sizeForTarget(context, policy.buffer, targetPercent);
      if (knowsDemand && policy.buffer.bufferSize === 0) return sizeOnDemand(context, policy.buffer);
      return sizeForBuffer(state, fleet, policy.buffer);
    }
    case "Counter":
      return sizeForField("counters", policy.counter);
    case "List":
      return sizeForField("lists", policy.list);
    default: {
      const answer = answers[entry];
      return answer ? sizeFromAnswer(context, answer) : { entry, policy };
    }
  }
}

/** Users of Agones write a huge maximum to mean "no limit". That is accepted, and Matchyard's own limit applies. */
function capped(size: DesiredSize): DesiredSize {
  const replicas = cappedReplicas(size.replicas);
  return replicas < size.replicas ? { ...size, replicas, limited: true } : size;
}

/** The first entry of the chain that gives a size wins. Any other policy is treated as a chain of one. */
export function evaluate(context: EvaluationContext): Evaluation {
  const { policy } = context.autoscaler.spec;
  const chain = policy.type === "Chain" ? policy.chain : [policy];
  const errors: string[] = [];
  for (const [index, entry] of chain.entries()) {
    if (entry.type === "Schedule" && !isScheduleActive(entry.schedule, context.now)) continue;
    const name = "id" in entry ? `Chain:${entry.id}:${entry.type}` : entry.type;
    const plainPolicy = entry.type === "Schedule" ? entry.schedule.policy : entry;
    const result = evaluateEntry(context, plainPolicy, index);
    if ("entry" in result) return { is: "question", question: result };
    if ("replicas" in result) return { is: "size", size: capped(result), policy: name, passedOver: errors };
    errors.push(`${name}: ${result.error}`);
  }
  return errors.length > 0 ? { is: "error", message: errors.join("; ") } : { is: "inactive" };
}
