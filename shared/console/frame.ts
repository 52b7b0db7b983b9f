import type { Incident, Period, QueryParameters, QueryResult } from "./contract.ts";
import { type ConsoleHistory, periodOf, stepAt, wantedFromMs, within } from "./history.ts";

/** Trouble on one node with a longer pause in it is two incidents. */
export const INCIDENTS_APART_MS = 5_000;
const MOST_INCIDENTS = 200;

/** Each suspicion and each verdict, as an incident of its own. */
function piecesOf({ lives, endMs }: ConsoleHistory): Incident[] {
  const pieces: Incident[] = [];
  const none = { open: false, suspected: 0, ended: 0, matchesEnded: 0 };
  for (const { node = "", graces, marks } of lives) {
    let lastMs = -Infinity;
    for (const { fromMs, toMs } of graces ?? []) {
      // A server that flaps is still one server.
      const suspected = Number(fromMs - lastMs > INCIDENTS_APART_MS);
      lastMs = toMs ?? endMs;
      pieces.push({ ...none, node, fromMs, toMs: lastMs, open: toMs === undefined, suspected });
    }
    for (const { kind, timeMs, ended } of marks ?? []) {
      if (kind !== "verdict" || !ended) continue;
      pieces.push({ ...none, node, fromMs: timeMs, toMs: timeMs, ended: 1, matchesEnded: Number(ended === "match") });
    }
  }
  return pieces;
}

/** Those that touch the period, the latest first. Each is whole, so that a period cannot cut off its verdict. */
function incidentsIn(chronicle: ConsoleHistory, period: Period): Incident[] {
  const incidents: Incident[] = [];
  const latest = new Map<string, Incident>();
  for (const piece of piecesOf(chronicle).sort((a, b) => a.fromMs - b.fromMs)) {
    const incident = latest.get(piece.node);
    if (!incident || piece.fromMs - incident.toMs > INCIDENTS_APART_MS) {
      latest.set(piece.node, piece);
      incidents.push(piece);
      continue;
    }
    incident.toMs = Math.max(incident.toMs, piece.toMs);
    incident.open ||= piece.open;
    for (const count of ["suspected", "ended", "matchesEnded"] as const) incident[count] += piece[count];
  }
  return incidents
    .filter(({ fromMs, toMs }) => fromMs <= period.toMs && toMs >= period.fromMs)
    .reverse()
    .slice(0, MOST_INCIDENTS);
}

/** The nearest happenings on either side of the moment. */
function neighbours(chronicle: ConsoleHistory, period: Period): Pick<QueryResult<"frame">, "previousMs" | "nextMs"> {
  let previousMs: number | undefined;
  let nextMs: number | undefined;
  for (const owners of [[chronicle], chronicle.nodes, chronicle.lives]) {
    for (const { marks } of owners) {
      for (const { timeMs, kind } of marks ?? []) {
        if (kind === "read" || !within(period, timeMs)) continue;
        if (timeMs < period.atMs) previousMs = Math.max(previousMs ?? timeMs, timeMs);
        if (timeMs > period.atMs) nextMs = Math.min(nextMs ?? timeMs, timeMs);
      }
    }
  }
  return { previousMs, nextMs };
}

/** What every view shows around itself. */
export function frame(chronicle: ConsoleHistory, question: QueryParameters<"frame">): QueryResult<"frame"> {
  const { startMs, endMs, older, shadow, policies, brakes } = chronicle;
  const period = periodOf(chronicle, question);
  return {
    period,
    startMs,
    endMs,
    older,
    shadow,
    cut: chronicle.cut && wantedFromMs(question, endMs) < startMs,
    incidents: incidentsIn(chronicle, period),
    ...neighbours(chronicle, period),
    policy: stepAt(policies, period.atMs)?.[1],
    braked: stepAt(brakes, period.atMs)?.[1] ?? false,
  };
}
