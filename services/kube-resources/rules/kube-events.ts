// Which of the log's events become Kubernetes Events, under the reasons that Agones gives them.

import { describeEvent, describeEvidence } from "../../../shared/domain/describe.ts";
import type { Autoscaler } from "../../../shared/domain/entities.ts";
import type { Event, EventType } from "../../../shared/domain/events.ts";
import type { Change } from "../../../shared/domain/evolve/evolve.ts";
import type { EntityKey } from "../../../shared/domain/keys.ts";
import { hasMigrationEvidence, isVerdictOnMove } from "../../../shared/domain/migration.ts";
import { isSynced, ownerOf, type SyncedResource } from "./kinds.ts";

interface EventContent {
  type: "Normal" | "Warning";
  reason: string;
  message: string;
}

export interface KubeEvent extends EventContent {
  /** The resource on whose object it shows. */
  key: EntityKey;
}

interface InvolvedObject {
  apiVersion?: string;
  kind?: string;
  namespace?: string;
  name: string;
  uid: string;
}

const NORMAL_REASONS: Partial<Record<EventType, string>> = {
  FleetScaled: "AutoScalingFleet",
  GameServerRecycled: "Recycled",
  PodCreated: "Creating",
  AddressAssigned: "Scheduled",
  Readied: "Ready",
  ReservationExpired: "Ready",
  Reserved: "Reserved",
  Allocated: "Allocated",
  ShutdownRequested: "Shutdown",
  GameServerSetRecovered: "CrashLoopEnded",
  RolloutStarted: "RolloutStarted",
  RolloutPaused: "RolloutPaused",
  RolloutResumed: "RolloutResumed",
  CanaryPromoted: "CanaryPromoted",
  CanaryRetried: "CanaryRetried",
  MigrationCleared: "MigrationCleared",
  MigrationDeadlineMoved: "MigrationDeadlineMoved",
};

const WARNING_REASONS: Partial<Record<EventType, string>> = {
  GameServerSetBackedOff: "CreationBackOff",
  GameServerSetStalled: "ProgressDeadlineExceeded",
  GameServerSetCrashLooped: "CrashLoopBackOff",
  CanaryRolledBack: "CanaryRolledBack",
  PodUnschedulable: "Unschedulable",
  MarkedUnhealthy: "Unhealthy",
  MarkedError: "Error",
  MigrationSuspected: "MigrationSuspected",
  MigrationConfirmed: "MigrationConfirmed",
};

const REASONS_ON_OWNER: Partial<Record<EventType, string>> = {
  GameServerCreated: "SuccessfulCreate",
  GameServerSetApplied: "CreatingGameServerSet",
  GameServerSetScaled: "ScalingGameServerSet",
  GameServerSetReconfigured: "UpdatingGameServerSet",
  GameServerSetDeletionRequested: "DeletingGameServerSet",
};

/** A crash loop changes which revision a fleet serves, and its set may be gone by the time that someone looks. */
const ON_FLEET: ReadonlySet<EventType> = new Set(["GameServerSetCrashLooped", "GameServerSetRecovered"]);

/** Kubernetes's limit. */
const MAX_MESSAGE_LENGTH = 1024;

function messageOf(event: Event, resource: SyncedResource): string {
  if (event.type === "GameServerCreated") return `Created gameserver: ${resource.name}`;
  // Addresses and deadlines play no part in the verdict on a move.
  if (!hasMigrationEvidence(event) || isVerdictOnMove(event)) return describeEvent(event);
  const evidence = describeEvidence(event.evidence).join("; ").replace(/ +/g, " ");
  return `${describeEvent(event)}. ${evidence}`;
}

/** An autoscaler's status is logged for lesser changes too, which get no Event. */
function autoscalerEvent({ status: before }: Autoscaler, { status, spec }: Autoscaler): EventContent | undefined {
  if (!status) return undefined;
  const { ableToScale, scalingLimited, desiredReplicas, lastAppliedPolicy } = status;
  const fleet = `fleet ${spec.fleetName}`;
  if (!ableToScale) {
    const reason = status.message?.startsWith(`${fleet} `) ? "FailedGetFleet" : "FleetAutoscaler";
    return { type: "Warning", reason, message: `Cannot scale ${fleet}: ${status.message}` };
  }
  if (scalingLimited && (!before?.scalingLimited || before.desiredReplicas !== desiredReplicas)) {
    return { type: "Warning", reason: "ScalingLimited", message: `Scaling ${fleet} was limited to ${desiredReplicas}` };
  }
  if (lastAppliedPolicy.startsWith("Chain:") && lastAppliedPolicy !== before?.lastAppliedPolicy) {
    return { type: "Normal", reason: "ChainPolicy", message: `${lastAppliedPolicy} now decides` };
  }
  if (status.lastScaleMs === before?.lastScaleMs) return undefined;
  return { type: "Normal", reason: "AutoScalingFleet", message: `Scaling ${fleet} to ${desiredReplicas}` };
}

/** Returns undefined for a change that gets no Kubernetes Event. */
export function kubeEventOf({ event, before, after }: Change): KubeEvent | undefined {
  if (!after || !isSynced(event.entity)) return undefined;
  const resource = after as SyncedResource;
  const eventOn = (key: EntityKey, type: KubeEvent["type"], reason: string, message = messageOf(event, resource)) => ({
    key,
    type,
    reason,
    message: message.slice(0, MAX_MESSAGE_LENGTH),
  });
  if (event.type === "ObjectObserved") {
    return event.ignored && eventOn(resource.key, "Warning", "EditIgnored", event.ignored.join("; "));
  }
  if (event.type === "AutoscalerStatusChanged") {
    const content = autoscalerEvent(before as Autoscaler, after as Autoscaler);
    return content && eventOn(resource.key, content.type, content.reason, content.message);
  }
  const skippedAction = event.type === "Allocated" ? event.skipped?.[0] : undefined;
  if (skippedAction) return eventOn(resource.key, "Warning", `${skippedAction.kind}ActionError`);
  const owner = ownerOf(resource);
  const subject = owner && ON_FLEET.has(event.type) ? owner.key : resource.key;
  const normalReason = NORMAL_REASONS[event.type];
  if (normalReason) return eventOn(subject, "Normal", normalReason);
  const warningReason = WARNING_REASONS[event.type];
  if (warningReason) return eventOn(subject, "Warning", warningReason);
  const ownersReason = REASONS_ON_OWNER[event.type];
  return owner && ownersReason ? eventOn(owner.key, "Normal", ownersReason) : undefined;
}

/** The Event object to create. `id` ends its name, so replicas that use the same id make it only once. */
export function eventObject(involvedObject: InvolvedObject, id: string, timeMs: number, content: EventContent) {
  const time = new Date(timeMs).toISOString();
  return {
    metadata: { name: `${involvedObject.name}.${id}` },
    involvedObject,
    source: { component: "matchyard" },
    firstTimestamp: time,
    lastTimestamp: time,
    count: 1,
    ...content,
  };
}
