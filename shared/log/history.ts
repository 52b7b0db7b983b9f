// Reads past records, from the log itself and never from a service's live state.
import type { State } from "../domain/state.ts";
import { messageOf } from "../support/errors.ts";
import { FeedBrokeError, LogDamagedError, recoverableDamageError, TrimmedError, UnavailableError } from "./errors.ts";
import { type FoldedRecord, foldRecord } from "./fold.ts";
import type { Head, Log, StoredRecord } from "./log.ts";
import { decodeRecord, type LogRecord } from "./record.ts";

const BATCH_BYTES = 8 * 1024 * 1024;
/** Records that exist come at once. If they do not, the log has lost them, and `follow` would wait for ever. */
const BATCH_WITHIN_MS = 30_000;

/** Both ends are included. */
export interface PositionRange {
  from: number;
  through: number;
}

/** Reads records from `from` on, gaps or not, until `isComplete` says so or the batch is full. Empty if none came. */
export async function readBatch(
  log: Log,
  from: number,
  isComplete: (last: StoredRecord, count: number) => boolean,
  signal?: AbortSignal,
): Promise<StoredRecord[]> {
  const batch: StoredRecord[] = [];
  const reading = new AbortController();
  const stop = () => reading.abort();
  const timer = setTimeout(stop, BATCH_WITHIN_MS);
  signal?.addEventListener("abort", stop);
  let bytes = 0;
  try {
    for await (const stored of log.follow(from, reading.signal)) {
      batch.push(stored);
      bytes += stored.data.length;
      if (isComplete(stored, batch.length) || bytes >= BATCH_BYTES) break;
    }
  } catch (error) {
    // The server that fed it may have died. What came is good, and the caller asks for the rest.
    if (error instanceof FeedBrokeError && batch.length > 0) return batch;
    throw new UnavailableError(`the log did not answer: ${messageOf(error)}`);
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", stop);
  }
  return batch;
}

/** The head, with any failure but damage given as unavailability. */
export const readHead = (log: Log): Promise<Head> =>
  log.head().catch((error: unknown) => {
    if (error instanceof LogDamagedError) throw error;
    throw new UnavailableError(`the log did not answer: ${messageOf(error)}`);
  });

/** For when the record at `position` did not come. It throws if retention dropped the record, which is not damage. */
export async function throwIfTrimmed(log: Log, position: number): Promise<void> {
  const { first } = await readHead(log);
  if (position < first) throw new TrimmedError(`position ${position} was trimmed: the log now starts at ${first}`);
}

/** Reads in batches, because an open feed goes on fetching however slowly its records are taken. */
export async function* readRecords(log: Log, range: PositionRange, signal?: AbortSignal): AsyncGenerator<LogRecord> {
  let next = range.from;
  while (next <= range.through) {
    if (signal?.aborted) throw new UnavailableError("the read was cancelled");
    const batch = await readBatch(log, next, ({ position }) => position >= range.through, signal);
    if (batch.length === 0) throw new UnavailableError(`the log did not give the record at position ${next}`);
    // Each record is let go as it is taken, so that its bytes do not wait for the end of the batch.
    batch.reverse();
    for (let stored = batch.pop(); stored; stored = batch.pop()) {
      if (stored.position !== next) {
        await throwIfTrimmed(log, next);
        throw recoverableDamageError(`the log lacks position ${next}: the next record is ${stored.position}`);
      }
      next += 1;
      yield decodeRecord(stored);
    }
  }
}

/** Takes `state`, which must be the caller's own, forward to `through`, and yields what each record did. */
export async function* foldHistory(
  log: Log,
  state: State,
  through: number,
  signal?: AbortSignal,
): AsyncGenerator<FoldedRecord> {
  for await (const record of readRecords(log, { from: state.position + 1, through }, signal)) {
    yield foldRecord(state, record);
  }
}
