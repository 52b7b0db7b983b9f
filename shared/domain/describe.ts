// Events and their evidence, in words for people.
// Annotation values, list values and player ids may be secrets, so only their keys or their number are given.

import { kubeTimestamp } from "../agones/kube-objects.ts";
import { escapeInvisible } from "../support/quote.ts";
import type { Address, Node } from "./entities.ts";
import type { Event, EventOf, Evidence } from "./events.ts";
import { nameOf } from "./keys.ts";

const ALLOCATED_VIA = {
  allocator: "by the allocator",
  sdk: "by the game itself",
  edit: "by an edit",
  agones: "by Agones",
  recovery: "as a precaution: the log was recovered, and a lost record may have handed it out",
};

const describeListEdit = ({ added, removed, capacity }: EventOf<"ListChanged" | "PlayersChanged">): string =>
  `${added.length} added, ${removed.length} removed, capacity ${capacity}`;

const describeInputs = (values: Record<string, string>): string =>
  Object.entries(values)
    .map(([name, value]) => `${name} ${value}`)
    .join(", ");

function describeChangedKeys({ labels = {}, annotations = {} }: EventOf<"MetadataChanged">): string {
  const named = (kind: string, map: object) => Object.keys(map).map((key) => `${kind} ${key}`);
  return [...named("label", labels), ...named("annotation", annotations)].join(", ") || "nothing";
}

/** The text between `before` and `after`, or nothing if there is no text. */
const ifAny = (before: string, text: string | undefined, after = ""): string => (text ? before + text + after : "");

type UnmetCounts = Omit<EventOf<"UnmetDemandCounted">, "type" | "sinceMs" | "waiting" | "servedIds" | "leftIds">;

/** For one report, or for the sums of several. */
export function describeUnmetDemand(counts: UnmetCounts): string {
  const { entity, missed, passedOn, served, totalWaitMs, refusals, unsuitable } = counts;
  const meanWait = `${Math.round(totalWaitMs / served / 1_000)} s${served > 1 ? " on average" : ""}`;
  const parts = [
    missed > 0 && `${pluralize(missed, "request")} found no Ready server`,
    passedOn > 0 && `${passedOn} went to another fleet or cluster`,
    served > 0 && `${pluralize(served, "request")} got a server after ${meanWait}`,
    refusals > 0 && `${pluralize(refusals, "call")} ended without a server`,
    unsuitable > 0 && `${pluralize(unsuitable, "request")} asked for what a new server does not have`,
  ];
  const news = parts.filter(Boolean).join("; ") || "a request that found no server earlier was tried again";
  return `In fleet ${nameOf(entity)}, ${news}`;
}

function sentence(event: Event): string {
  const name = nameOf(event.entity);
  switch (event.type) {
    case "NodeRegistered":
      return `Node ${name} registered with UID ${event.uid}: ${describeCondition(event)}, with ${describeAddresses(event.addresses)}`;
    case "NodeAddressChanged":
      return `Node ${name} now has ${describeAddresses(event.addresses)}${event.late ? " (found after a gap in the recording)" : ""}`;
    case "NodeAddressesAwaited":
      return `Node ${name} is read live until it has ${event.awaited.join(", ")} again, or until ${describeTime(event.untilMs)}`;
    case "NodeRead":
      return `A live read of node ${name} still found ${describeAddresses(event.addresses)}`;
    case "NodeConditionChanged":
      return `Node ${name} is now ${describeCondition(event)}`;
    case "NodeRemoved":
      return `Node ${name} was removed`;
    case "PodCreated":
      return "The pod was created";
    case "PodRefused":
      return `The runtime refused the pod: ${event.message}`;
    case "PodUnschedulable":
      return `No node takes the pod: ${event.message}`;
    case "PodScheduled":
      return `The pod was placed on node ${event.nodeName}`;
    case "PodIpAssigned":
      return `The pod got IP ${event.ips.join(", ")}`;
    case "ContainerStarted":
      return "The game started";
    case "ContainerExited":
      return `The game exited with code ${event.exitCode}${ifAny(" (", event.signal, ")")}${ifAny(": ", event.message)}`;
    case "PodFailed":
      return `The pod failed (${event.reason}): ${event.message}`;
    case "PodTerminating":
      return "The pod is being stopped";
    case "PodDeleted":
      return "The pod is gone";
    case "ObjectObserved":
      if (event.takenOver) return "It was adopted from Agones";
      return `Its Kubernetes object was seen at version ${event.version}${event.ignored ? `; ${event.ignored.join("; ")}` : ""}`;
    case "ObjectDeleted":
      return "Its Kubernetes object is gone";
    case "GameServerApplied":
      return "The server was created from a manifest";
    case "GameServerCreated":
      return `The server was created by set ${nameOf(event.set)}`;
    case "PortsAssigned": {
      const ports = event.ports.map((port) => `${port.hostPort || port.containerPort}/${port.protocol}`);
      return `Ports assigned: ${ports.join(", ") || "none"}`;
    }
    case "AddressAssigned":
      return `Advertised at ${describeAddresses([event.advertised])} on node ${event.nodeName}${ifAny(", because ", event.message)}`;
    case "MigrationSuspected":
      return `Migration suspected: ${event.message}`;
    case "MigrationDeadlineMoved":
      return `The deadline is now ${describeTime(event.evidence.deadlineMs)}: ${event.message}`;
    case "MigrationCleared":
      return `Suspicion cleared: ${event.message}`;
    case "MigrationConfirmed":
      return `Migration confirmed: ${event.message}`;
    case "Readied":
      return event.byProbe ? "The probe found the game ready" : "The game said that it is ready";
    case "Reserved":
      return event.untilMs === undefined ? "Reserved with no end" : `Reserved until ${describeTime(event.untilMs)}`;
    case "ReservationExpired":
      return "The reservation ran out";
    case "Allocated": {
      if (event.byProbe) return "Allocated to a match by its probe, which found the game in use";
      const skipped = (event.skipped ?? []).map(({ message }) => `; ${message}`);
      return `Allocated to a match ${ALLOCATED_VIA[event.via]}${skipped.join("")}`;
    }
    case "MetadataChanged":
      return `Changed ${describeChangedKeys(event)}`;
    case "CounterChanged":
      return `Counter ${event.name} is ${event.count} of ${event.capacity}`;
    case "ListChanged":
      return `List ${event.name}: ${describeListEdit(event)}`;
    case "PlayersChanged":
      return `Players: ${describeListEdit(event)}`;
    case "MarkedUnhealthy":
      return `Marked Unhealthy (${event.reason}): ${event.message}`;
    case "EndingExplained":
      return `Agones gave its reason (${event.reason}): ${event.message}`;
    case "MarkedError":
      return `Marked Error (${event.reason}): ${event.message}`;
    case "ShutdownRequested":
      return `Shutdown requested (${event.reason}): ${event.message}`;
    case "GameServerDeletionRequested":
      return `Deletion requested (${event.reason}): ${event.message}`;
    case "MatchEnded": {
      const how = event.outcome === "Finished" ? "finished" : "was cut short";
      return `The match ${how} after ${Math.round(event.lengthMs / 1_000)} s (${event.reason})`;
    }
    case "GameServerRecycled":
      return "The dev server was reset for another run";
    case "GameServerDeleted":
      return "The server was deleted";
    case "GameServerSetApplied":
      return `Set ${name} was applied with ${pluralize(event.spec.replicas, "replica")}`;
    case "GameServerSetScaled":
      return `Set ${name} was scaled from ${event.from} to ${event.to}`;
    case "GameServerSetReconfigured":
      return `Set ${name} took its fleet's priorities and ${event.scheduling} scheduling`;
    case "GameServerSetDeletionRequested":
      return `Deletion of set ${name} requested (${event.reason}): ${event.message}`;
    case "GameServerSetBackedOff":
      return `Set ${name} makes no server until ${describeTime(event.untilMs)}: ${event.message}`;
    case "GameServerSetStalled":
      return `Set ${name} is stuck: ${event.message}`;
    case "GameServerSetCrashLooped":
      return `Set ${name} is in a crash loop, and makes no server until ${describeTime(event.untilMs)}: ${event.message}`;
    case "GameServerSetRecovered":
      return `Set ${name} is out of its crash loop: ${event.message}`;
    case "GameServerSetDeleted":
      return `Set ${name} was deleted`;
    case "FleetApplied":
      return `Fleet ${name} was applied with ${pluralize(event.spec.replicas, "replica")}`;
    case "FleetReplicasSet":
      return `The spec.replicas of fleet ${name} was set from ${event.from} to ${event.to}`;
    case "FleetDeletionRequested":
      return `Deletion of fleet ${name} requested (${event.reason}): ${event.message}`;
    case "FleetScaled":
      return `Autoscaler ${nameOf(event.autoscaler)} scaled fleet ${name} from ${event.from} to ${event.to}: ${event.message} (${describeInputs(event.inputs)})`;
    case "UnmetDemandCounted":
      return describeUnmetDemand(event);
    case "FleetDeleted":
      return `Fleet ${name} was deleted`;
    case "RolloutStarted": {
      if (event.revision === 1) return `Fleet ${name} has its first revision in set ${nameOf(event.set)}`;
      const verb = event.isRollback ? "went back to an earlier template, as" : "began to roll out";
      const canary = event.canaryPercent === undefined ? "" : `, with a canary of ${event.canaryPercent}%`;
      return `Fleet ${name} ${verb} revision ${event.revision} in set ${nameOf(event.set)}${canary}`;
    }
    case "RolloutPaused":
      return `The rollout of fleet ${name} was paused at ${event.percent}% by ${event.through}`;
    case "RolloutResumed":
      return `The rollout of fleet ${name} was resumed`;
    case "CanaryPromoted":
      return `Revision ${event.revision} of fleet ${name} was promoted: ${event.message}`;
    case "CanaryRolledBack":
      return `Revision ${event.revision} of fleet ${name} was rolled back: ${event.message}`;
    case "CanaryRetried":
      return `An operator gave revision ${event.revision} of fleet ${name} another canary`;
    case "AutoscalerApplied":
      return `Autoscaler ${name} was applied to fleet ${event.spec.fleetName}, with a ${event.spec.policy.type} policy`;
    case "AutoscalerStatusChanged": {
      const { ableToScale, desiredReplicas, delayed, message } = event.status;
      const intent = delayed
        ? `delays scaling down to ${delayed.to}`
        : `wants ${pluralize(desiredReplicas, "replica")}`;
      return `Autoscaler ${name} ${ableToScale ? intent : "cannot scale"}${ifAny(": ", message)}`;
    }
    case "AutoscalerDeletionRequested":
      return `Deletion of autoscaler ${name} requested (${event.reason}): ${event.message}`;
    case "AutoscalerDeleted":
      return `Autoscaler ${name} was deleted`;
    case "AllocationPolicyApplied":
      return `Allocation policy ${name} was applied with priority ${event.spec.priority} and weight ${event.spec.weight}`;
    case "AllocationPolicyDeletionRequested":
      return `Deletion of allocation policy ${name} requested (${event.reason}): ${event.message}`;
    case "AllocationPolicyDeleted":
      return `Allocation policy ${name} was deleted`;
    case "AllocationKeyAnswered":
      return `Idempotency key ${name} was answered with ${nameOf(event.server)}`;
    case "AllocationKeyForwarded":
      return `Idempotency key ${name} goes to cluster ${event.cluster}`;
    case "AllocationKeyAnsweredRemotely":
      return `Idempotency key ${name} was answered by another cluster`;
    case "AllocationKeyReleased":
      return `Idempotency key ${name} took no server, and is free again`;
    case "MigrationBrakeEngaged":
      return `Brake on: ${event.suspectedNodes.length} of ${pluralize(event.nodes, "node")} suspected, over ${event.brakePercent}%, so address verdicts on matches wait`;
    case "MigrationBrakeReleased":
      return `Brake off: ${event.suspectedNodes.length} of ${pluralize(event.nodes, "node")} suspected`;
    case "PolicySet": {
      const settings = Object.entries(event.settings).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
      return `The ${name} policy is now ${settings.join(", ")}`;
    }
    case "HorizonMoved":
      return `The log's horizon moved to position ${event.position}`;
  }
}

/** One sentence for people, on one line, without a full stop. */
export const describeEvent = (event: Event): string => escapeInvisible(sentence(event));

export const pluralize = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** UTC, to the second. A game may reserve itself for longer than a date can say. */
export function describeTime(timeMs: number): string {
  return Number.isNaN(new Date(timeMs).getTime()) ? "the far future" : kubeTimestamp(timeMs);
}

export const describeAddresses = (addresses: readonly Address[]): string =>
  addresses.map(({ type, address }) => `${type} ${address}`).join(", ") || "no address";

export function describeCondition(node: Pick<Node, "ready" | "unschedulable" | "deleting">): string {
  const parts = [node.ready ? "Ready" : "NotReady"];
  if (node.unschedulable) parts.push("cordoned");
  if (node.deleting) parts.push("being deleted");
  return parts.join(", ");
}

/** What a suspicion or verdict rested on, a line for each part. */
export function describeEvidence(evidence: Evidence): string[] {
  const { advertised, seen, nodeName, nodeUid, nodeReady, count, readMs, deadlineMs, policy } = evidence;
  const node = seen
    ? `${nodeName} (UID ${nodeUid}, ${nodeReady ? "Ready" : "NotReady"}) had ${describeAddresses(seen)}`
    : `${nodeName} was gone`;
  const read = readMs === undefined ? "" : `, last read live at ${describeTime(readMs)}`;
  return [
    `advertised: ${describeAddresses([advertised])}`,
    `node:       ${node}`,
    `mismatches: ${count}${read}; deadline ${describeTime(deadlineMs)}`,
    `policy:     grace ${policy.graceSeconds} s, allocated grace ${policy.allocatedGraceSeconds} s, ` +
      `${pluralize(policy.confirmations, "confirmation")}, brake above ${policy.brakePercent}%`,
  ];
}
