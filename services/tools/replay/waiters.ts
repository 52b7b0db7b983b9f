import type { Waiters } from "../../../shared/console/demand-tally.ts";
import type { Fleet } from "../../../shared/domain/entities.ts";
import { waitersOf } from "../../../shared/domain/requests.ts";

/** The requests that wait for a server of the fleet, if any do. */
export function waitersAt(fleet: Fleet | undefined, now: number): Waiters | undefined {
  const waiters = waitersOf(fleet, now);
  if (waiters.length === 0) return undefined;
  return {
    count: waiters.length,
    sinceMs: Math.min(now, ...waiters.map(({ sinceMs }) => sinceMs)),
    untilMs: Math.max(...waiters.map(({ untilMs }) => untilMs)),
  };
}
