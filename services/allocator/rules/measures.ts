// The numbers that servers are filtered and sorted by.

import type { Priority } from "../../../shared/agones/specs.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import { compareByPriorities, freeCapacity } from "../../../shared/domain/priorities.ts";
import { compareText, own } from "../../../shared/support/records.ts";
import { GAUGE_STEPS } from "./work.ts";

/** The room left in a counter or list, or a counter's count. */
export interface Measure extends Pick<Priority, "type" | "key"> {
  of: "room" | "count";
}

/** Inclusive. A server that lacks the counter or list is outside it. */
export interface Bound extends Measure {
  min: bigint;
  max?: bigint;
}

export function measure(server: GameServer, what: Measure): bigint | undefined {
  if (what.of === "room") return freeCapacity(server, what);
  const counter = own(server.counters, what.key);
  return counter && BigInt(counter.count);
}

/** Where a server lies, seen from a bound, in an order by its measure: before (-1), within (0) or after (1). */
export function sideOf(server: GameServer, bound: Bound, order: Priority["order"] = "Ascending"): number {
  const value = measure(server, bound);
  if (value === undefined) return 1;
  const side = value < bound.min ? -1 : Number(bound.max !== undefined && value > bound.max);
  return order === "Ascending" ? side : -side;
}

export const isWithin = (server: GameServer, bound: Bound): boolean => sideOf(server, bound) === 0;

/** A total order of the servers of one namespace. Equal orders have equal ids. */
export interface Order {
  id: string;
  /** The most that a comparison takes. */
  steps: number;
  compare(a: GameServer, b: GameServer): number;
}

/** A name may be as long as a request, and it is part of the id. */
const stepsToCompare = (key: string): number => GAUGE_STEPS + (key.length >> 6);

export const byPriorities = (priorities: readonly Priority[]): Order => ({
  id: JSON.stringify(priorities.map(({ type, key, order }) => [type, key, order])),
  steps: priorities.reduce((sum, { key }) => sum + stepsToCompare(key), 1),
  compare: (a, b) => compareByPriorities(a, b, priorities) || compareText(a.key, b.key),
});

export const BY_NAME = byPriorities([]);

/** Ascending, with the servers that lack it last. */
export function byMeasure(what: Measure): Order {
  if (what.of === "room") return byPriorities([{ type: what.type, key: what.key, order: "Ascending" }]);
  return {
    id: `count ${what.key}`,
    steps: stepsToCompare(what.key),
    compare(a, b) {
      const left = measure(a, what);
      const right = measure(b, what);
      if (left === right) return compareText(a.key, b.key);
      return right === undefined || (left !== undefined && left < right) ? -1 : 1;
    },
  };
}
