import { activeAutoscaler } from "../autoscalers.ts";
import type { Fleet, GameServerSet } from "../entities.ts";
import type { EventOf, FleetEvent } from "../events.ts";
import type { StateView } from "../state.ts";
import { deleting, type LogPoint, newResource, withSpec } from "./moment.ts";

type SetEvent = Extract<FleetEvent, { type: `GameServerSet${string}` }>;

export const isSetEvent = (event: FleetEvent): event is SetEvent => event.type.startsWith("GameServerSet");

function appliedSet(
  set: GameServerSet | undefined,
  event: EventOf<"GameServerSetApplied">,
  at: LogPoint,
): GameServerSet {
  const serverSpec = { ...event.serverSpec, template: event.spec.template.spec.template };
  if (set?.uid === event.uid) return { ...withSpec(set, event.spec, at, event.metadata), serverSpec };
  const resource = newResource(event.entity, event.uid, event.metadata, at);
  return { ...resource, ...(event.owner && { owner: event.owner }), spec: event.spec, serverSpec };
}

export function evolveSet(set: GameServerSet | undefined, event: SetEvent, at: LogPoint): GameServerSet | undefined {
  if (event.type === "GameServerSetApplied") return appliedSet(set, event, at);
  if (!set) return undefined;
  switch (event.type) {
    case "GameServerSetScaled":
      return withSpec(set, { ...set.spec, replicas: event.to }, at);
    case "GameServerSetReconfigured": {
      const { scheduling, priorities } = event;
      const { scheduling: _scheduling, priorities: _priorities, ...rest } = set.spec;
      const spec = { ...rest, ...(scheduling && { scheduling }), ...(priorities && { priorities }) };
      return { ...withSpec(set, spec, at), serverSpec: { ...set.serverSpec, scheduling: scheduling ?? "Packed" } };
    }
    case "GameServerSetBackedOff": {
      const { untilMs, message } = event;
      return { ...set, position: at.position, backOff: { round: (set.backOff?.round ?? 0) + 1, untilMs, message } };
    }
    case "GameServerSetStalled":
      return { ...set, position: at.position, stalled: event.message };
    case "GameServerSetDeletionRequested":
      return deleting(set, at);
    case "GameServerSetDeleted":
      return undefined;
  }
}

export function evolveFleet(state: StateView, event: Exclude<FleetEvent, SetEvent>, at: LogPoint): Fleet | undefined {
  const fleet = state.fleet(event.entity);
  const following = (before: Fleet, after: Fleet): Fleet =>
    before.spec.replicas === after.spec.replicas || activeAutoscaler(state, before.key)
      ? after
      : { ...after, desiredReplicas: after.spec.replicas };
  if (event.type === "FleetApplied") {
    const { entity, uid, metadata, spec } = event;
    if (fleet?.uid === uid) return following(fleet, withSpec(fleet, spec, at, metadata));
    return { ...newResource(entity, uid, metadata, at), spec, desiredReplicas: spec.replicas, allocations: "0" };
  }
  if (!fleet) return undefined;
  switch (event.type) {
    case "FleetReplicasSet":
      return following(fleet, withSpec(fleet, { ...fleet.spec, replicas: event.to }, at));
    case "FleetScaled":
      return { ...fleet, position: at.position, desiredReplicas: event.to };
    case "FleetDeletionRequested":
      return deleting(fleet, at);
    case "FleetDeleted":
      return undefined;
  }
}
