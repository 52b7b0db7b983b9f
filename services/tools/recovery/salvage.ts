// Finds the last state that can be trusted, in a damaged stream and its snapshots, or in an archive.
import { State } from "../../../shared/domain/state.ts";
import { LogDamagedError, NewerFormatError } from "../../../shared/log/errors.ts";
import { foldRecord } from "../../../shared/log/fold.ts";
import { readBatch } from "../../../shared/log/history.ts";
import type { Log, StoredRecord } from "../../../shared/log/log.ts";
import { decodeRecord } from "../../../shared/log/record.ts";
import type { Snapshots } from "../../../shared/log/snapshots.ts";
import type { StreamStatus } from "../../../shared/log/stream-admin.ts";
import type { Witness } from "../../../shared/log/witness.ts";
import { UserError } from "../../../shared/support/errors.ts";
import { fileLines } from "../replay/archive-file.ts";
import { readArchive } from "../replay/archive-reader.ts";

/** What is left of the log that a recovery replaces. */
export interface OldLog {
  log: Log;
  snapshots: Snapshots;
  stream: StreamStatus | undefined;
  witness: Witness | undefined;
}

/** Every record that the stream holds, gaps or not. It reads in batches, as an open feed would fetch ahead. */
export async function* heldRecords(log: Log, { first, position, missing }: StreamStatus): AsyncGenerator<StoredRecord> {
  let next = first;
  let remaining = position + 1 - first - missing;
  while (remaining > 0) {
    const batch = await readBatch(log, next, (_last, count) => count === remaining);
    const last = batch.at(-1);
    if (!last) throw new UserError(`NATS did not give the record at position ${next}; restart it`);
    next = last.position + 1;
    remaining -= batch.length;
    yield* batch;
  }
}

/** Without a stream, it takes the log of the snapshot that was stored last. An interrupted recovery left off there. */
async function newestSnapshot({ snapshots, stream }: OldLog, discardNewer: boolean): Promise<State | undefined> {
  const logId = stream?.position ? stream.logId : await snapshots.lastLogId();
  const stored = await snapshots.list(logId ?? "");
  for (const snapshot of stored.reverse()) {
    try {
      const state = await snapshots.load(snapshot);
      if (state) return state;
    } catch (error) {
      if (!(discardNewer && error instanceof NewerFormatError)) throw error;
    }
  }
  return undefined;
}

/** Throws `NewerFormatError` if a newer release wrote any of the records, also behind the first damage. */
export async function refuseNewerRecords({ log, stream }: OldLog): Promise<void> {
  if (!stream) return;
  for await (const stored of heldRecords(log, stream)) {
    try {
      decodeRecord(stored);
    } catch (error) {
      if (!(error instanceof LogDamagedError)) throw error;
    }
  }
}

/** Loads the newest sound snapshot, and folds the records after it up to the first damage. */
export async function salvage(oldLog: OldLog, discardNewer: boolean): Promise<{ state: State; damage?: string }> {
  const { log, stream, witness } = oldLog;
  const state = (await newestSnapshot(oldLog, discardNewer)) ?? new State(stream?.logId ?? "");
  if (!stream) return { state };
  // The snapshot and the witness each name a record that the stream must still have. The state will move on,
  // so its fields are copied.
  const knownRecords = [{ ...state }, witness].filter((known) => known?.logId === stream.logId);
  try {
    for await (const stored of heldRecords(log, stream)) {
      const expected = knownRecords.filter((known) => known?.position === stored.position);
      if (stored.position <= state.position && expected.length === 0) continue;
      const record = decodeRecord(stored);
      if (expected.some((known) => known?.recordId !== record.id)) {
        return { state, damage: `the record at position ${record.position} is not the one that was read earlier` };
      }
      if (record.position > state.position) foldRecord(state, record);
    }
  } catch (error) {
    if (error instanceof LogDamagedError || error instanceof NewerFormatError) return { state, damage: error.message };
    throw error;
  }
  if (state.position === stream.position) return { state };
  return { state, damage: `the log ends at position ${stream.position}, and its state at ${state.position}` };
}

export async function stateOfArchive(file: string): Promise<State> {
  const { base, records, redacted, close } = await readArchive(fileLines(file), file);
  try {
    if (redacted) throw new UserError(`${file} is redacted, so it cannot be restored; export without --redact`);
    for await (const record of records) foldRecord(base, record);
    return base;
  } finally {
    await close();
  }
}
