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
  storedMs: number;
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
  stored: Stored[],
  policy: Policy,
  { now, startedMs, trimmed }: { now: number; startedMs: number; trimmed: boolean },
): boolean {
  // An untrimmed log is its own fallback.
  if (trimmed && stored.length < 2) return true;
  const { position, storedMs } = stored.at(-1) ?? { position: 0, storedMs: startedMs };
  const enough = state.position - position >= policy.snapshotRecords || now - storedMs >= policy.snapshotMs;
  return enough && state.position > position && changedSince(state, position);
}

/** The first of each period. Periods are fixed in time, so that two archivists keep the same ones. */
function milestones<S extends Stored>(stored: S[], { retentionMs }: Policy): S[] {
  const periods = stored.map(({ timeMs }) => Math.floor((timeMs * PERIODS) / retentionMs));
  return stored.filter((_, index) => periods[index] !== periods[index - 1]);
}

/** Where the log may start. Never the newest snapshot, so that each of the two can stand in for the other. */
export function trimPoint<S extends Stored>(stored: S[], policy: Policy, now: number): S | undefined {
  return milestones(stored.slice(0, -1), policy).findLast(({ timeMs }) => timeMs <= now - policy.retentionMs);
}

export function surplus<S extends Stored>(stored: S[], policy: Policy): S[] {
  const kept = new Set(milestones(stored, policy));
  return stored.slice(0, -KEPT_NEWEST).filter((snapshot) => !kept.has(snapshot));
}
