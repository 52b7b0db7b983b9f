// How old snapshots are, by stamps that a wrong clock may have made.
import { PERIODS, type Policy } from "./retention.ts";

interface Stamped {
  timeMs: number;
  storedMs: number;
}

const HOUR_MS = 3_600_000;

/**
 * For the snapshots that an archivist finds at its start, which have only their stamps to go by. A long silence cannot
 * be told from a jump of the clocks, so it counts for no more than the usual distance between snapshots that are kept.
 */
export function agesByStamps(stored: Stamped[], { retentionMs, snapshotMs }: Policy, now: number): number[] {
  const longestGapMs = Math.max((2 * retentionMs) / PERIODS, 2 * snapshotMs, HOUR_MS);
  const ages: number[] = [];
  let laterMs = now;
  let countedMs = 0;
  for (const { timeMs, storedMs } of stored.toReversed()) {
    const stampMs = Math.min(Math.max(timeMs, storedMs), laterMs);
    countedMs += Math.min(laterMs - stampMs, longestGapMs);
    ages.unshift(countedMs);
    laterMs = stampMs;
  }
  return ages;
}
