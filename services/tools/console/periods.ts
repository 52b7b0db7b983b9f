import type { Incident, Period, QueryResult, Topic } from "../../../shared/console/contract.ts";
import type { Place, When } from "./place.ts";

export const SHORTEST_PERIOD_MS = 2_000;

/** Holds the period still, so that the moment stays where it is put and a link shows the same tomorrow. */
export const pinned = (place: Place, { fromMs, toMs }: Period, at: number | undefined): Place => ({
  ...place,
  span: undefined,
  from: fromMs,
  to: toMs,
  at: at === undefined ? undefined : Math.round(at),
});

/** For a link. A place with an end is still already, and the period on show may be that of the place before. */
export const heldStill = (place: Place, period: Period): Place =>
  place.to === undefined ? pinned(place, period, place.at) : place;

export const between = (fromMs: number, toMs: number, at?: number): When => ({
  span: undefined,
  from: Math.max(0, Math.round(fromMs)),
  to: Math.round(Math.max(toMs, fromMs + SHORTEST_PERIOD_MS)),
  at,
});

/** An incident with some room on each side. One that is not over is followed live. */
export function around({ fromMs, toMs, open }: Incident): When {
  const roomMs = Math.max(5_000, (toMs - fromMs) / 5);
  const when = between(fromMs - roomMs, toMs + roomMs);
  return open ? { ...when, to: undefined } : when;
}

/** A period that is over can still learn how its open incidents end. */
export const mayChange = ({ to = Infinity }: When, answer: QueryResult<Topic>): boolean =>
  answer.period.toMs < to ||
  ("undecided" in answer && answer.undecided) ||
  ("incidents" in answer && answer.incidents.some(({ open }) => open));

/** Where a time lies in a period, as a CSS length. */
export const percentOf = ({ fromMs, toMs }: Period, timeMs: number): string =>
  `${Math.min(100, Math.max(0, toMs > fromMs ? ((timeMs - fromMs) / (toMs - fromMs)) * 100 : 100))}%`;

export const stretchOf = (period: Period, fromMs: number, toMs: number) => ({
  left: percentOf(period, fromMs),
  right: `calc(100% - ${percentOf(period, toMs)})`,
});
