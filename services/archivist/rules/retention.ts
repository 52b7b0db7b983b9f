// Lists of snapshots are oldest first, and hold only those from which the log can be read on.
import { HORIZON_KEY } from "../../../shared/domain/keys.ts";
import type { State } from "../../../shared/domain/state.ts";

export interface Policy {
  retentionMs: number;
  snapshotMs: number;
  snapshotRecords: number;
}

export interface Stored {
  position: number;
  timeMs: number;
}

export interface Aged extends Stored {
  /** Since it was stored. */
  ageMs: number;
}

export const KEPT_NEWEST = 3;
/** The retention is cut into this many periods, and the log is trimmed a period at a time. */
export const PERIODS = 14;

/** The horizon does not count: moving it would call for a snapshot, which would later move it again. */
function changedSince({ versions }: State, position: number): boolean {
  for (const [key, version] of versions) if (version.position > position && key !== HORIZON_KEY) return true;
  return false;
}

export function snapshotIsDue(
  state: State,
  stored: Aged[],
  policy: Policy,
  { runningMs, trimmed }: { runningMs: number; trimmed: boolean },
): boolean {
  // An untrimmed log is its own fallback.
  if (trimmed && stored.length < 2) return true;
  const { position, ageMs } = stored.at(-1) ?? { position: 0, ageMs: runningMs };
  const enough = state.position - position >= policy.snapshotRecords || ageMs >= policy.snapshotMs;
  return enough && state.position > position && changedSince(state, position);
}

/**
 * The first of each period of time, and the first of each stretch of records: a log that fills its byte budget within
 * one period must be trimmed in small steps too. Both have fixed bounds, so that two archivists keep the same ones.
 */
function milestones<S extends Stored>(stored: S[], { retentionMs }: Policy): S[] {
  const periods = stored.map(({ timeMs }) => Math.floor((timeMs * PERIODS) / retentionMs));
  const records = (stored.at(-1)?.position ?? 0) - (stored[0]?.position ?? 0);
  // A power of two, so that the bounds of longer stretches are among those of shorter ones.
  const stretchRecords = 2 ** Math.ceil(Math.log2(Math.max(1, records / PERIODS)));
  const stretches = stored.map(({ position }) => Math.floor(position / stretchRecords));
  return stored.filter(
    (_, index) => periods[index] !== periods[index - 1] || stretches[index] !== stretches[index - 1],
  );
}

/** Where the log may start. Never the newest snapshot, so that each of the two can stand in for the other. */
export function trimPoint<S extends Aged>(stored: S[], policy: Policy): S | undefined {
  return milestones(stored, policy).findLast(
    (snapshot) => snapshot !== stored.at(-1) && snapshot.ageMs >= policy.retentionMs,
  );
}

export function surplus<S extends Stored>(stored: S[], policy: Policy): S[] {
  const kept = new Set(milestones(stored, policy));
  return stored.slice(0, -KEPT_NEWEST).filter((snapshot) => !kept.has(snapshot));
}
