// The totals in the status of a set or fleet. An index keeps them up, so reading them never walks the servers.
import { PLAYERS_COUNTER } from "../agones/names.ts";
import { clamp, MAX_INT64 } from "../support/int64.ts";
import { type Fleet, type GameServer, type GameServerSet, oldestFirst } from "./entities.ts";
import { isBeforeReady, isLeaving } from "./game-server.ts";
import { setsByFleet } from "./indexes.ts";
import type { Index, IndexDefinition, StateView } from "./state.ts";

/** One counter or list, added up over servers. */
export interface CapacityTotals {
  count: bigint;
  capacity: bigint;
  allocatedCount: bigint;
  allocatedCapacity: bigint;
}

/** The members of one set, added up. */
export class ServerCounts {
  /** Servers in any state, except those that are leaving. */
  replicas = 0;
  ready = 0;
  reserved = 0;
  allocated = 0;
  /** Not yet Ready. */
  starting = 0;
  leaving = 0;
  /** Servers that have the counter which a probe keeps. */
  withPlayersCounter = 0;
  readonly counters = new Map<string, CapacityTotals>();
  readonly lists = new Map<string, CapacityTotals>();
  readonly players = { count: 0n, capacity: 0n };

  /** Servers that scaling may not remove. */
  get held(): number {
    return this.allocated + this.reserved;
  }

  /** Counts a server in, with a `step` of 1, or out, with -1. */
  add(server: GameServer, step: 1 | -1): void {
    if (isLeaving(server)) {
      this.leaving += step;
      return;
    }
    const { state, counters, lists, players } = server;
    this.replicas += step;
    if (isBeforeReady(server)) this.starting += step;
    if (state === "Ready") this.ready += step;
    if (state === "Reserved") this.reserved += step;
    if (state === "Allocated") this.allocated += step;
    if (!counters && !lists && !players) return;
    if (counters && Object.hasOwn(counters, PLAYERS_COUNTER)) this.withPlayersCounter += step;
    const sign = BigInt(step);
    const addTo = (totals: Map<string, CapacityTotals>, key: string, count: bigint, capacity: bigint) => {
      const isAllocated = state === "Allocated";
      const allocatedCount = isAllocated ? count : 0n;
      const allocatedCapacity = isAllocated ? capacity : 0n;
      accumulate(totals, key, { count, capacity, allocatedCount, allocatedCapacity }, sign);
    };
    for (const [key, { count, capacity }] of Object.entries(counters ?? {})) {
      addTo(this.counters, key, BigInt(count), BigInt(capacity));
    }
    for (const [key, { values, capacity }] of Object.entries(lists ?? {})) {
      addTo(this.lists, key, BigInt(values.length), BigInt(capacity));
    }
    if (players && (state === "Ready" || state === "Reserved" || state === "Allocated")) {
      this.players.count += sign * BigInt(players.ids.length);
      this.players.capacity += sign * BigInt(players.capacity);
    }
  }
}

const ZERO: CapacityTotals = { count: 0n, capacity: 0n, allocatedCount: 0n, allocatedCapacity: 0n };

const aggregateOf = (make: (field: keyof CapacityTotals) => bigint): CapacityTotals => ({
  count: make("count"),
  capacity: make("capacity"),
  allocatedCount: make("allocatedCount"),
  allocatedCapacity: make("allocatedCapacity"),
});

function accumulate(totals: Map<string, CapacityTotals>, key: string, part: CapacityTotals, sign = 1n): void {
  const total = totals.get(key) ?? ZERO;
  const sum = aggregateOf((field) => total[field] + sign * part[field]);
  // A key that sums to nothing is dropped, so that the totals do not depend on servers that have gone.
  if (sum.count === 0n && sum.capacity === 0n) totals.delete(key);
  else totals.set(key, sum);
}

class ServerCountsIndex implements Index<GameServer> {
  readonly bySet = new Map<string, ServerCounts>();

  update(before: GameServer | undefined, after: GameServer | undefined): void {
    if (after) this.#add(after, 1);
    if (before) this.#add(before, -1);
  }

  #add(server: GameServer, step: 1 | -1): void {
    if (!server.owner) return;
    const counts = this.bySet.get(server.owner.uid) ?? new ServerCounts();
    counts.add(server, step);
    if (counts.replicas + counts.leaving === 0) this.bySet.delete(server.owner.uid);
    else this.bySet.set(server.owner.uid, counts);
  }
}

const serverCountsBySet: IndexDefinition<"gs", ServerCountsIndex> = {
  kind: "gs",
  create: () => new ServerCountsIndex(),
};

export const serverCountsOf = (state: StateView, set: GameServerSet): Readonly<ServerCounts> =>
  state.index(serverCountsBySet).bySet.get(set.uid) ?? new ServerCounts();

/** Oldest first. */
export const setsOf = (state: StateView, fleet: Fleet): GameServerSet[] =>
  [...state.index(setsByFleet).of(fleet.uid).values()].sort(oldestFirst);

interface StatusTotals {
  replicas: number;
  readyReplicas: number;
  reservedReplicas: number;
  allocatedReplicas: number;
  counters?: Record<string, CapacityTotals>;
  lists?: Record<string, CapacityTotals>;
  players?: { count: bigint; capacity: bigint };
}

export type SetStatus = StatusTotals & { shutdownReplicas: number };
export type FleetStatus = StatusTotals & { allocations: bigint };

const saturate = (value: bigint): bigint => clamp(value, 0n, MAX_INT64);

function aggregates(state: StateView, sets: readonly GameServerSet[], field: "counters" | "lists") {
  if (sets.every((set) => !set.serverSpec[field] && serverCountsOf(state, set)[field].size === 0)) return undefined;
  const totals = new Map<string, CapacityTotals>();
  for (const set of sets) {
    for (const [key, part] of serverCountsOf(state, set)[field]) accumulate(totals, key, part);
  }
  // Autoscalers need the template's keys even when there is no server.
  const keys = new Set([...totals.keys(), ...sets.flatMap((set) => Object.keys(set.serverSpec[field] ?? {}))]);
  const entries = [...keys].sort().map((key): [string, CapacityTotals] => {
    const total = totals.get(key) ?? ZERO;
    return [key, aggregateOf((name) => saturate(total[name]))];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** This is hot: an autoscaler reads it after every change to its fleet. So it assigns, since spreading is slow. */
function totalsOf(state: StateView, sets: readonly GameServerSet[]): StatusTotals {
  const totals: StatusTotals = { replicas: 0, readyReplicas: 0, reservedReplicas: 0, allocatedReplicas: 0 };
  for (const set of sets) {
    const counts = serverCountsOf(state, set);
    totals.replicas += counts.replicas;
    totals.readyReplicas += counts.ready;
    totals.reservedReplicas += counts.reserved;
    totals.allocatedReplicas += counts.allocated;
  }
  const counters = aggregates(state, sets, "counters");
  if (counters) totals.counters = counters;
  const lists = aggregates(state, sets, "lists");
  if (lists) totals.lists = lists;
  const players = (field: "count" | "capacity") =>
    saturate(sets.reduce((total, set) => total + serverCountsOf(state, set).players[field], 0n));
  if (sets.some((set) => set.serverSpec.players)) {
    totals.players = { count: players("count"), capacity: players("capacity") };
  }
  return totals;
}

export const setStatus = (state: StateView, set: GameServerSet): SetStatus => ({
  ...totalsOf(state, [set]),
  shutdownReplicas: serverCountsOf(state, set).leaving,
});

export const fleetStatus = (state: StateView, fleet: Fleet): FleetStatus =>
  Object.assign(totalsOf(state, setsOf(state, fleet)), { allocations: BigInt(fleet.allocations) });
