// The sizes that follow a fleet's demand: those of a buffer of 0, and of a Buffer with an availability target.
import { scaleDownDelayIn } from "../../agones/autoscaler-annotations.ts";
import type { BufferPolicy, CapacityPolicy } from "../../agones/autoscaler-spec.ts";
import { getOwn } from "../../support/records.ts";
import { LONGEST_START_MS, RETRY_WINDOW_MS, serversAwaited } from "../demand.ts";
import { pluralize } from "../describe.ts";
import type { Autoscaler, Fleet, GameServer } from "../entities.ts";
import { isIdle } from "../fleet-inventory.ts";
import { type FleetStatus, fleetStatus, setsOf } from "../fleet-status.ts";
import { isBeforeReady, isLive } from "../game-server.ts";
import { groupedBy, startingBySet } from "../indexes.ts";
import type { StateView } from "../state.ts";
import { bufferForTarget, type TargetBuffer } from "./availability.ts";
import { estimateStartMs } from "./forecast.ts";
import {
  asStrings,
  type CapacityField,
  type DesiredSize,
  divideRoundingUp,
  newServerUsage,
  type SizingResult,
  sizeWithBuffer,
  withinReplicaLimits,
} from "./sizing.ts";

export interface SizingContext {
  state: StateView;
  autoscaler: Autoscaler;
  fleet: Fleet;
  now: number;
}

const idleBySet = groupedBy("gs", (server) => (isLive(server) && isIdle(server) ? server.owner?.uid : undefined));

function membersIn({ state, fleet }: SizingContext, index: typeof idleBySet): GameServer[] {
  const members: GameServer[] = [];
  for (const set of setsOf(state, fleet)) {
    for (const server of state.index(index).of(set.uid).values()) members.push(server);
  }
  return members;
}

const heldOf = (status: FleetStatus): number => status.allocatedReplicas + status.reservedReplicas;

/** A scale-down delay takes the place of the usual quiet time, and is served after this has run out. */
function awaitedServers({ autoscaler, fleet, now }: SizingContext): number {
  const retryWindowMs = Math.min(scaleDownDelayIn(autoscaler.annotations) || RETRY_WINDOW_MS, RETRY_WINDOW_MS);
  return fleet.demand ? Math.ceil(serversAwaited(fleet.demand, now, retryWindowMs)) : 0;
}

/** Keeping what is there must never grow the fleet, or each server of a rollout's surge would. */
const keepAtMost = ({ fleet }: SizingContext, status: FleetStatus, idle: number): number =>
  Math.min(idle, Math.min(status.replicas, fleet.desiredReplicas) - heldOf(status));

/** The idle servers that a retry may still come for: those that are starting, and those that are newly Ready. */
function countUnclaimed(context: SizingContext): number {
  const { autoscaler, fleet, now } = context;
  if (fleet.demand?.lastRequestMs === undefined) return 0;
  const readyForMs = scaleDownDelayIn(autoscaler.annotations) > 0 ? 0 : RETRY_WINDOW_MS;
  const isNew = (server: GameServer) =>
    isBeforeReady(server) ? now < server.createdMs + LONGEST_START_MS : now < server.stateSinceMs + readyForMs;
  return membersIn(context, idleBySet).filter(isNew).length;
}

/** The idle servers that a buffer of 0 wants. */
function idleOnDemand(context: SizingContext, status: FleetStatus) {
  const awaited = awaitedServers(context);
  const idle = Math.max(awaited, keepAtMost(context, status, countUnclaimed(context)));
  if (idle === 0) return { idle, awaited, reason: "no request lacks a server" };
  if (idle === awaited) return { idle, awaited, reason: `requests that found no server need ${awaited} more` };
  return { idle, awaited, reason: `it keeps ${pluralize(idle, "new server")} in case a request comes back` };
}

export function sizeOnDemand(context: SizingContext, policy: BufferPolicy): DesiredSize {
  const status = fleetStatus(context.state, context.fleet);
  const { idle, awaited, reason } = idleOnDemand(context, status);
  return {
    ...withinReplicaLimits(heldOf(status) + idle, policy),
    reason,
    inputs: asStrings({ allocated: status.allocatedReplicas, reserved: status.reservedReplicas, awaited, ...policy }),
  };
}

/** Free capacity on running servers is left aside, since the requests that were missed could not use it. */
export function capacityOnDemand(context: SizingContext, field: CapacityField, policy: CapacityPolicy): SizingResult {
  const newServer = newServerUsage(context.state, context.fleet, field, policy);
  if ("error" in newServer) return newServer;
  if (newServer.capacity === 0n) return { error: "a new server has no capacity" };
  const status = fleetStatus(context.state, context.fleet);
  const { idle, awaited, reason } = idleOnDemand(context, status);
  const { allocatedCapacity = 0n } = getOwn(status[field], policy.key) ?? {};
  const heldCapacity = allocatedCapacity + BigInt(status.reservedReplicas) * newServer.capacity;
  const roomUpTo = (limit: string) => (BigInt(limit) > heldCapacity ? BigInt(limit) - heldCapacity : 0n);
  const fewest = divideRoundingUp(roomUpTo(policy.minCapacity), newServer.capacity);
  const most = roomUpTo(policy.maxCapacity) / newServer.capacity;
  const allowed = Math.min(Math.max(idle, Number(fewest)), Number(most));
  const { allocatedReplicas: allocated, reservedReplicas: reserved } = status;
  return {
    replicas: heldOf(status) + allowed,
    limited: allowed !== idle,
    reason,
    inputs: asStrings({ allocated, reserved, allocatedCapacity, awaited, ...policy }),
  };
}

/** Two significant digits, or a whole number from 10 on. */
const roughly = (value: number): number => (value >= 10 ? Math.round(value) : Number(value.toPrecision(2)));

function describeTarget({ servers, requestsPerMinute, startMs }: TargetBuffer, floor: number, awaited: number): string {
  const rate = pluralize(roughly(requestsPerMinute), "request");
  const need =
    servers === 0
      ? "no request has come in the last hour"
      : `${rate} a minute and ${roughly(startMs / 1000)} s to start need ${servers} Ready`;
  const raised = floor > servers ? `, and bufferSize keeps ${floor}` : "";
  return `${need}${raised}${awaited > 0 ? `, plus ${awaited} for requests that found no server` : ""}`;
}

export function sizeForTarget(context: SizingContext, policy: BufferPolicy, targetPercent: number): DesiredSize {
  const { state, autoscaler, fleet, now } = context;
  const { demand } = fleet;
  const status = fleetStatus(state, fleet);
  const { allocatedReplicas: allocated, reservedReplicas: reserved } = status;
  const correction = autoscaler.status?.correction?.deviations ?? 0;
  const startMs = demand ? estimateStartMs(demand, membersIn(context, startingBySet), now) : 0;
  const buffer = demand
    ? bufferForTarget(demand, { targetPercent, correction, startMs }, now)
    : { servers: 0, requestsPerMinute: 0, startMs };
  const floor = sizeWithBuffer(allocated, policy.bufferSize) - allocated;
  const awaited = awaitedServers(context);
  const needed = Math.max(buffer.servers, floor) + awaited;
  // A small excess is left for the next requests to take. Removing it would mean starting servers again soon after.
  const slack = buffer.servers > 0 && buffer.servers >= floor ? Math.max(1, Math.floor(Math.sqrt(needed) / 2)) : 0;
  const idle = Math.max(needed, keepAtMost(context, status, needed + slack));
  const limits = withinReplicaLimits(heldOf(status) + idle, policy);
  return {
    replicas: limits.replicas,
    limited: limits.limited,
    reason: describeTarget(buffer, floor, awaited),
    inputs: asStrings({
      allocated,
      reserved,
      target: `${targetPercent}%`,
      correction: Number(correction.toFixed(2)),
      ...policy,
    }),
    target: { percent: targetPercent, buffer, isCapped: limits.replicas < heldOf(status) + needed },
  };
}
