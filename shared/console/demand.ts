// What the overview and the side panel say of requests that found no server.
import type { DemandSummary, FleetRow, Period, QueryResult } from "./contract.ts";
import { DemandTally, longestShortages } from "./demand-tally.ts";
import { type ConsoleHistory, type FleetHistory, indexAt, type Step, stepAt } from "./history.ts";

const MAX_SHORTAGES = { fleet: 20, overview: 8 };
const CHART_COLUMNS = 100;

const stepsBetween = <S extends Step<unknown[]>>(steps: S[], fromMs: number, toMs: number): S[] =>
  steps.slice(indexAt(steps, fromMs - 1) + 1, indexAt(steps, toMs) + 1);

/** Says why the log has no count for a period, or for the start of it. */
export const uncountedIn = ({ uncounted }: ConsoleHistory, { fromMs }: Period): ConsoleHistory["uncounted"] =>
  uncounted && fromMs < (uncounted.untilMs ?? Infinity) ? uncounted : undefined;

function summarize(history: ConsoleHistory, fleet: FleetHistory, period: Period): DemandSummary | undefined {
  const { atMs } = period;
  const uncounted = uncountedIn(history, period);
  const fromMs = uncounted ? (uncounted.untilMs ?? Infinity) : period.fromMs;
  if (fromMs > atMs) return undefined;
  const tally = new DemandTally(fromMs);
  for (const [, count] of stepsBetween(fleet.allocations, fromMs, atMs)) tally.addAllocations(count);
  for (const [, sums] of stepsBetween(fleet.misses, fromMs, atMs)) tally.addMisses(sums);
  const [, , waiters] = stepAt(fleet.misses, atMs) ?? [];
  return tally.summaryAt(atMs, waiters && atMs < waiters.untilMs ? waiters : undefined);
}

/** From the start of the period to the moment shown. It is undefined if the log counted nothing then. */
export function demandIn(history: ConsoleHistory, fleet: FleetHistory, period: Period): DemandSummary | undefined {
  const summary = summarize(history, fleet, period);
  return summary && { ...summary, shortages: longestShortages(summary.shortages, MAX_SHORTAGES.fleet) };
}

/** The shortages of all fleets up to the moment shown: those that are going on, and then the latest. */
export function shortagesIn(history: ConsoleHistory, period: Period): QueryResult<"overview">["shortages"] {
  const all = history.fleets
    .filter(({ misses }) => misses.length > 0)
    .flatMap((fleet) => {
      const { name, namespace } = fleet;
      return summarize(history, fleet, period)?.shortages.map((shortage) => ({ name, namespace, ...shortage })) ?? [];
    })
    .sort((a, b) => Number(b.ongoing) - Number(a.ongoing) || b.toMs - a.toMs);
  return { items: all.slice(0, MAX_SHORTAGES.overview), page: 0, size: MAX_SHORTAGES.overview, total: all.length };
}

/** The missed requests in each column of a chart that has any. */
export function missedSeries({ misses }: FleetHistory, { fromMs, toMs }: Period): FleetRow["missedSeries"] {
  const widthMs = Math.max(1, Math.ceil((toMs - fromMs) / CHART_COLUMNS));
  const columns = new Map<number, number>();
  for (const [timeMs, { missed }] of stepsBetween(misses, fromMs, toMs)) {
    const startMs = fromMs + Math.min(Math.floor((timeMs - fromMs) / widthMs), CHART_COLUMNS - 1) * widthMs;
    if (missed > 0) columns.set(startMs, (columns.get(startMs) ?? 0) + missed);
  }
  return [...columns].map(([startMs, missed]) => [startMs, startMs + widthMs, missed]);
}
