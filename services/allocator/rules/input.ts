// Logged with each allocation, so a field may be added as optional, never changed or removed.
import type { LabelSelector } from "../../../shared/agones/selectors.ts";
import type { Priority, Scheduling, StringMap } from "../../../shared/agones/specs.ts";
import type { EntityKey } from "../../../shared/domain/keys.ts";
import type { Int64 } from "../../../shared/support/int64.ts";

/** Bounds are inclusive. An absent one does not bind. */
export interface CounterFilter {
  minCount?: Int64;
  maxCount?: Int64;
  minAvailable?: Int64;
  maxAvailable?: Int64;
}

export interface ListFilter {
  containsValue?: string;
  minAvailable?: Int64;
  maxAvailable?: Int64;
}

export interface ServerSelector extends LabelSelector {
  state: "Ready" | "Allocated";
  counters?: Record<string, CounterFilter>;
  lists?: Record<string, ListFilter>;
}

export interface CounterAction {
  /** Any word but Increment and Decrement is skipped. */
  action?: string;
  amount?: Int64;
  capacity?: Int64;
}

export interface ListAction {
  capacity?: Int64;
  addValues?: string[];
  deleteValues?: string[];
}

export interface AllocationInput {
  namespace: string;
  /** The first that matches any server wins. */
  selectors: ServerSelector[];
  scheduling: Scheduling;
  priorities?: Priority[];
  labels?: StringMap;
  annotations?: StringMap;
  counters?: Record<string, CounterAction>;
  lists?: Record<string, ListAction>;
  /** A server on which an action would be clipped or skipped is not a match. */
  allOrNothing?: boolean;
  /** The game of a server that is taken while Ready must confirm the allocation within this long. */
  claimWithinMs?: number;
  /** Set while allocators are colliding: the pick may then be at random among about this many of the first choices. */
  spread?: number;
  /** The choice is among these alone. A survey named them, because a search of all servers was too long. */
  among?: EntityKey[];
}
