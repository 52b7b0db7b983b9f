// The sizes that the Buffer, Counter and List policies ask for.
import type { BufferPolicy, CapacityPolicy } from "../../../shared/agones/autoscaler-spec.ts";
import type { Fleet, GameServer } from "../../../shared/domain/entities.ts";
import { isIdle } from "../../../shared/domain/fleet-inventory.ts";
import { fleetStatus } from "../../../shared/domain/fleet-status.ts";
import { serversByFleet } from "../../../shared/domain/indexes.ts";
import { inScaleDownOrder } from "../../../shared/domain/scale-down-order.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { clamp } from "../../../shared/support/int64.ts";
import { quote } from "../../../shared/support/quote.ts";
import { own } from "../../../shared/support/records.ts";

export interface Size {
  replicas: number;
  limited: boolean;
  /** What it was worked out from, by name. */
  inputs: Record<string, string>;
}

export type Sizing = Size | { error: string };

const ceilingOf = (dividend: bigint, divisor: bigint): bigint => (dividend + divisor - 1n) / divisor;

/** The whole, of which `percent` is free when `used` is not. */
const withHeadroom = (used: bigint, percent: string): bigint =>
  ceilingOf(used * 100n, 100n - BigInt(Number.parseInt(percent, 10)));

const texts = (inputs: Record<string, unknown>) =>
  Object.fromEntries(Object.entries(inputs).map(([name, value]) => [name, String(value)]));

export function bufferSize(state: StateView, fleet: Fleet, policy: BufferPolicy): Size {
  const allocated = fleetStatus(state, fleet).allocatedReplicas;
  const { bufferSize: size, minReplicas, maxReplicas } = policy;
  const wanted = typeof size === "number" ? allocated + size : Number(withHeadroom(BigInt(allocated), size));
  const replicas = Math.min(Math.max(wanted, minReplicas), maxReplicas);
  return {
    replicas,
    limited: replicas !== wanted,
    inputs: texts({ allocated, bufferSize: size, minReplicas, maxReplicas }),
  };
}

type Field = "counters" | "lists";

interface Room {
  count: bigint;
  capacity: bigint;
}

function roomIn(holder: Pick<GameServer, Field>, field: Field, key: string): Room | undefined {
  const found = field === "counters" ? own(holder.counters, key) : own(holder.lists, key);
  return (
    found && { count: BigInt("values" in found ? found.values.length : found.count), capacity: BigInt(found.capacity) }
  );
}

interface Bounds {
  buffer: bigint;
  min: bigint;
  max: bigint;
}

type Outcome = [replicas: bigint, limited: boolean];

function trim(replicas: bigint, capacity: bigint, max: bigint, removable: (Room | undefined)[]): Outcome {
  let left = replicas;
  let held = capacity;
  for (const room of removable) {
    if (held <= max) break;
    [left, held] = [left - 1n, held - (room?.capacity ?? 0n)];
  }
  return [left < 1n ? 1n : left, true];
}

/** Pretends to remove servers one by one, for as long as the buffer and the minimum allow. */
function walk(replicas: bigint, total: Room, { buffer, min }: Bounds, removable: (Room | undefined)[]): Outcome {
  let left = replicas;
  let { count, capacity } = total;
  for (const room of removable) {
    left -= 1n;
    if (!room) continue;
    [count, capacity] = [count - room.count, capacity - room.capacity];
    if (capacity - count < buffer) return [left + 1n, false];
    if (capacity < min) return [left + 1n, true];
    if (capacity - count === buffer) return [left, false];
    if (capacity === min) return [left, true];
  }
  return [left < 1n ? 1n : left, false];
}

function resize(
  replicas: bigint,
  total: Room,
  each: Room,
  bounds: Bounds,
  removable: () => (Room | undefined)[],
): Outcome | string {
  const { buffer, min, max } = bounds;
  const free = total.capacity - total.count;
  if (total.capacity < min) {
    return each.capacity === 0n
      ? "a new server has no capacity"
      : [replicas + ceilingOf(min - total.capacity, each.capacity), true];
  }
  if (total.capacity > max && free <= buffer) return trim(replicas, total.capacity, max, removable());
  if (free === buffer) return [replicas, false];
  if (free > buffer) return total.capacity === min ? [replicas, true] : walk(replicas, total, bounds, removable());
  if (each.capacity <= each.count) return "a new server starts full";
  const added = ceilingOf(buffer - free, each.capacity - each.count);
  const fits = total.capacity + added * each.capacity <= max;
  return [replicas + (fits ? added : (max - total.capacity) / each.capacity), !fits];
}

/** Unless `mayShrink`, it does not look at single servers, and so costs the same for any size of fleet. */
export function capacitySize(
  state: StateView,
  fleet: Fleet,
  field: Field,
  policy: CapacityPolicy,
  mayShrink: boolean,
): Sizing {
  const { key, bufferSize: size, minCapacity, maxCapacity } = policy;
  const what = `${field === "lists" ? "list" : "counter"} ${quote(key)}`;
  const each = roomIn(fleet.spec.template.spec, field, key);
  if (!each) return { error: `the fleet's template has no ${what}` };
  const status = fleetStatus(state, fleet);
  const { count = 0n, capacity = 0n, allocatedCount = 0n } = own(status[field], key) ?? {};
  const buffer = typeof size === "number" ? BigInt(size) : withHeadroom(allocatedCount, size) - allocatedCount;
  const bounds = { buffer, min: BigInt(minCapacity), max: BigInt(maxCapacity) };
  const removable = () => {
    const idle = mayShrink
      ? [...state.index(serversByFleet).of(fleet.key).values()].filter((server) => server.owner && isIdle(server))
      : [];
    return inScaleDownOrder(state, idle, fleet.spec).map((server) => roomIn(server, field, key));
  };
  const isUnused = typeof size === "string" && allocatedCount === 0n && each.capacity >= bounds.min;
  const outcome: Outcome | string = isUnused
    ? [1n, true]
    : resize(BigInt(status.replicas), { count, capacity }, each, bounds, removable);
  if (typeof outcome === "string") return { error: `${what}: ${outcome}` };
  // Servers beyond the size, in a surge or before a scale-down has taken them, are no reason to grow.
  const isShort = outcome[0] > status.replicas;
  const most = mayShrink || isShort ? Number.MAX_SAFE_INTEGER : fleet.desiredReplicas;
  const inputs = {
    key,
    servers: status.replicas,
    count,
    capacity,
    allocatedCount,
    bufferSize: size,
    minCapacity,
    maxCapacity,
  };
  return { replicas: Number(clamp(outcome[0], 0n, BigInt(most))), limited: outcome[1], inputs: texts(inputs) };
}
