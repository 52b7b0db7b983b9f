// The query behind what surrounds every view: the time bar, its incidents and the notices.
import type { Incident, Period, QueryParameters, QueryResult } from "./contract.ts";
import { type ConsoleHistory, isWithin, periodOf, requestedFromMs, stepAt } from "./history.ts";
import { failedRolloutsIn } from "./rollouts.ts";

/** Suspicions and verdicts on one node that are further apart than this belong to two incidents. */
export const INCIDENTS_APART_MS = 5_000;
const MAX_INCIDENTS = 200;

/** Each suspicion and each verdict, as an incident of its own. */
function incidentParts(history: ConsoleHistory): Incident[] {
  const parts: Incident[] = [];
  const empty = { open: false, suspected: 0, ended: 0, matchesEnded: 0 };
  for (const { node = "", suspicions, marks } of history.servers) {
    let lastMs = -Infinity;
    for (const { fromMs, toMs } of suspicions ?? []) {
      // A server whose address flaps is counted once.
      const suspected = Number(fromMs - lastMs > INCIDENTS_APART_MS);
      lastMs = toMs ?? history.endMs;
      parts.push({ ...empty, node, fromMs, toMs: lastMs, open: toMs === undefined, suspected });
    }
    for (const { kind, timeMs, ended } of marks ?? []) {
      if (kind !== "verdict" || !ended) continue;
      parts.push({ ...empty, node, fromMs: timeMs, toMs: timeMs, ended: 1, matchesEnded: Number(ended === "match") });
    }
  }
  return parts;
}

/** The incidents that overlap the period, latest first. Each is whole, so that a period cannot cut off its verdict. */
function incidentsIn(history: ConsoleHistory, period: Period): Incident[] {
  const incidents: Incident[] = [];
  const latestByNode = new Map<string, Incident>();
  for (const part of incidentParts(history).sort((a, b) => a.fromMs - b.fromMs)) {
    const incident = latestByNode.get(part.node);
    if (!incident || part.fromMs - incident.toMs > INCIDENTS_APART_MS) {
      latestByNode.set(part.node, part);
      incidents.push(part);
      continue;
    }
    incident.toMs = Math.max(incident.toMs, part.toMs);
    incident.open ||= part.open;
    for (const count of ["suspected", "ended", "matchesEnded"] as const) incident[count] += part[count];
  }
  return incidents
    .filter(({ fromMs, toMs }) => fromMs <= period.toMs && toMs >= period.fromMs)
    .reverse()
    .slice(0, MAX_INCIDENTS);
}

/** The times of the nearest marks before and after the moment shown. Live reads are skipped. */
function adjacentMarkTimes(
  history: ConsoleHistory,
  period: Period,
): Pick<QueryResult<"frame">, "previousMs" | "nextMs"> {
  let previousMs: number | undefined;
  let nextMs: number | undefined;
  for (const owners of [[history], history.fleets, history.nodes, history.servers]) {
    for (const { marks } of owners) {
      for (const { timeMs, kind } of marks ?? []) {
        if (kind === "read" || !isWithin(period, timeMs)) continue;
        if (timeMs < period.atMs) previousMs = Math.max(previousMs ?? timeMs, timeMs);
        if (timeMs > period.atMs) nextMs = Math.min(nextMs ?? timeMs, timeMs);
      }
    }
  }
  return { previousMs, nextMs };
}

export function frame(history: ConsoleHistory, question: QueryParameters<"frame">): QueryResult<"frame"> {
  const { startMs, endMs, older, shadow, policies, brakes } = history;
  const period = periodOf(history, question);
  return {
    period,
    startMs,
    endMs,
    older,
    shadow,
    cut: history.cut && requestedFromMs(question, endMs) < startMs,
    incidents: incidentsIn(history, period),
    failedRollouts: failedRolloutsIn(history.fleets, period),
    ...adjacentMarkTimes(history, period),
    policy: stepAt(policies, period.atMs)?.[1],
    braked: stepAt(brakes, period.atMs)?.[1] ?? false,
  };
}
