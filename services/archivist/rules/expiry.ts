// Expired idempotency keys leave the state only when the horizon passes them.
import type { StateView } from "../../../shared/domain/state.ts";

/** The log had reached `position` by this moment, which is given on both clocks. */
export interface Mark {
  position: number;
  timeMs: number;
  monotonicMs: number;
}

/** A commit decided before the horizon is void, so the horizon stays this far behind any writer at work. */
export const HORIZON_LAG_MS = 300_000;
const MARK_EVERY_MS = 60_000;

const isRipe = (mark: Mark, now: Mark): boolean => now.monotonicMs - mark.monotonicMs >= HORIZON_LAG_MS;

/** Oldest first. Of those old enough for the horizon, only the newest is kept. */
export function withMark(marks: Mark[], mark: Mark): Mark[] {
  if (mark.monotonicMs - (marks.at(-1)?.monotonicMs ?? -Infinity) < MARK_EVERY_MS) return marks;
  const newestRipe = marks.findLastIndex((old) => isRipe(old, mark));
  return [...marks.slice(Math.max(0, newestRipe)), mark];
}

/** Where the horizon should be for the sake of keys: 0 unless moving it would drop one. */
export function horizonForKeys(state: StateView, [oldest]: Mark[], now: Mark): number {
  if (!oldest || !isRipe(oldest, now) || oldest.position <= state.horizon) return 0;
  // If the wall clock has jumped since the mark, the earlier of its two readings counts.
  const timeMs = Math.min(now.timeMs, oldest.timeMs + now.monotonicMs - oldest.monotonicMs);
  for (const { position, expiresMs } of state.all("key")) {
    if (position < oldest.position && expiresMs <= timeMs) return oldest.position;
  }
  return 0;
}
