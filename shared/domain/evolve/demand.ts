// The fold of a fleet's demand. Every start and every allocation comes through here, so it does without immer.
import {
  expectedRequests,
  LONGEST_START_MS,
  REPORT_LAG_MS,
  recentRequestsAt,
  rounded,
  serversAwaited,
  serversFor,
  unreportedAt,
  weightOfStarts,
} from "../demand.ts";
import type { Demand, Fleet, GameServer } from "../entities.ts";
import type { EventOf } from "../events.ts";

function copyOf({ demand }: Fleet, now: number): Demand {
  if (demand) return { ...demand };
  const recent = { minute: 0, fiveMinutes: 0, halfHour: 0, day: 0 };
  return { sinceMs: now, requests: 0, missed: 0, recent, waiting: [] };
}

function addRequests(demand: Demand, count: number, now: number): void {
  demand.recent = recentRequestsAt(demand, now, count);
  demand.requests = rounded(demand.requests + count);
  demand.lastRequestMs = now;
}

function forgetExpired(demand: Demand, now: number): void {
  if (demand.waiting.length === 0) return;
  demand.waiting = expectedRequests(demand, now);
}

/** The demand after one of the fleet's idle servers was handed out. */
export function demandAfterAllocation(fleet: Fleet, now: number): Demand {
  const demand = copyOf(fleet, now);
  forgetExpired(demand, now);
  // A request that had to wait was counted when it came.
  addRequests(demand, serversAwaited(demand, now) > 0 ? 0 : 1, now);
  // If other callers without a key still lack a server, their next refusals will say so.
  demand.unkeyedMs = undefined;
  const servers = Math.min(unreportedAt(demand, now) + 1, serversFor(demand.waiting));
  demand.unreported = servers > 0 ? { servers, untilMs: now + REPORT_LAG_MS } : undefined;
  return demand;
}

/** The demand after one of the fleet's servers has finished starting. */
export function demandAfterStart(fleet: Fleet, { createdMs }: GameServer, now: number): Demand {
  const demand = copyOf(fleet, now);
  const { meanMs = 0, newestCreatedMs = 0 } = demand.starts ?? {};
  const weight = weightOfStarts(demand, now);
  const startMs = Math.min(now - createdMs, LONGEST_START_MS);
  demand.starts = {
    meanMs: Math.round((meanMs * weight + startMs) / (weight + 1)),
    weight: rounded(weight + 1),
    lastMs: now,
    newestCreatedMs: Math.max(newestCreatedMs, createdMs),
  };
  return demand;
}

export function demandAfterReport(fleet: Fleet, report: EventOf<"UnmetDemandCounted">, now: number): Demand {
  const demand = copyOf(fleet, now);
  const servedIds = new Set(report.servedIds);
  const served = demand.waiting.filter(({ id }) => servedIds.has(id));
  demand.waiting = demand.waiting.filter(({ id }) => !servedIds.has(id));
  forgetExpired(demand, now);
  const servers = Math.min(rounded(unreportedAt(demand, now) - serversFor(served)), serversFor(demand.waiting));
  demand.unreported = demand.unreported && servers > 0 ? { ...demand.unreported, servers } : undefined;

  const awaitedBefore = serversAwaited(demand, now);
  const replacedIds = new Set([...report.leftIds, ...report.waiting.map(({ id }) => id)]);
  demand.waiting = [...demand.waiting.filter(({ id }) => !replacedIds.has(id)), ...report.waiting];
  if (report.unkeyed) demand.unkeyedMs = now;

  // Callers without a key may be retrying, so only growth in the servers that are awaited counts as new requests.
  const arrived = Math.max(serversAwaited(demand, now) - awaitedBefore, report.passedOn);
  // These waited for less than a report's interval. Their allocations have counted them as requests already.
  const servedUnlisted = Math.max(0, report.served - report.servedIds.length);
  if (arrived > 0) addRequests(demand, arrived, now);
  demand.missed = rounded(demand.missed + arrived + servedUnlisted);
  return demand;
}
