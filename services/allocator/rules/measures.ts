// The numbers that servers are filtered and sorted by.
import type { Priority } from "../../../shared/agones/specs.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import { compareByPriorities, freeCapacity } from "../../../shared/domain/server-order.ts";
import { compareText, getOwn } from "../../../shared/support/records.ts";
import { STEPS_PER_MEASURE } from "./step-budget.ts";

/** Names one number of a server: the available capacity of a counter or list, or a counter's count. */
export interface Measure extends Pick<Priority, "type" | "key"> {
  of: "available" | "count";
}

/** An inclusive range for a measure. A server that lacks the counter or list is outside it. */
export interface Bound extends Measure {
  min: bigint;
  max?: bigint;
}

function readMeasure(server: GameServer, measure: Measure): bigint | undefined {
  if (measure.of === "available") return freeCapacity(server, measure);
  const counter = getOwn(server.counters, measure.key);
  return counter && BigInt(counter.count);
}

/** In a list sorted by the bound's measure, the server lies before (-1), within (0) or after (1) the bound. */
export function compareToBound(server: GameServer, bound: Bound, direction: Priority["order"] = "Ascending"): number {
  const value = readMeasure(server, bound);
  // Servers that lack the measure come last in either direction.
  if (value === undefined) return 1;
  const sign = direction === "Ascending" ? 1 : -1;
  if (value < bound.min) return -sign;
  if (bound.max !== undefined && value > bound.max) return sign;
  return 0;
}

export const isWithin = (server: GameServer, bound: Bound): boolean => compareToBound(server, bound) === 0;

/** A total order of the servers of one namespace. */
export interface SortOrder {
  /** Equal orders have equal ids. */
  id: string;
  /** The most steps that one comparison takes. */
  steps: number;
  compare(a: GameServer, b: GameServer): number;
}

/** The key's length counts because the key is part of an order's id, and may be as long as a whole request. */
const stepsToCompare = (key: string): number => STEPS_PER_MEASURE + (key.length >> 6);

/** Sorts by a request's priorities, and then by name. */
export const byPriorities = (priorities: readonly Priority[]): SortOrder => ({
  id: JSON.stringify(priorities.map(({ type, key, order }) => [type, key, order])),
  steps: priorities.reduce((sum, { key }) => sum + stepsToCompare(key), 1),
  compare: (a, b) => compareByPriorities(a, b, priorities) || compareText(a.key, b.key),
});

export const BY_NAME = byPriorities([]);

/** Sorts in ascending order. Servers that lack the measure come last. */
export function byMeasure(measure: Measure): SortOrder {
  if (measure.of === "available") return byPriorities([{ type: measure.type, key: measure.key, order: "Ascending" }]);
  return {
    id: `count ${measure.key}`,
    steps: stepsToCompare(measure.key),
    compare(a, b) {
      const left = readMeasure(a, measure);
      const right = readMeasure(b, measure);
      if (left === right) return compareText(a.key, b.key);
      if (left === undefined) return 1;
      if (right === undefined) return -1;
      return left < right ? -1 : 1;
    },
  };
}
