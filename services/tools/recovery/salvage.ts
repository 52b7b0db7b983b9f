// Reads what is left: of a stream and its snapshots, or of an archive.
import { State } from "../../../shared/domain/state.ts";
import { LogDamagedError, NewerFormatError } from "../../../shared/log/errors.ts";
import { foldRecord } from "../../../shared/log/fold.ts";
import { readBatch } from "../../../shared/log/history.ts";
import type { Log, StoredRecord } from "../../../shared/log/log.ts";
import { decodeRecord } from "../../../shared/log/record.ts";
import type { Snapshots } from "../../../shared/log/snapshots.ts";
import type { StreamFacts } from "../../../shared/log/stream-admin.ts";
import type { Witness } from "../../../shared/log/witness.ts";
import { UserError } from "../../../shared/support/errors.ts";
import { fileLines } from "../replay/archive-file.ts";
import { readArchive } from "../replay/archive-reader.ts";

export interface Remains {
  log: Log;
  snapshots: Snapshots;
  stream: StreamFacts | undefined;
  witness: Witness | undefined;
}

/** Every record that the stream holds, gaps or not. In batches, as an open feed fetches ahead without bound. */
async function* heldRecords(log: Log, { first, position, missing }: StreamFacts): AsyncGenerator<StoredRecord> {
  let next = first;
  let left = position + 1 - first - missing;
  while (left > 0) {
    const batch = await readBatch(log, next, (_last, count) => count === left);
    const last = batch.at(-1);
    if (!last) throw new UserError(`NATS did not give the record at position ${next}; restart it`);
    next = last.position + 1;
    left -= batch.length;
    yield* batch;
  }
}

export async function* savedLines(log: Log, stream: StreamFacts): AsyncGenerator<string> {
  yield JSON.stringify({ saved: "matchyard", ...stream });
  for await (const { position, timeMs, data } of heldRecords(log, stream)) {
    yield JSON.stringify({ position, timeMs, base64: Buffer.from(data).toString("base64") });
  }
}

/** Without a stream, it takes the log of the snapshot that was stored last. An interrupted recovery left off there. */
async function newestSnapshot({ snapshots, stream }: Remains, discardNewer: boolean): Promise<State | undefined> {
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
export async function refuseNewerRecords({ log, stream }: Remains): Promise<void> {
  if (!stream) return;
  for await (const stored of heldRecords(log, stream)) {
    try {
      decodeRecord(stored);
    } catch (error) {
      if (!(error instanceof LogDamagedError)) throw error;
    }
  }
}

/** The newest good snapshot, and the records after it up to the first damage. */
export async function salvage(remains: Remains, discardNewer: boolean): Promise<{ state: State; damage?: string }> {
  const { log, stream, witness } = remains;
  const state = (await newestSnapshot(remains, discardNewer)) ?? new State(stream?.logId ?? "");
  if (!stream) return { state };
  const known = [{ ...state }, witness].filter((seen) => seen?.logId === stream.logId);
  try {
    for await (const stored of heldRecords(log, stream)) {
      const seen = known.filter((each) => each?.position === stored.position);
      if (stored.position <= state.position && seen.length === 0) continue;
      const record = decodeRecord(stored);
      if (seen.some((each) => each?.recordId !== record.id)) {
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
