// The sizes that the Buffer, Counter and List policies ask for.
import type { BufferPolicy, CapacityPolicy } from "../../agones/autoscaler-spec.ts";
import { clamp } from "../../support/int64.ts";
import { quote } from "../../support/quote.ts";
import { getOwn } from "../../support/records.ts";
import type { Fleet, GameServer } from "../entities.ts";
import { isIdle } from "../fleet-inventory.ts";
import { fleetStatus } from "../fleet-status.ts";
import { serversByFleet } from "../indexes.ts";
import { inScaleDownOrder } from "../server-order.ts";
import type { StateView } from "../state.ts";
import type { TargetBuffer } from "./availability.ts";
import { probedCapacity } from "./probed-capacity.ts";

export interface DesiredSize {
  replicas: number;
  /** Whether the policy's minimum or maximum decided the size. */
  limited: boolean;
  /** The numbers that the size was worked out from, for the log. */
  inputs: Record<string, string>;
  /** The reason for the size in words, where the inputs do not make it plain. */
  reason?: string;
  /** Set if an availability target gave the size. `isCapped` says that the maximum kept the fleet below its need. */
  target?: { percent: number; buffer: TargetBuffer; isCapped: boolean };
}

export type SizingResult = DesiredSize | { error: string };

export const divideRoundingUp = (dividend: bigint, divisor: bigint): bigint => (dividend + divisor - 1n) / divisor;

/** The total that leaves `freePercent` of itself free when `used` is in use. */
const totalWithHeadroom = (used: bigint, freePercent: string): bigint =>
  divideRoundingUp(used * 100n, 100n - BigInt(Number.parseInt(freePercent, 10)));

export function asStrings(inputs: Record<string, unknown>): Record<string, string> {
  const strings: Record<string, string> = {};
  for (const name in inputs) strings[name] = String(inputs[name]);
  return strings;
}

export const sizeWithBuffer = (allocated: number, bufferSize: BufferPolicy["bufferSize"]): number =>
  typeof bufferSize === "number" ? allocated + bufferSize : Number(totalWithHeadroom(BigInt(allocated), bufferSize));

export function withinReplicaLimits(wanted: number, { minReplicas, maxReplicas }: BufferPolicy) {
  const replicas = Math.min(Math.max(wanted, minReplicas), maxReplicas);
  return { replicas, limited: replicas !== wanted };
}

export function sizeForBuffer(state: StateView, fleet: Fleet, policy: BufferPolicy): DesiredSize {
  const allocated = fleetStatus(state, fleet).allocatedReplicas;
  const { bufferSize, minReplicas, maxReplicas } = policy;
  const { replicas, limited } = withinReplicaLimits(sizeWithBuffer(allocated, bufferSize), policy);
  return {
    replicas,
    limited,
    inputs: asStrings({ allocated, bufferSize, minReplicas, maxReplicas }),
  };
}

export type CapacityField = "counters" | "lists";

/** How full a counter or list is, on one server or over a whole fleet. */
interface Usage {
  count: bigint;
  capacity: bigint;
}

function usageOf(server: Pick<GameServer, CapacityField>, field: CapacityField, key: string): Usage | undefined {
  const found = field === "counters" ? getOwn(server.counters, key) : getOwn(server.lists, key);
  if (!found) return undefined;
  const count = "values" in found ? found.values.length : found.count;
  return { count: BigInt(count), capacity: BigInt(found.capacity) };
}

const describeKey = (field: CapacityField, key: string): string =>
  `${field === "lists" ? "list" : "counter"} ${quote(key)}`;

/** Until a probe has found a server's capacity, one server is taken to have all that the policy allows. */
export function newServerUsage(
  state: StateView,
  fleet: Fleet,
  field: CapacityField,
  { key, maxCapacity }: CapacityPolicy,
): Usage | { error: string } {
  const probed = field === "counters" ? probedCapacity(state, fleet, key) : undefined;
  if (probed) return { count: 0n, capacity: probed.perServer ?? BigInt(maxCapacity) };
  const declared = usageOf(fleet.spec.template.spec, field, key);
  return declared ?? { error: `the fleet's template has no ${describeKey(field, key)}` };
}

/** What a Counter or List policy works from. */
interface CapacityContext {
  replicas: bigint;
  total: Usage;
  newServer: Usage;
  /** The capacity that should be free. */
  buffer: bigint;
  minCapacity: bigint;
  maxCapacity: bigint;
  /** The usage of each idle server, in the order of removal. It is undefined if one lacks the counter or list. */
  listRemovable(): (Usage | undefined)[];
}

interface ReplicaTarget {
  replicas: bigint;
  limited: boolean;
}

const atLeastOne = (replicas: bigint): bigint => (replicas < 1n ? 1n : replicas);

/** Counts off servers until the fleet's capacity is within the maximum. */
function shrinkToMaximum(context: CapacityContext): ReplicaTarget {
  let { replicas } = context;
  let { capacity } = context.total;
  for (const usage of context.listRemovable()) {
    if (capacity <= context.maxCapacity) break;
    replicas -= 1n;
    capacity -= usage?.capacity ?? 0n;
  }
  return { replicas: atLeastOne(replicas), limited: true };
}

/** Counts off servers for as long as the buffer and the minimum allow. */
function shrinkToBuffer(context: CapacityContext): ReplicaTarget {
  const { buffer, minCapacity } = context;
  let { replicas } = context;
  let { count, capacity } = context.total;
  for (const usage of context.listRemovable()) {
    replicas -= 1n;
    if (!usage) continue;
    count -= usage.count;
    capacity -= usage.capacity;
    const free = capacity - count;
    // If removing this server goes too far, it stays.
    if (free < buffer) return { replicas: replicas + 1n, limited: false };
    if (capacity < minCapacity) return { replicas: replicas + 1n, limited: true };
    if (free === buffer) return { replicas, limited: false };
    if (capacity === minCapacity) return { replicas, limited: true };
  }
  return { replicas: atLeastOne(replicas), limited: false };
}

function growToMinimum({
  replicas,
  total,
  newServer,
  minCapacity,
}: CapacityContext): ReplicaTarget | { error: string } {
  if (newServer.capacity === 0n) return { error: "a new server has no capacity" };
  return { replicas: replicas + divideRoundingUp(minCapacity - total.capacity, newServer.capacity), limited: true };
}

function growToBuffer(context: CapacityContext): ReplicaTarget | { error: string } {
  const { replicas, total, newServer, buffer, maxCapacity } = context;
  const freePerServer = newServer.capacity - newServer.count;
  if (freePerServer <= 0n) return { error: "a new server starts full" };
  const shortfall = buffer - (total.capacity - total.count);
  const needed = divideRoundingUp(shortfall, freePerServer);
  if (total.capacity + needed * newServer.capacity <= maxCapacity)
    return { replicas: replicas + needed, limited: false };
  const allowed = (maxCapacity - total.capacity) / newServer.capacity;
  return { replicas: replicas + allowed, limited: true };
}

function targetFor(context: CapacityContext): ReplicaTarget | { error: string } {
  const { replicas, total, buffer, minCapacity, maxCapacity } = context;
  const free = total.capacity - total.count;
  if (total.capacity < minCapacity) return growToMinimum(context);
  if (total.capacity > maxCapacity && free <= buffer) return shrinkToMaximum(context);
  if (free < buffer) return growToBuffer(context);
  if (free === buffer) return { replicas, limited: false };
  if (total.capacity === minCapacity) return { replicas, limited: true };
  return shrinkToBuffer(context);
}

/** Unless `mayShrink` is set, this reads only the fleet's totals, and so costs the same for a fleet of any size. */
export function sizeForCapacity(
  state: StateView,
  fleet: Fleet,
  field: CapacityField,
  policy: CapacityPolicy,
  mayShrink: boolean,
): SizingResult {
  const { key, bufferSize, minCapacity, maxCapacity } = policy;
  const newServer = newServerUsage(state, fleet, field, policy);
  if ("error" in newServer) return newServer;

  const status = fleetStatus(state, fleet);
  const { count = 0n, capacity: known = 0n, allocatedCount = 0n } = getOwn(status[field], key) ?? {};
  const probed = field === "counters" ? probedCapacity(state, fleet, key) : undefined;
  // Servers that are starting will bring capacity too. Without it, the fleet would grow again at every sync.
  const capacity = known + (probed?.unanswered ?? 0n) * (probed?.perServer ?? 0n);
  const isPercentage = typeof bufferSize === "string";
  const context: CapacityContext = {
    replicas: BigInt(status.replicas),
    total: { count, capacity },
    newServer,
    buffer: isPercentage ? totalWithHeadroom(allocatedCount, bufferSize) - allocatedCount : BigInt(bufferSize),
    minCapacity: BigInt(minCapacity),
    maxCapacity: BigInt(maxCapacity),
    listRemovable() {
      if (!mayShrink) return [];
      const servers = [...state.index(serversByFleet).of(fleet.key).values()];
      const idle = servers.filter((server) => server.owner && isIdle(server));
      return inScaleDownOrder(state, idle, fleet.spec).map(
        (server) => usageOf(server, field, key) ?? (probed && newServer),
      );
    },
  };

  // A percentage of nothing is nothing, so an unused fleet keeps one server, if that meets the minimum.
  const needsOnlyOneServer = isPercentage && allocatedCount === 0n && newServer.capacity >= context.minCapacity;
  const sized = needsOnlyOneServer ? { replicas: 1n, limited: true } : targetFor(context);
  const awaitsFirstAnswer = probed !== undefined && probed.perServer === undefined;
  const target = awaitsFirstAnswer ? { replicas: atLeastOne(BigInt(fleet.desiredReplicas)), limited: false } : sized;
  if ("error" in target) return { error: `${describeKey(field, key)}: ${target.error}` };

  // During a surge, or before a scale-down has finished, a fleet has more servers than it wants. Those must not make it
  // grow.
  const needsMoreServers = target.replicas > status.replicas;
  const maxReplicas = mayShrink || needsMoreServers ? Number.MAX_SAFE_INTEGER : fleet.desiredReplicas;
  const servers = status.replicas;
  return {
    replicas: Number(clamp(target.replicas, 0n, BigInt(maxReplicas))),
    limited: target.limited,
    inputs: asStrings({ key, servers, count, capacity, allocatedCount, bufferSize, minCapacity, maxCapacity }),
  };
}
