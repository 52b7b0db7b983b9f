// Saves, lists and loads the snapshots in the NATS bucket.
import type { Logger } from "pino";
import { z } from "zod";
import { NEWEST_LEVEL, releaseFor } from "../domain/format.ts";
import { State } from "../domain/state.ts";
import { messageOf } from "../support/errors.ts";
import type { Bound } from "./archive-range.ts";
import { Bucket, type BucketEntry } from "./bucket.ts";
import { NewerFormatError, newerFormatError, recoverableDamageError, UnavailableError } from "./errors.ts";
import { readRecords } from "./history.ts";
import type { Head } from "./log.ts";
import type { NatsLog } from "./nats-log.ts";
import { CHECK_ONLY, packState, type Selection, unpackState } from "./snapshot-format.ts";

const integerText = z.string().regex(/^\d+$/).transform(Number);
/** A snapshot's label is the metadata of its bucket entry, which can be read without downloading it. */
const labelSchema = z.object({
  format: integerText,
  logId: z.string(),
  recordId: z.string(),
  position: integerText,
  timeMs: integerText,
});

export interface Snapshot {
  position: number;
  /** The log's time at `position`. */
  timeMs: number;
  storedMs: number;
  entry: BucketEntry;
}

const labelOf = ({ format, logId, recordId, position, timeMs }: State): BucketEntry["metadata"] => ({
  format: String(format),
  ...(format > 1 && { needs: releaseFor(format) ?? "" }),
  logId,
  recordId,
  position: String(position),
  timeMs: String(timeMs),
});

/** Whether the log still holds every record after this snapshot. */
export const reachesLog = ({ position }: { position: number }, head: Head): boolean => position + 1 >= head.first;

/** The stored states of a log. If NATS is away, a method throws `UnavailableError` and judges nothing corrupt. */
export class Snapshots {
  readonly #log: NatsLog;
  readonly #bucket: Bucket;
  readonly #logger: Logger;

  constructor(log: NatsLog, logger: Logger, replicas?: number) {
    this.#log = log;
    this.#bucket = new Bucket(log.connection, { replicas });
    this.#logger = logger;
  }

  /** Oldest first, in the same order for everyone. Those of another log are left out, and so left alone. */
  async list(logId: string): Promise<Snapshot[]> {
    const snapshots: Snapshot[] = [];
    for (const { storedMs, ...entry } of await this.#bucket.list()) {
      const { metadata } = entry;
      if (metadata.logId !== logId) continue;
      const format = Number(metadata.format);
      if (format > NEWEST_LEVEL) throw newerFormatError("a snapshot", format, metadata.needs);
      const { data: label } = labelSchema.safeParse(metadata);
      if (label) snapshots.push({ position: label.position, timeMs: label.timeMs, storedMs, entry });
    }
    return snapshots.sort((a, b) => a.position - b.position || (a.entry.name < b.entry.name ? -1 : 1));
  }

  /** The log of the snapshot that was stored last. */
  async lastLogId(): Promise<string | undefined> {
    const entries = await this.#bucket.list();
    entries.sort((a, b) => a.storedMs - b.storedMs);
    return entries.at(-1)?.metadata.logId;
  }

  /** Stores the state as it is at the call. Others see the snapshot only once it has been read back. */
  async save(state: State): Promise<BucketEntry> {
    const entry = await this.#bucket.upload(String(state.position), labelOf(state), packState(state));
    const readBack = await this.#read(entry, CHECK_ONLY);
    if (readBack instanceof Error) {
      await this.#bucket.remove(entry);
      throw new Error(`the new snapshot did not read back: ${readBack.message}`);
    }
    await this.#bucket.announce(entry);
    return entry;
  }

  /** Returns what is wrong with the snapshot as an error. It throws only if NATS is away. */
  async #read(entry: BucketEntry, selection?: Selection): Promise<State | Error> {
    const chunks = await this.#bucket.download(entry);
    if (!chunks) return new Error("its bytes do not match its checksum");
    try {
      const state = await unpackState(chunks, selection);
      const matchesLabel = Object.entries(labelOf(state)).every(([name, value]) => entry.metadata[name] === value);
      return matchesLabel ? state : new Error("it holds another state than its label says");
    } catch (error) {
      return error instanceof Error ? error : new Error(messageOf(error));
    }
  }

  /** Returns undefined for a corrupt snapshot, and logs that. */
  async load({ entry, position }: Snapshot, selection?: Selection): Promise<State | undefined> {
    const result = await this.#read(entry, selection);
    if (result instanceof State) return result;
    // A newer release's snapshot must not pass for a corrupt one, which the archivist would delete.
    if (result instanceof NewerFormatError) throw result;
    if (!(await this.#bucket.has(entry))) throw new UnavailableError("a snapshot was removed while it was read");
    this.#logger.error(
      { snapshot: entry.name, position, cause: result.message },
      "a snapshot is corrupt; passing over it",
    );
    return undefined;
  }

  remove({ entry }: Pick<Snapshot, "entry">): Promise<void> {
    return this.#bucket.remove(entry);
  }

  sweep(silentMs: number): Promise<void> {
    return this.#bucket.sweep(silentMs);
  }

  async #loadFirstSound(candidates: Snapshot[], selection?: Selection): Promise<State | undefined> {
    for (const candidate of candidates) {
      const state = await this.load(candidate, selection);
      if (state) return state;
    }
    return undefined;
  }

  /** The newest state from which the log can be read on. It may lie beyond `head`: the reader checks it itself. */
  async newest(head: Head): Promise<State | undefined> {
    const stored = await this.list(head.logId);
    return this.#loadFirstSound(stored.filter((snapshot) => reachesLog(snapshot, head)).reverse());
  }

  /**
   * A state of the caller's own, from which the log can be folded without a gap: the newest at or before `bound`,
   * or else the oldest, which for an untrimmed log is the empty state.
   */
  async baseFor(head: Head, bound: Bound = {}, selection?: Selection): Promise<State> {
    const isTrimmed = head.first > 1;
    const isBounded = bound.position !== undefined || bound.timeMs !== undefined;
    if (!isTrimmed && !isBounded) return new State(head.logId);
    const { position = Infinity, timeMs = Infinity } = bound;
    const isWithinBound = (snapshot: Snapshot) =>
      isBounded && snapshot.position <= position && snapshot.timeMs <= timeMs;
    const stored = await this.list(head.logId);
    const usable = stored.filter((snapshot) => reachesLog(snapshot, head) && snapshot.position <= head.position);
    const preferred = usable.filter(isWithinBound).reverse();
    const fallbacks = isTrimmed ? usable.filter((snapshot) => !isWithinBound(snapshot)) : [];
    const state = await this.#loadFirstSound([...preferred, ...fallbacks], selection);
    if (state) return this.#checkAgainstLog(state, head);
    if (!isTrimmed) return new State(head.logId);
    throw recoverableDamageError(`the log starts at position ${head.first}, and no snapshot covers what came before`);
  }

  async #checkAgainstLog(state: State, head: Head): Promise<State> {
    const { position, recordId } = state;
    if (position < head.first) return state;
    for await (const { id } of readRecords(this.#log, { from: position, through: position })) {
      if (id !== recordId) throw recoverableDamageError(`the record at position ${position} is not its snapshot's`);
    }
    return state;
  }
}
