// Which events are worth a mark on the timeline.
import type { Mark } from "../../../../shared/console/contract.ts";
import type { Event, EventType } from "../../../../shared/domain/events.ts";

const KINDS: Partial<Record<EventType, Mark["kind"]>> = {
  NodeAddressChanged: "address",
  NodeRead: "read",
  NodeRegistered: "note",
  NodeConditionChanged: "note",
  NodeRemoved: "note",
  MigrationSuspected: "suspected",
  MigrationDeadlineMoved: "deadline",
  MigrationCleared: "cleared",
  MigrationConfirmed: "verdict",
  MigrationBrakeEngaged: "suspected",
  MigrationBrakeReleased: "cleared",
  MarkedError: "failure",
};

export const kindOfEnding = (reason: string): Mark["kind"] => (reason === "NodeMigration" ? "verdict" : "failure");

export function kindOfMark(event: Event): Mark["kind"] | undefined {
  if (event.type === "MarkedUnhealthy") return kindOfEnding(event.reason);
  if (event.type === "AddressAssigned") return event.message === undefined ? undefined : "address";
  return KINDS[event.type];
}
