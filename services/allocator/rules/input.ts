// The input of the allocation rule. It is logged with each allocation, so a new field must be optional, and no field
// may be changed or removed.
import type { LabelSelector } from "../../../shared/agones/selectors.ts";
import type { Priority, Scheduling, StringMap } from "../../../shared/agones/specs.ts";
import type { EntityKey } from "../../../shared/domain/keys.ts";
import type { Int64 } from "../../../shared/support/int64.ts";

/** The limits are inclusive, and one that is absent does not apply. */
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
  /** An action other than Increment or Decrement is skipped. */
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
  /** The first selector that matches any server is used. */
  selectors: ServerSelector[];
  scheduling: Scheduling;
  priorities?: Priority[];
  labels?: StringMap;
  annotations?: StringMap;
  counters?: Record<string, CounterAction>;
  lists?: Record<string, ListAction>;
  /** A server on which an action would be clipped or skipped is not a match. */
  allOrNothing?: boolean;
  /** If the server was Ready, its game must confirm the allocation within this time. */
  claimWithinMs?: number;
  /** Set while allocators are colliding. The server may then be picked at random from about this many of the best. */
  spread?: number;
  /** Restricts the choice to a shortlist, which a scan made because a search of all servers was too long. */
  among?: EntityKey[];
}
