// Logs one allocator's sums of the requests that a fleet could not serve at once.
import { expectedRequests, MAX_WAITING_REQUESTS } from "../../../shared/domain/demand.ts";
import type { Fleet, WaitingRequest } from "../../../shared/domain/entities.ts";
import type { EventOf } from "../../../shared/domain/events.ts";
import { DEMAND_LEVEL } from "../../../shared/domain/format.ts";
import { emit, nothing, type Rule } from "../../../shared/domain/rule.ts";

export interface DemandReport {
  event: EventOf<"UnmetDemandCounted">;
  /** The ids of the keyed requests in `missed`. Another allocator may have counted a try of the same request. */
  firstTries: string[];
}

/** The fleet's waiting requests by id, without those that the next report will make it forget. */
export function listedRequestsOf({ demand }: Fleet, now: number): Map<string, WaitingRequest> {
  const expected = demand ? expectedRequests(demand, now) : [];
  return new Map(expected.map((request) => [request.id, request]));
}

export const countUnmetDemand: Rule<DemandReport> = {
  name: "count-unmet-demand",
  version: 1,
  level: DEMAND_LEVEL,
  decide(state, { event, firstTries }, { now }) {
    const fleet = state.fleet(event.entity);
    if (!fleet) return nothing;
    const listed = listedRequestsOf(fleet, now);
    const missed = event.missed - firstTries.filter((id) => listed.has(id)).length;
    const servedIds = event.servedIds.filter((id) => listed.has(id));
    const leftIds = event.leftIds.filter((id) => listed.has(id));

    let room = MAX_WAITING_REQUESTS - listed.size + servedIds.length + leftIds.length;
    const waiting: WaitingRequest[] = [];
    for (const request of event.waiting) {
      const earlier = listed.get(request.id);
      if (earlier) {
        waiting.push({ ...request, sinceMs: Math.min(earlier.sinceMs, request.sinceMs) });
      } else if (room > 0) {
        waiting.push(request);
        room -= 1;
      }
    }
    return emit({ ...event, missed, waiting, servedIds, leftIds });
  },
};
