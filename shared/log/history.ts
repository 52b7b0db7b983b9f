// The past, read from the log itself and never from a service's live state.
import type { State } from "../domain/state.ts";
import { messageOf } from "../support/errors.ts";
import { LogDamagedError, TrimmedError, UnavailableError, withAdvice } from "./errors.ts";
import { type FoldedRecord, foldRecord } from "./fold.ts";
import type { Log, StoredRecord } from "./log.ts";
import { decodeRecord, type LogRecord } from "./record.ts";

const BATCH_BYTES = 8 * 1024 * 1024;
/** Records that exist come at once. If they do not, the log has lost them, and `follow` would wait for ever. */
const BATCH_WITHIN_MS = 30_000;

/** Positions, both included. */
export interface Range {
  from: number;
  through: number;
}

async function readBatch(log: Log, { from, through }: Range, signal?: AbortSignal): Promise<StoredRecord[]> {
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
      if (stored.position >= through || bytes >= BATCH_BYTES) break;
    }
  } catch (error) {
    throw new UnavailableError(`the log did not answer: ${messageOf(error)}`);
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", stop);
  }
  if (batch.length === 0) throw new UnavailableError(`the log did not give the record at position ${from}`);
  return batch;
}

/** Tells retention from damage, when the record at `position` did not come. */
export async function refuseIfTrimmed(log: Log, position: number): Promise<void> {
  const { first } = await log.head().catch((error: unknown) => {
    throw error instanceof LogDamagedError
      ? error
      : new UnavailableError(`the log did not answer: ${messageOf(error)}`);
  });
  if (position < first) throw new TrimmedError(`position ${position} was trimmed: the log now starts at ${first}`);
}

/** In batches, because an open feed goes on fetching however slowly its records are taken. */
export async function* readRecords(log: Log, range: Range, signal?: AbortSignal): AsyncGenerator<LogRecord> {
  for (let next = range.from; next <= range.through; ) {
    if (signal?.aborted) throw new UnavailableError("the read was cancelled");
    for (const stored of await readBatch(log, { ...range, from: next }, signal)) {
      if (stored.position !== next) {
        await refuseIfTrimmed(log, next);
        throw withAdvice(`the log lacks position ${next}: the next record is ${stored.position}`);
      }
      next++;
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
