// Which of the log's events become Kubernetes Events, under the reasons that Agones gives them.
import { describeEvent } from "../../../shared/domain/describe-event.ts";
import { describeEvidence } from "../../../shared/domain/describe-evidence.ts";
import type { Autoscaler } from "../../../shared/domain/entities.ts";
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

/** A status is logged for lesser changes too, which get no Event. */
function autoscalerNews({ status: was }: Autoscaler, { status: is, spec }: Autoscaler) {
  if (!is) return undefined;
  const { ableToScale, scalingLimited, desiredReplicas, lastAppliedPolicy, message } = is;
  if (!ableToScale) {
    const reason = message?.startsWith(`fleet ${spec.fleetName} `) ? "FailedGetFleet" : "FleetAutoscaler";
    return ["Warning", reason, `Cannot scale fleet ${spec.fleetName}: ${message}`] as const;
  }
  if (scalingLimited && (!was?.scalingLimited || was.desiredReplicas !== desiredReplicas))
    return ["Warning", "ScalingLimited", `Scaling fleet ${spec.fleetName} was limited to ${desiredReplicas}`] as const;
  if (lastAppliedPolicy.startsWith("Chain:") && lastAppliedPolicy !== was?.lastAppliedPolicy)
    return ["Normal", "ChainPolicy", `${lastAppliedPolicy} now decides`] as const;
  return is.lastScaleMs === was?.lastScaleMs
    ? undefined
    : (["Normal", "AutoScalingFleet", `Scaling fleet ${spec.fleetName} to ${desiredReplicas}`] as const);
}

export function noticeOf({ event, before, after }: Change): Notice | undefined {
  if (!after || !isSynced(event.entity)) return undefined;
  const resource = after as Synced;
  const notice = (key: EntityKey | undefined, type: Notice["type"], reason: string | undefined, message?: string) =>
    key && reason
      ? { key, type, reason, message: (message ?? messageOf(event, resource)).slice(0, MAX_MESSAGE) }
      : undefined;
  if (event.type === "ObjectObserved")
    return notice(resource.key, "Warning", event.ignored && "EditIgnored", event.ignored?.join("; "));
  if (event.type === "AutoscalerStatusChanged") {
    const news = autoscalerNews(before as Autoscaler, after as Autoscaler);
    return news && notice(resource.key, news[0], news[1], news[2]);
  }
  const [skipped] = (event.type === "Allocated" && event.skipped) || [];
  if (skipped) return notice(resource.key, "Warning", `${skipped.kind}ActionError`);
  return (
    notice(resource.key, "Normal", NORMAL[event.type]) ??
    notice(resource.key, "Warning", WARNING[event.type]) ??
    notice(ownerOf(resource)?.key, "Normal", ON_THE_OWNER[event.type])
  );
}
