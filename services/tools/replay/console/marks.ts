// Which events are worth a mark on the timeline.
import type { Mark } from "../../../../shared/console/contract.ts";
import type { GameServer } from "../../../../shared/domain/entities.ts";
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

/** The logged evidence has only the node as it is now, which alone does not show a move. */
export function moveOf(event: Event, { placement }: GameServer): Pick<Mark, "movedFrom"> {
  const isMove = event.type === "MigrationConfirmed" && ["NodeReplaced", "PodMoved"].includes(event.reason);
  return isMove && placement ? { movedFrom: { nodeName: placement.nodeName, nodeUid: placement.nodeUid } } : {};
}

export function kindOfMark(event: Event): Mark["kind"] | undefined {
  if (event.type === "MarkedUnhealthy") return kindOfEnding(event.reason);
  if (event.type === "AddressAssigned") return event.message === undefined ? undefined : "address";
  return KINDS[event.type];
}
