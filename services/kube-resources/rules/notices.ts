// Which of the log's events become Kubernetes Events, under the reasons that Agones gives them.
import { describeEvent } from "../../../shared/domain/describe-event.ts";
import { describeEvidence } from "../../../shared/domain/describe-evidence.ts";
import type { Event, EventType } from "../../../shared/domain/events.ts";
import type { Change } from "../../../shared/domain/evolve/evolve.ts";
import type { EntityKey } from "../../../shared/domain/keys.ts";
import { isSynced, ownerOf, type Synced } from "./kinds.ts";

export interface Notice {
  /** The resource on whose object it shows. */
  key: EntityKey;
  type: "Normal" | "Warning";
  reason: string;
  message: string;
}

const NORMAL: Partial<Record<EventType, string>> = {
  FleetScaled: "AutoScalingFleet",
  GameServerRecycled: "Recycled",
  PodCreated: "Creating",
  AddressAssigned: "Scheduled",
  Readied: "Ready",
  ReservationExpired: "Ready",
  Reserved: "Reserved",
  Allocated: "Allocated",
  ShutdownRequested: "Shutdown",
  MigrationCleared: "MigrationCleared",
  MigrationDeadlineMoved: "MigrationDeadlineMoved",
};

const WARNING: Partial<Record<EventType, string>> = {
  GameServerSetBackedOff: "CreationBackOff",
  GameServerSetStalled: "ProgressDeadlineExceeded",
  PodUnschedulable: "Unschedulable",
  MarkedUnhealthy: "Unhealthy",
  MarkedError: "Error",
  MigrationSuspected: "MigrationSuspected",
  MigrationConfirmed: "MigrationConfirmed",
};

const ON_THE_OWNER: Partial<Record<EventType, string>> = {
  GameServerCreated: "SuccessfulCreate",
  GameServerSetApplied: "CreatingGameServerSet",
  GameServerSetScaled: "ScalingGameServerSet",
  GameServerSetReconfigured: "UpdatingGameServerSet",
  GameServerSetDeletionRequested: "DeletingGameServerSet",
};

/** Kubernetes's limit. */
const MAX_MESSAGE = 1024;

function messageOf(event: Event, resource: Synced): string {
  if (event.type === "GameServerCreated") return `Created gameserver: ${resource.name}`;
  const evidence = "evidence" in event ? `. ${describeEvidence(event.evidence).join("; ").replace(/ +/g, " ")}` : "";
  return describeEvent(event) + evidence;
}

export function noticeOf({ event, after }: Change): Notice | undefined {
  if (!after || !isSynced(event.entity)) return undefined;
  const resource = after as Synced;
  const notice = (key: EntityKey | undefined, type: Notice["type"], reason: string | undefined, message?: string) =>
    key && reason
      ? { key, type, reason, message: (message ?? messageOf(event, resource)).slice(0, MAX_MESSAGE) }
      : undefined;
  if (event.type === "ObjectObserved")
    return notice(resource.key, "Warning", event.ignored && "EditIgnored", event.ignored?.join("; "));
  const [skipped] = (event.type === "Allocated" && event.skipped) || [];
  if (skipped) return notice(resource.key, "Warning", `${skipped.kind}ActionError`);
  return (
    notice(resource.key, "Normal", NORMAL[event.type]) ??
    notice(resource.key, "Warning", WARNING[event.type]) ??
    notice(ownerOf(resource)?.key, "Normal", ON_THE_OWNER[event.type])
  );
}
