// Cuts a range of records out of a log, as an archive.
import type { State } from "../domain/state.ts";
import { UserError } from "../support/errors.ts";
import type { Archive } from "./archive.ts";
import { foldRecord } from "./fold.ts";
import { readRecords } from "./history.ts";
import type { Head, Log } from "./log.ts";

/** One end of a range, which includes it. With neither field, the range is open at that end. */
export interface Bound {
  position?: number;
  timeMs?: number;
}

export interface ArchiveRange {
  head: Head;
  /** A state that the caller gives up, from before `since` if the log still has one. */
  base: State;
  since: Bound;
  until: Bound;
}

const isoTime = (timeMs: number): string => new Date(timeMs).toISOString();

export function checkRange(since: Bound, until: Bound, head: Head): void {
  for (const { position = 0 } of [since, until]) {
    if (position > head.position) {
      throw new UserError(`there is no position ${position}: the log ends at ${head.position}`);
    }
  }
  if (since.timeMs !== undefined && since.timeMs > head.nowMs) {
    throw new UserError(`the range starts in the future: the log's clock says ${isoTime(head.nowMs)}`);
  }
  const positionsAreReversed = (since.position ?? 0) > (until.position ?? Infinity);
  const timesAreReversed = (since.timeMs ?? -Infinity) > (until.timeMs ?? Infinity);
  if (positionsAreReversed || timesAreReversed) throw new UserError("the range ends before it starts");
}

/** An archive's header names its last position, so a range that ends before the head is read once to find it. */
async function endOf(log: Log, { head, base, until }: ArchiveRange, signal?: AbortSignal) {
  const { position: through = head.position, timeMs = head.nowMs } = until;
  if (until.position === undefined && timeMs >= head.nowMs) return { position: head.position, endMs: head.nowMs };
  if (through < base.position || timeMs < base.timeMs) {
    const start = base.position > 0 ? `, at position ${base.position}, ${isoTime(base.timeMs)}` : "";
    throw new UserError(`the range ends before it starts, or before the history that is kept${start}`);
  }
  let position = base.position;
  let lastMs = base.timeMs;
  for await (const record of readRecords(log, { from: position + 1, through }, signal)) {
    if (until.timeMs !== undefined && record.timeMs > until.timeMs) break;
    position = record.position;
    lastMs = Math.max(lastMs, record.timeMs);
  }
  if (position === 0 && until.timeMs !== undefined) throw new UserError("the range ends before the log's first record");
  return { position, endMs: until.timeMs ?? lastMs };
}

export async function cutArchive(log: Log, range: ArchiveRange, signal?: AbortSignal): Promise<Archive> {
  const { head, base, since } = range;
  if (since.position !== undefined || since.timeMs !== undefined) {
    // The records before the range go into the base.
    const through = since.position === undefined ? head.position : since.position - 1;
    for await (const record of readRecords(log, { from: base.position + 1, through }, signal)) {
      if (record.timeMs >= (since.timeMs ?? Infinity)) break;
      foldRecord(base, record);
    }
  }
  const { position, endMs } = await endOf(log, range, signal);
  const records = readRecords(log, { from: base.position + 1, through: position }, signal);
  return { base, position, endMs, redacted: false, records };
}
