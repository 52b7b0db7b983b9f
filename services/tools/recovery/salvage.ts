// Finds the last state that can be trusted, in a damaged stream and its snapshots, or in an archive.
import { State } from "../../../shared/domain/state.ts";
import { LogDamagedError, NewerFormatError, UnavailableError } from "../../../shared/log/errors.ts";
import { foldRecord } from "../../../shared/log/fold.ts";
import { readBatch } from "../../../shared/log/history.ts";
import type { Log, StoredRecord } from "../../../shared/log/log.ts";
import { decodeRecord } from "../../../shared/log/record.ts";
import type { Snapshot, Snapshots } from "../../../shared/log/snapshots.ts";
import type { StreamAdmin, StreamStatus } from "../../../shared/log/stream-admin.ts";
import type { Witness } from "../../../shared/log/witness.ts";
import { UserError } from "../../../shared/support/errors.ts";
import { fileLines } from "../replay/archive-file.ts";
import { readArchive } from "../replay/archive-reader.ts";

const MAX_SALVAGE_ATTEMPTS = 10;

/** What is left of the log that a recovery replaces. */
export interface OldLog {
  log: Log;
  admin: StreamAdmin;
  snapshots: Snapshots;
  stream: StreamStatus | undefined;
  witness: Witness | undefined;
}

/**
 * Every record that the stream holds up to its end as inspected, gaps or not. A running archivist may trim records
 * meanwhile, and those are left out. It reads in batches, as an open feed would fetch ahead.
 */
export async function* heldRecords(log: Log, { first, position, missing }: StreamStatus): AsyncGenerator<StoredRecord> {
  let next = first;
  // The count ends the read if the last record is among the missing ones.
  let remaining = position + 1 - first - missing;
  while (remaining > 0 && next <= position) {
    const batch = await readBatch(log, next, (last, count) => count === remaining || last.position >= position);
    const last = batch.at(-1);
    if (!last) throw new UserError(`NATS did not give the record at position ${next}; restart it`);
    next = last.position + 1;
    remaining -= batch.length;
    yield* batch.filter((stored) => stored.position <= position);
  }
}

/** Without a stream, it takes the log of the snapshot that was stored last. An interrupted recovery left off there. */
async function listSnapshots({ snapshots, stream }: OldLog): Promise<Snapshot[]> {
  const logId = stream?.position ? stream.logId : await snapshots.lastLogId();
  return snapshots.list(logId ?? "");
}

async function newestSound(snapshots: Snapshots, stored: Snapshot[], discardNewer: boolean) {
  for (const snapshot of stored.toReversed()) {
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

interface Salvaged {
  state: State;
  damage?: string;
}

/**
 * Loads the newest sound snapshot, and folds the records after it up to the first damage.
 *
 * A running archivist may store a newer snapshot meanwhile, then remove ours and trim the records that we need. That
 * looks like damage, and to trust the older state would lose records. So it starts again from the newer snapshot.
 */
export async function salvage(oldLog: OldLog, discardNewer: boolean): Promise<Salvaged> {
  for (let attempt = 1; attempt <= MAX_SALVAGE_ATTEMPTS; attempt++) {
    const stored = await listSnapshots(oldLog);
    const isOutdated = async () => (await listSnapshots(oldLog)).at(-1)?.entry.name !== stored.at(-1)?.entry.name;
    try {
      const base = await newestSound(oldLog.snapshots, stored, discardNewer);
      // The stream is inspected after the snapshot was chosen, so that it cannot seem to end before the snapshot.
      const stream = await oldLog.admin.inspect();
      const salvaged = await foldHeldRecords({ ...oldLog, stream }, base ?? new State(stream?.logId ?? ""));
      if (salvaged.damage === undefined || !(await isOutdated())) return salvaged;
    } catch (error) {
      if (!(error instanceof UnavailableError && (await isOutdated()))) throw error;
    }
  }
  throw new UserError("the log is trimmed faster than it can be read; stop the archivist, and run this again");
}

async function foldHeldRecords({ log, stream, witness }: OldLog, state: State): Promise<Salvaged> {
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
