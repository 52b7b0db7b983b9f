// The rollout planner: counts in, counts out. Plain scaling is a rollout with nothing stale.
import type { Pool } from "../../../shared/domain/fleet-inventory.ts";

export interface Situation {
  /** The fleet's size, matches included. */
  desired: number;
  held: number;
  fresh: Pool;
  stale: Pool;
  /** Each is a number, or a percentage: the surge of `desired`, and the other of the servers that should be Ready. */
  pace: "recreate" | { maxSurge: number | string; maxUnavailable: number | string };
  /** A new server has no node, so an old one may have to make room. */
  isBlocked: boolean;
  /** New servers keep failing, so the stale ones stay and are refilled. */
  isFailing: boolean;
  /** The most that may be created, and the most that may be removed, at once. */
  mayCreate: number;
  mayRemove: number;
}

export interface Plan {
  create: number;
  /** Servers of the last template that worked. */
  refill: number;
  removeStale: Pool;
  /** `count` of them, of which `mostReady` at most are Ready. */
  removeFresh: { count: number; mostReady: number };
}

const sizeOf = ({ ready, notReady }: Pool): number => ready + notReady;
const atLeast0 = (...bounds: number[]): number => Math.max(0, Math.min(...bounds));

const amount = (value: number | string, whole: number, round: (exact: number) => number): number =>
  typeof value === "number" ? value : round((Number.parseInt(value, 10) * whole) / 100);

function limits({ desired, pace, isBlocked, isFailing }: Situation, wanted: number): { surge: number; floor: number } {
  if (pace === "recreate") return { surge: 0, floor: 0 };
  const unavailable = isFailing ? 0 : Math.max(amount(pace.maxUnavailable, wanted, Math.floor), Number(isBlocked));
  // However large `maxUnavailable` is, matchmakers are left a server.
  const floor = Math.max(wanted - unavailable, Math.min(wanted, 1));
  return { surge: Math.max(1, amount(pace.maxSurge, desired, Math.ceil)), floor };
}

export function plan(situation: Situation): Plan {
  const { desired, held, fresh, stale, pace, isFailing, mayCreate, mayRemove } = situation;
  const wanted = atLeast0(desired - held);
  const { surge, floor } = limits(situation, wanted);
  const ready = fresh.ready + stale.ready;
  const spareReady = atLeast0(ready - floor);
  const missing = isFailing && pace !== "recreate" ? atLeast0(wanted - ready) : 0;

  const notReady = atLeast0(stale.notReady - missing, mayRemove);
  const removeStale = { notReady, ready: atLeast0(stale.ready, spareReady, mayRemove - notReady) };
  const mostReady = atLeast0(fresh.ready, spareReady - removeStale.ready);
  const count = atLeast0(sizeOf(fresh) - wanted, fresh.notReady + mostReady, mayRemove - sizeOf(removeStale));

  const room = wanted + surge - (sizeOf(fresh) - count) - (sizeOf(stale) - sizeOf(removeStale));
  const create = atLeast0(wanted - sizeOf(fresh), room, mayCreate);
  // One place is kept for the next try of the new template.
  const keptFree = sizeOf(fresh) + create > fresh.ready ? 0 : 1;
  const refill = atLeast0(missing - stale.notReady, room - create - keptFree);
  return { create, refill, removeStale, removeFresh: { count, mostReady } };
}
