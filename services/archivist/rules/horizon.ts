// Moves the log's horizon. Tombstones and expired idempotency keys leave the state only when the horizon passes them.
import { HORIZON_KEY } from "../../../shared/domain/keys.ts";
import { emit, nothing, type Rule } from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";

/** Its input is the oldest position that the log still holds, or a later one that drops expired keys. */
export const moveHorizon: Rule<number> = {
  name: "archivist.horizon",
  version: 1,
  logsInput: true,
  decide(state, wanted) {
    const position = Math.min(wanted, state.position);
    if (position <= Math.max(state.horizon, 1)) return nothing;
    return emit({ type: "HorizonMoved", entity: HORIZON_KEY, position });
  },
};

/** The log had reached `position` by this moment, which is given on both clocks. */
export interface Checkpoint {
  position: number;
  timeMs: number;
  monotonicMs: number;
}

/** A commit decided before the horizon is void, so the horizon stays this far behind any writer at work. */
export const HORIZON_LAG_MS = 300_000;
const CHECKPOINT_EVERY_MS = 60_000;

const isOldEnough = (checkpoint: Checkpoint, now: Checkpoint): boolean =>
  now.monotonicMs - checkpoint.monotonicMs >= HORIZON_LAG_MS;

/** Adds `now` if one is due. The list is oldest first. Of those old enough for the horizon, only the newest is kept. */
export function withCheckpoint(checkpoints: Checkpoint[], now: Checkpoint): Checkpoint[] {
  const newest = checkpoints.at(-1);
  if (newest && now.monotonicMs - newest.monotonicMs < CHECKPOINT_EVERY_MS) return checkpoints;
  const newestOldEnough = checkpoints.findLastIndex((checkpoint) => isOldEnough(checkpoint, now));
  return [...checkpoints.slice(Math.max(0, newestOldEnough)), now];
}

/** Where the horizon should be to drop expired keys, or 0 if moving it would drop none. */
export function horizonForKeys(state: StateView, checkpoints: Checkpoint[], now: Checkpoint): number {
  const oldest = checkpoints[0];
  if (!oldest || !isOldEnough(oldest, now) || oldest.position <= state.horizon) return 0;
  // If the wall clock has jumped since the checkpoint, the earlier of its two readings counts.
  const timeMs = Math.min(now.timeMs, oldest.timeMs + now.monotonicMs - oldest.monotonicMs);
  for (const { position, expiresMs } of state.all("key")) {
    if (position < oldest.position && expiresMs <= timeMs) return oldest.position;
  }
  return 0;
}
