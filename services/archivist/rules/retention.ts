// Retention by age: when to store a snapshot, which ones to keep, and where to trim the log.
// Lists of snapshots are oldest first, and hold only those from which the log can be read on.
import { HORIZON_KEY } from "../../../shared/domain/keys.ts";
import type { State } from "../../../shared/domain/state.ts";

export interface RetentionPolicy {
  retentionMs: number;
  snapshotMs: number;
  snapshotRecords: number;
}

export interface SnapshotPoint {
  position: number;
  timeMs: number;
}

export interface AgedSnapshotPoint extends SnapshotPoint {
  /** How long ago it was stored. */
  ageMs: number;
}

export const KEPT_NEWEST = 3;
/** The retention is cut into this many periods, and the log is trimmed a period at a time. */
export const PERIODS = 14;

/** The horizon does not count: moving it would call for a snapshot, which would later move it again. */
function changedSince({ versions }: State, position: number): boolean {
  for (const [key, version] of versions) {
    if (version.position > position && key !== HORIZON_KEY) return true;
  }
  return false;
}

export function snapshotIsDue(
  state: State,
  stored: AgedSnapshotPoint[],
  policy: RetentionPolicy,
  { runningMs, trimmed }: { runningMs: number; trimmed: boolean },
): boolean {
  // A trimmed log needs a second snapshot in case one is corrupt. An untrimmed log can be read from its start.
  if (trimmed && stored.length < 2) return true;
  const { position, ageMs } = stored.at(-1) ?? { position: 0, ageMs: runningMs };
  const isIntervalOver = state.position - position >= policy.snapshotRecords || ageMs >= policy.snapshotMs;
  return isIntervalOver && state.position > position && changedSince(state, position);
}

/**
 * The snapshots worth keeping: the first of each period of time, and the first of each stretch of records. The
 * stretches are for a log that fills its byte budget within one period, which must be trimmed in small steps too. Both
 * have fixed bounds, so that two archivists keep the same snapshots.
 */
function milestones<S extends SnapshotPoint>(stored: S[], { retentionMs }: RetentionPolicy): S[] {
  const periods = stored.map(({ timeMs }) => Math.floor((timeMs * PERIODS) / retentionMs));
  const records = (stored.at(-1)?.position ?? 0) - (stored[0]?.position ?? 0);
  // A power of two, so that the bounds of longer stretches are among those of shorter ones.
  const stretchRecords = 2 ** Math.ceil(Math.log2(Math.max(1, records / PERIODS)));
  const stretches = stored.map(({ position }) => Math.floor(position / stretchRecords));
  return stored.filter(
    (_, index) => periods[index] !== periods[index - 1] || stretches[index] !== stretches[index - 1],
  );
}

/** The snapshot at which the log may start. It is never the newest, so that either can replace the other if corrupt. */
export function trimPoint<S extends AgedSnapshotPoint>(stored: S[], policy: RetentionPolicy): S | undefined {
  return milestones(stored, policy).findLast(
    (snapshot) => snapshot !== stored.at(-1) && snapshot.ageMs >= policy.retentionMs,
  );
}

/** The snapshots that may be deleted. */
export function surplusSnapshots<S extends SnapshotPoint>(stored: S[], policy: RetentionPolicy): S[] {
  const kept = new Set(milestones(stored, policy));
  return stored.slice(0, -KEPT_NEWEST).filter((snapshot) => !kept.has(snapshot));
}

interface SnapshotStamps {
  timeMs: number;
  storedMs: number;
}

const HOUR_MS = 3_600_000;

/**
 * The ages of the snapshots that an archivist finds at its start, by stamps that a wrong clock may have made. A long
 * gap cannot be told from a jump of the clocks, so it counts for no more than the usual gap between kept snapshots.
 */
export function agesByStamps(
  stored: SnapshotStamps[],
  { retentionMs, snapshotMs }: RetentionPolicy,
  now: number,
): number[] {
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
