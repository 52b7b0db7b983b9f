// Folds the ranges of the log that an index lacks.
import { setImmediate as letOthersRun } from "node:timers/promises";
import type { State, StateView } from "../domain/state.ts";
import type { FoldedRecord } from "./fold.ts";
import { foldHistory, readHead } from "./history.ts";
import type { Log } from "./log.ts";
import { historyStart, type Range } from "./match-ranges.ts";
import type { Snapshots } from "./snapshots.ts";

/** The longest that a fold keeps the process from its other work, unless one record takes longer. */
const TURN_MS = 10;

/** A range that can be folded from one snapshot. */
export interface Slice extends Range {
  records: AsyncIterable<FoldedRecord>;
  /** As of the record that was given last. */
  state: StateView;
}

async function* foldRange(log: Log, state: State, { after, through }: Range, signal: AbortSignal) {
  let turnStartMs = performance.now();
  for await (const record of foldHistory(log, state, through, signal)) {
    if (record.position > after) yield record;
    if (performance.now() - turnStartMs < TURN_MS) continue;
    await letOthersRun();
    signal.throwIfAborted();
    turnStartMs = performance.now();
  }
}

/** The end of `range`, from the last snapshot within it. Undefined if history does not reach back to the range. */
export async function lastSliceOf(
  log: Log,
  snapshots: Snapshots,
  { after, through }: Range,
  signal: AbortSignal,
): Promise<Slice | undefined> {
  const head = await readHead(log);
  if (through <= historyStart(head)) return undefined;
  const base = await snapshots.baseFor(head, { position: through - 1 });
  if (base.position >= through) return undefined;
  const range = { after: Math.max(after, base.position), through };
  return { ...range, state: base, records: foldRange(log, base, range, signal) };
}
