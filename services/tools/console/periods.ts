// Chooses the period that a route shows, and lays times out along it.
import type { Incident, Period, QueryResult, Topic } from "../../../shared/console/contract.ts";
import { isWithin } from "../../../shared/console/history.ts";
import type { Route, TimeSelection } from "./route.ts";

/** The room on each side of a moment or a match that lies outside the period. */
export const MARGIN_MS = 120_000;
const SHORTEST_PERIOD_MS = 2_000;

/** Fixes the period, so that the moment stays where it is put and a link shows the same tomorrow. */
export const withFixedPeriod = (route: Route, { fromMs, toMs }: Period, at: number | undefined): Route => ({
  ...route,
  span: undefined,
  from: fromMs,
  to: toMs,
  at: at === undefined ? undefined : Math.round(at),
});

/** For a link. A route with an end is left as it is, because the period on show may still be the previous route's. */
export const forSharing = (route: Route, period: Period): Route =>
  route.to === undefined ? withFixedPeriod(route, period, route.at) : route;

export const selectPeriod = (fromMs: number, toMs: number, at?: number): TimeSelection => ({
  span: undefined,
  from: Math.max(0, Math.round(fromMs)),
  to: Math.round(Math.max(toMs, fromMs + SHORTEST_PERIOD_MS)),
  at,
});

/** Moves the slider to a time. If that is outside the period, a new period is chosen around it. */
export const atMoment = (route: Route, period: Period, timeMs: number): Route =>
  isWithin(period, timeMs)
    ? withFixedPeriod(route, period, timeMs)
    : { ...route, ...selectPeriod(timeMs - MARGIN_MS, timeMs + MARGIN_MS, timeMs) };

/** An incident or a shortage with some room on each side. One that is not over is followed live. */
export function selectIncident({ fromMs, toMs, open }: Pick<Incident, "fromMs" | "toMs" | "open">): TimeSelection {
  const roomMs = Math.max(5_000, (toMs - fromMs) / 5);
  const selection = selectPeriod(fromMs - roomMs, toMs + roomMs);
  return open ? { ...selection, to: undefined } : selection;
}

/** Whether to ask again. Even the answer for a period that is over changes when its open incidents end. */
export const mayChange = ({ to = Infinity }: TimeSelection, answer: QueryResult<Topic>): boolean =>
  answer.period.toMs < to ||
  ("undecided" in answer && answer.undecided) ||
  ("incidents" in answer && answer.incidents.some(({ open }) => open));

/** Where a time lies in a period, as a CSS length. */
export function percentOf({ fromMs, toMs }: Period, timeMs: number): string {
  const fraction = toMs > fromMs ? (timeMs - fromMs) / (toMs - fromMs) : 1;
  return `${Math.min(100, Math.max(0, fraction * 100))}%`;
}

export const spanStyle = (period: Period, fromMs: number, toMs: number) => ({
  left: percentOf(period, fromMs),
  right: `calc(100% - ${percentOf(period, toMs)})`,
});
