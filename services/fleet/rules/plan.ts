// Works out how many servers a fleet should create and remove next. It deals only in counts, and rollout.ts picks the
// servers. A fresh server has the fleet's current template, and a stale one is to be replaced. Plain scaling is a
// rollout in which nothing is stale.
import type { IdleServerCounts } from "../../../shared/domain/fleet-inventory.ts";

export interface PlanInput {
  /** The size that the fleet should have, including servers that hold a match. */
  desired: number;
  /** The servers that hold a match. The pools count only the others. */
  held: number;
  fresh: IdleServerCounts;
  stale: IdleServerCounts;
  /** Each limit is a number or a percentage. That of `maxSurge` is of `desired`, and the other of `desired - held`. */
  strategy: "recreate" | { maxSurge: number | string; maxUnavailable: number | string };
  /** A new server cannot be scheduled, so an old one may have to make room for it. */
  isBlocked: boolean;
  /** New servers keep failing, so the stale ones stay, and are replaced with their own template. */
  isFailing: boolean;
  /** The most servers that one decision may create. */
  mayCreate: number;
  /** The most servers that one decision may remove. */
  mayRemove: number;
}

export interface Plan {
  /** How many servers to create from the current template. */
  create: number;
  /** How many servers to create from the last template that worked. */
  refill: number;
  removeStale: IdleServerCounts;
  /** Remove `count` servers, of which at most `maxReady` are Ready. */
  removeFresh: { count: number; maxReady: number };
}

export const sizeOf = ({ ready, notReady }: IdleServerCounts): number => ready + notReady;

/** The smallest of the limits, but not less than 0. */
const upTo = (...limits: number[]): number => Math.max(0, Math.min(...limits));

function countOf(numberOrPercent: number | string, total: number, round: (exact: number) => number): number {
  if (typeof numberOrPercent === "number") return numberOrPercent;
  return round((Number.parseInt(numberOrPercent, 10) * total) / 100);
}

/** `surge` is how far the idle servers may exceed `wantedIdle`. Removals must leave `minReady` servers Ready. */
function limitsOf(
  input: Pick<PlanInput, "desired" | "strategy" | "isBlocked" | "isFailing">,
  wantedIdle: number,
): { surge: number; minReady: number } {
  const { desired, strategy, isBlocked, isFailing } = input;
  if (strategy === "recreate") return { surge: 0, minReady: 0 };
  const maxUnavailable = countOf(strategy.maxUnavailable, wantedIdle, Math.floor);
  const minUnavailable = isBlocked ? 1 : 0;
  const unavailable = isFailing ? 0 : Math.max(maxUnavailable, minUnavailable);
  // However large `maxUnavailable` is, matchmakers are left one server.
  const minReady = Math.max(wantedIdle - unavailable, Math.min(wantedIdle, 1));
  const surge = Math.max(1, countOf(strategy.maxSurge, desired, Math.ceil));
  return { surge, minReady };
}

export function plan(input: PlanInput): Plan {
  const { desired, held, fresh, stale, strategy, isFailing, mayCreate, mayRemove } = input;
  const wantedIdle = upTo(desired - held);
  const { surge, minReady } = limitsOf(input, wantedIdle);
  const ready = fresh.ready + stale.ready;
  const spareReady = upTo(ready - minReady);
  // While the new template is failing, the old one has to supply the Ready servers that are missing.
  const neededFromOldTemplate = isFailing && strategy !== "recreate" ? upTo(wantedIdle - ready) : 0;

  // Stale servers are removed first, starting with those that are not Ready.
  const staleNotReady = upTo(stale.notReady - neededFromOldTemplate, mayRemove);
  const staleReady = upTo(stale.ready, spareReady, mayRemove - staleNotReady);
  const removeStale = { notReady: staleNotReady, ready: staleReady };

  // Fresh servers are removed only if there are more of them than the fleet wants.
  const maxReady = upTo(fresh.ready, spareReady - staleReady);
  const freshCount = upTo(sizeOf(fresh) - wantedIdle, fresh.notReady + maxReady, mayRemove - sizeOf(removeStale));

  // New servers fill the slots that the surge allows beside the servers that stay.
  const staying = sizeOf(fresh) - freshCount + (sizeOf(stale) - sizeOf(removeStale));
  const freeSlots = wantedIdle + surge - staying;
  const create = upTo(wantedIdle - sizeOf(fresh), freeSlots, mayCreate);

  // The refill leaves one slot for the next try of the new template, unless such a try is under way.
  const isTryingNewTemplate = fresh.notReady + create > 0;
  const reservedSlots = isTryingNewTemplate ? 0 : 1;
  const refill = upTo(neededFromOldTemplate - stale.notReady, freeSlots - create - reservedSlots);

  return { create, refill, removeStale, removeFresh: { count: freshCount, maxReady } };
}

export interface SplitPlanInput extends Pick<PlanInput, "desired" | "held" | "strategy" | "isBlocked" | "isFailing"> {
  /** The current revision's share of new matches. */
  percent: number;
  /** The current revision has backed off, and may now make one server. */
  isTrialDue: boolean;
  /** The idle servers of the current revision. */
  current: IdleServerCounts;
  /** The idle servers of all other revisions. */
  stable: IdleServerCounts;
}

/** How many idle servers each side of a split fleet should have, and the most that both together may have. */
export interface SplitPlan {
  current: number;
  stable: number;
  most: number;
}

/**
 * The current revision's part of the idle servers. Each allocation moves the exact part a little, so while there are
 * matches it may be off by one, if that saves replacing a server of one side by one of the other.
 */
function currentShareOf({ held, percent, current, stable }: SplitPlanInput, wantedIdle: number): number {
  const exact = Math.max(1, Math.round((wantedIdle * percent) / 100));
  const least = sizeOf(current);
  const most = wantedIdle - sizeOf(stable);
  if (held === 0 || percent === 100 || least > most) return exact;
  const withoutRemoval = Math.max(1, least, Math.min(exact, most));
  return Math.abs(withoutRemoval - exact) <= 1 ? withoutRemoval : exact;
}

/** A side with any share has at least one idle server. */
export function planSplit(input: SplitPlanInput): SplitPlan {
  const { desired, held, percent, isTrialDue, current, stable, isFailing } = input;
  const wantedIdle = upTo(desired - held);
  const { surge, minReady } = limitsOf(input, wantedIdle);
  const most = wantedIdle + surge;
  if (wantedIdle === 0 || (percent === 0 && !isFailing)) return { current: 0, stable: wantedIdle, most };
  if (isFailing) {
    // The failing side keeps its Ready servers and one trial server. The stable side gets the slots that are left.
    const hasOrGetsTrial = current.notReady > 0 || isTrialDue;
    const mustMakeRoom = isTrialDue && current.ready > wantedIdle;
    const mostServers = mustMakeRoom ? wantedIdle : wantedIdle + 1;
    const currentSize = Math.min(Math.max(1, current.ready + Number(hasOrGetsTrial)), mostServers);
    return { current: currentSize, stable: upTo(wantedIdle, most - currentSize), most };
  }

  const currentShare = currentShareOf(input, wantedIdle);
  const stableShare = percent === 100 ? 0 : Math.max(1, wantedIdle - currentShare);
  // As in a rolling update, stable servers beyond their share go only as new ones become Ready.
  const stableSize = Math.max(stableShare, upTo(sizeOf(stable), minReady - current.ready));
  const room = Math.max(sizeOf(current), most - stableSize);
  return { current: Math.min(currentShare, room), stable: stableSize, most };
}
