// The sentences on why a fleet has the size that it has.
import { activeAutoscaler } from "../../../../shared/domain/autoscalers.ts";
import { describeEvent } from "../../../../shared/domain/describe-event.ts";
import { describeTime } from "../../../../shared/domain/describe-evidence.ts";
import type { Autoscaler } from "../../../../shared/domain/entities.ts";
import { fleetConditions } from "../../../../shared/domain/fleet-conditions.ts";
import type { StateView } from "../../../../shared/domain/state.ts";
import type { Story } from "./story.ts";

function standingOf({ key: entity, name, status }: Autoscaler): string {
  if (!status) return `Autoscaler ${name} has not been evaluated yet.`;
  const limit = status.scalingLimited ? ", at its limit" : "";
  return `${describeEvent({ type: "AutoscalerStatusChanged", entity, status })}${limit}.`;
}

const lastScaling = ({ lastScaling: last }: Story): string[] =>
  last ? [`Last scaling, at ${describeTime(last.timeMs)}: ${describeEvent(last.event)}.`] : [];

export function aboutAutoscaler(story: Story): string[] {
  const autoscaler = story.entity as Autoscaler;
  const { name, spec } = autoscaler;
  const now =
    story.deletedMs === undefined
      ? [standingOf(autoscaler), `It has a ${spec.policy.type} policy for fleet ${spec.fleetName}.`]
      : [`Autoscaler ${name} was deleted at ${describeTime(story.deletedMs)}.`];
  return [...now, ...lastScaling(story)];
}

/** Nothing, unless the subject is a fleet that exists. */
export function aboutFleetSize(story: Story, state: StateView): string[] {
  const fleet = state.fleet(story.subject);
  if (!fleet) return [];
  const autoscaler = activeAutoscaler(state, fleet.key);
  const stuck = fleetConditions(state, fleet).find(({ type, status }) => type === "Progressing" && status === "False");
  return [
    ...(stuck ? [`It is stuck (${stuck.reason}): ${stuck.message}`] : []),
    ...(autoscaler ? [`FleetAutoscaler ${autoscaler.name} owns its size.`, standingOf(autoscaler)] : []),
    ...lastScaling(story),
  ];
}
