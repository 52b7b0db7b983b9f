// Gives the reason for a fleet's size in a sentence. It works from a scaling's inputs, which older logs have too.
import { activeAutoscaler, targetFleetKey } from "../../../../shared/domain/autoscalers.ts";
import { describeEvent, pluralize } from "../../../../shared/domain/describe.ts";
import type { Autoscaler } from "../../../../shared/domain/entities.ts";
import type { EventOf } from "../../../../shared/domain/events.ts";
import { evaluate } from "../../../../shared/domain/scaling/evaluate.ts";
import { sizeWithBuffer } from "../../../../shared/domain/scaling/sizing.ts";
import type { StateView } from "../../../../shared/domain/state.ts";
import { isShadow } from "../../../../shared/domain/takeover.ts";

type Inputs = Partial<Record<string, string>>;

const isCount = (text: string | undefined): text is string => /^\d+$/.test(text ?? "");
const isPercentage = (text: string | undefined): text is string => /^\d{1,2}%$/.test(text ?? "");

function describeBuffer({ allocated, bufferSize, minReplicas, maxReplicas }: Inputs): string | undefined {
  if (!isCount(allocated) || !(isPercentage(bufferSize) || isCount(bufferSize))) return undefined;
  const wanted = sizeWithBuffer(Number(allocated), bufferSize.endsWith("%") ? bufferSize : Number(bufferSize));
  const need = `${allocated} Allocated and a buffer of ${bufferSize} need ${pluralize(wanted, "server")}`;
  if (wanted > Number(maxReplicas)) return `${need}, but maxReplicas allows ${maxReplicas}`;
  return wanted < Number(minReplicas) ? `${need}, but minReplicas keeps ${minReplicas}` : need;
}

function describeCapacity({ key, count, capacity, allocatedCount, bufferSize }: Inputs): string | undefined {
  if (!isCount(count) || !isCount(capacity)) return undefined;
  const free = `${key} has room for ${BigInt(capacity) - BigInt(count)} more of ${capacity}`;
  if (!isPercentage(bufferSize)) return `${free}, and the buffer asks for ${bufferSize}`;
  return `${free}, and the buffer asks for ${bufferSize} free beside the ${allocatedCount} on Allocated servers`;
}

function describeAnswer({ answer }: Inputs): string | undefined {
  if (answer === undefined) return undefined;
  return `it asked for ${isCount(answer) ? pluralize(Number(answer), "server") : answer}`;
}

function reasonFrom(inputs: Inputs): string | undefined {
  // A size that follows demand is logged with its reason.
  if ("awaited" in inputs || "target" in inputs) return undefined;
  return describeBuffer(inputs) ?? describeCapacity(inputs) ?? describeAnswer(inputs);
}

export function describeScaling(event: EventOf<"FleetScaled">): string {
  const reason = reasonFrom(event.inputs);
  return describeEvent(reason ? { ...event, message: `${event.message}: ${reason}` } : event);
}

/** What the policy asks for at `now`. There is nothing to say if only a webhook or a module could tell. */
export function aboutSizeNow(state: StateView, autoscaler: Autoscaler, now: number): string[] {
  const fleet = state.fleet(targetFleetKey(autoscaler));
  if (!fleet || isShadow(state) || activeAutoscaler(state, fleet.key)?.key !== autoscaler.key) return [];
  const evaluation = evaluate({ state, autoscaler, fleet, now, answers: {}, isSync: true, mayShrink: true });
  if (evaluation.is !== "size") return [];
  const { replicas, limited, inputs, reason = reasonFrom(inputs) } = evaluation.size;
  const size = `${pluralize(replicas, "server")} in all${limited ? ", which is its limit" : ""}`;
  return [`Its policy now asks for ${size}${reason ? `: ${reason}` : ""}.`];
}
