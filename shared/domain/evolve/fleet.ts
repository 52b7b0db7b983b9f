import type { Fleet, GameServerSet } from "../entities.ts";
import type { EventOf, FleetEvent } from "../events.ts";
import { deleting, type Moment, newResource, withSpec } from "./moment.ts";

type SetEvent = Extract<FleetEvent, { type: `GameServerSet${string}` }>;

export const isSetEvent = (event: FleetEvent): event is SetEvent => event.type.startsWith("GameServerSet");

function appliedSet(set: GameServerSet | undefined, event: EventOf<"GameServerSetApplied">, at: Moment): GameServerSet {
  const serverSpec = { ...event.serverSpec, template: event.spec.template.spec.template };
  if (set?.uid === event.uid) return { ...withSpec(set, event.spec, at, event.metadata), serverSpec };
  const resource = newResource(event.entity, event.uid, event.metadata, at);
  return { ...resource, ...(event.owner && { owner: event.owner }), spec: event.spec, serverSpec };
}

export function evolveSet(set: GameServerSet | undefined, event: SetEvent, at: Moment): GameServerSet | undefined {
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
    case "GameServerSetDeletionRequested":
      return deleting(set, at);
    case "GameServerSetDeleted":
      return undefined;
  }
}

export function evolveFleet(
  fleet: Fleet | undefined,
  event: Exclude<FleetEvent, SetEvent>,
  at: Moment,
): Fleet | undefined {
  if (event.type === "FleetApplied") {
    if (fleet?.uid === event.uid) return withSpec(fleet, event.spec, at, event.metadata);
    return { ...newResource(event.entity, event.uid, event.metadata, at), spec: event.spec, allocations: "0" };
  }
  if (!fleet) return undefined;
  switch (event.type) {
    case "FleetReplicasSet":
      return withSpec(fleet, { ...fleet.spec, replicas: event.to }, at);
    case "FleetDeletionRequested":
      return deleting(fleet, at);
    case "FleetDeleted":
      return undefined;
  }
}
