import type { ExternalPolicy, PlainPolicy, ScalingPolicy } from "../../../shared/agones/autoscaler-spec.ts";
import { isActive } from "../../../shared/agones/schedule.ts";
import type { Fleet } from "../../../shared/domain/entities.ts";
import { cappedReplicas } from "../../../shared/domain/replicas.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { bufferSize, capacitySize, type Size, type Sizing } from "./sizing.ts";

/** What a webhook or module said. No `replicas` means that it asked for no change. An `error` must not vary needlessly. */
export type Answer = { replicas?: number } | { error: string };

/** The shell must get this answer, and ask again. `entry` is the place in a chain, and otherwise 0. */
export interface Question {
  entry: number;
  policy: ExternalPolicy;
}

export interface Facts {
  state: StateView;
  fleet: Fleet;
  now: number;
  isSync: boolean;
  mayShrink: boolean;
  /** By entry. */
  answers: Record<number, Answer>;
}

export type Evaluation =
  | { is: "size"; size: Size; policy: string; passedOver: string[] }
  | { is: "question"; question: Question }
  /** Nothing applies now, and nothing is wrong. */
  | { is: "inactive" }
  | { is: "error"; message: string };

function sizingOf(facts: Facts, policy: PlainPolicy, entry: number): Sizing | Question {
  const { state, fleet, isSync, mayShrink, answers } = facts;
  switch (policy.type) {
    case "Buffer":
      return bufferSize(state, fleet, policy.buffer);
    case "Counter":
      return capacitySize(state, fleet, "counters", policy.counter, mayShrink);
    case "List":
      return capacitySize(state, fleet, "lists", policy.list, mayShrink);
    default: {
      const answer = answers[entry];
      if (!answer) return { entry, policy };
      if ("error" in answer) return answer;
      const wanted = answer.replicas ?? fleet.desiredReplicas;
      return {
        // An old answer must not undo what another replica has done with a newer one.
        replicas: isSync ? wanted : Math.min(wanted, fleet.desiredReplicas),
        limited: false,
        inputs: { answer: String(answer.replicas ?? "no change") },
      };
    }
  }
}

/** A huge maximum is how users of Agones say "no limit", so it is taken, and bounds nothing beyond our own. */
function capped(size: Size): Size {
  const replicas = cappedReplicas(size.replicas);
  return replicas < size.replicas ? { ...size, replicas, limited: true } : size;
}

/** The first entry that gives a size wins. A policy that is no chain is a chain of one. */
export function evaluate(facts: Facts, policy: ScalingPolicy): Evaluation {
  const errors: string[] = [];
  for (const [index, entry] of (policy.type === "Chain" ? policy.chain : [policy]).entries()) {
    if (entry.type === "Schedule" && !isActive(entry.schedule, facts.now)) continue;
    const name = "id" in entry ? `Chain:${entry.id}:${entry.type}` : entry.type;
    const sizing = sizingOf(facts, entry.type === "Schedule" ? entry.schedule.policy : entry, index);
    if ("entry" in sizing) return { is: "question", question: sizing };
    if ("replicas" in sizing) return { is: "size", size: capped(sizing), policy: name, passedOver: errors };
    errors.push(`${name}: ${sizing.error}`);
  }
  return errors.length > 0 ? { is: "error", message: errors.join("; ") } : { is: "inactive" };
}
