// Expired idempotency keys leave the state only when the horizon passes them.
import type { StateView } from "../../../shared/domain/state.ts";

/** The log had reached `position` by `timeMs`. */
export interface Mark {
  position: number;
  timeMs: number;
}

/** A commit decided before the horizon is void, so the horizon stays this far behind any writer at work. */
export const HORIZON_LAG_MS = 300_000;
const MARK_EVERY_MS = 60_000;

const isRipe = ({ timeMs }: Mark, now: number): boolean => timeMs <= now - HORIZON_LAG_MS;

/** Oldest first. Of those old enough for the horizon, only the newest is kept. */
export function withMark(marks: Mark[], mark: Mark): Mark[] {
  if (mark.timeMs - (marks.at(-1)?.timeMs ?? -Infinity) < MARK_EVERY_MS) return marks;
  const newestRipe = marks.findLastIndex((old) => isRipe(old, mark.timeMs));
  return [...marks.slice(Math.max(0, newestRipe)), mark];
}

/** Where the horizon should be for the sake of keys: 0 unless moving it would drop one. */
export function horizonForKeys(state: StateView, [oldest]: Mark[], now: number): number {
  if (!oldest || !isRipe(oldest, now) || oldest.position <= state.horizon) return 0;
  for (const { position, expiresMs } of state.all("key")) {
    if (position < oldest.position && expiresMs <= now) return oldest.position;
  }
  return 0;
}
