// Finds ended matches by folding the log, for the ranges that the index lacks.
import { setImmediate as letOthersRun } from "node:timers/promises";
import type { EndedMatch } from "../domain/match-view.ts";
import type { State } from "../domain/state.ts";
import { endedMatchesOf } from "./ended-matches.ts";
import { foldHistory, readHead } from "./history.ts";
import type { Log } from "./log.ts";
import { historyStart, type Range } from "./match-ranges.ts";
import type { Snapshots } from "./snapshots.ts";

/** The longest that a fold keeps the process from its other work, unless one record takes longer. */
const TURN_MS = 10;

/** A range that can be folded from one snapshot. `records` gives the matches of each record that ended any. */
export interface Slice extends Range {
  records: AsyncIterable<{ position: number; matches: EndedMatch[] }>;
}

async function* foldMatches(log: Log, state: State, { after, through }: Range, signal: AbortSignal) {
  let turnStartMs = performance.now();
  for await (const record of foldHistory(log, state, through, signal)) {
    const matches = record.position > after ? endedMatchesOf(record, state) : [];
    if (matches.length > 0) yield { position: record.position, matches };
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
  return { ...range, records: foldMatches(log, base, range, signal) };
}
