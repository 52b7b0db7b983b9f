// Keeps an index in step with the log: stores new segments, fills gaps, and drops what retention has passed.
import { ABANDONED_AFTER_MS } from "../../shared/log/bucket.ts";
import type { Head } from "../../shared/log/log.ts";
import { gapsOf, historyStart, type Range } from "../../shared/log/match-ranges.ts";
import type { StoredSegment } from "../../shared/log/segment-store.ts";
import { lastSliceOf, type Slice } from "../../shared/log/slices.ts";
import type { AttemptTracker } from "../../shared/service/failing-work.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { sleep } from "../../shared/support/clock.ts";
import { messageOf } from "../../shared/support/errors.ts";

/** Gaps are rare, so they are looked for less often than the archivist makes a pass. */
const PASSES_PER_REPAIR = 6;

/** One kind of index. A segment of it covers a range of the log. */
export interface Index {
  /** What it lists, in the plural, for messages. */
  readonly subject: string;
  readonly segments: {
    listAll(): Promise<StoredSegment[]>;
    remove(segment: StoredSegment): Promise<void>;
    /** The indexes share a bucket, so only one of them sweeps it. */
    sweep?(silentMs: number): Promise<void>;
  };
  /** What this process holds in memory. It is stored once `storeAtBytes` have been added. */
  readonly recent: {
    readonly storeAtBytes: number;
    onAdded(listener: (bytes: number) => void): () => void;
    read(): Range & { bytes: number; store(part: Range): Promise<void> };
  };
  storeSlice(slice: Slice): Promise<void>;
  /** Rewrites segments, if that makes the index smaller or quicker. */
  compact?(head: Head): Promise<void>;
}

const isObsolete = (segment: StoredSegment, head: Head): boolean =>
  segment.logId !== head.logId || segment.through <= historyStart(head);

/** Each step starts from what is stored, so it may be cut short or run beside another archivist. */
export class Indexer {
  readonly #context: ServiceContext;
  readonly #signal: AbortSignal;
  readonly #index: Index;
  readonly #attempts: AttemptTracker;
  /** How much has been added since a store was last begun. */
  #newBytes: number;
  #hasStoreFailed = false;
  #storedThrough = 0;
  #storing: Promise<void> = Promise.resolve();
  #prunedAt: number | undefined;
  #loggedCause = "";

  constructor(context: ServiceContext, index: Index, signal: AbortSignal) {
    this.#context = context;
    this.#signal = signal;
    this.#index = index;
    this.#attempts = context.failing.attemptsAt(`indexing ${index.subject}`);
    this.#newBytes = index.recent.read().bytes;
  }

  /** Works until the signal aborts. It runs beside the archivist's passes, since a long gap must not delay a trim. */
  async run(passEveryMs: number): Promise<void> {
    const { recent } = this.#index;
    const unsubscribe = recent.onAdded((bytes) => {
      this.#newBytes += bytes;
      if (this.#newBytes >= recent.storeAtBytes) void this.storeRecent();
    });
    while (!this.#signal.aborted) {
      if (this.#hasStoreFailed || this.#newBytes >= recent.storeAtBytes) await this.storeRecent();
      await this.#attempt(() => this.#repair());
      await sleep(this.#context.clock, passEveryMs * PASSES_PER_REPAIR, this.#signal);
    }
    unsubscribe();
    await this.#storing;
  }

  /** Brings the index up to the reader's position. It never rejects: a failure is reported, and tried again later. */
  storeRecent(): Promise<void> {
    this.#newBytes = 0;
    this.#storing = this.#storing.then(async () => {
      this.#hasStoreFailed = !(await this.#attempt(() => this.#storeRecent()));
    });
    return this.#storing;
  }

  /** Drops the segments that history no longer reaches, and those of a log that was replaced. */
  async prune(head: Head): Promise<void> {
    const start = historyStart(head);
    if (this.#prunedAt === start) return;
    for (const segment of await this.#index.segments.listAll()) {
      if (isObsolete(segment, head)) await this.#index.segments.remove(segment);
    }
    await this.#index.compact?.(head);
    this.#prunedAt = start;
  }

  /** Returns whether the work succeeded. */
  async #attempt(work: () => Promise<void>): Promise<boolean> {
    if (this.#signal.aborted) return false;
    try {
      await work();
      if (!this.#hasStoreFailed) this.#attempts.clear();
      return true;
    } catch (error) {
      if (this.#signal.aborted) return false;
      this.#attempts.failed(error);
      const cause = messageOf(error);
      if (cause !== this.#loggedCause)
        this.#context.logger.warn({ cause }, `cannot index ${this.#index.subject}; retrying`);
      this.#loggedCause = cause;
      return false;
    }
  }

  async #storeRecent(): Promise<void> {
    const { reader } = this.#context;
    const { store, after, through } = this.#index.recent.read();
    const head = await reader.catchUp();
    const range = { after: Math.max(after, historyStart(head)), through };
    const segments = (await this.#index.segments.listAll()).filter(({ logId }) => logId === head.logId);
    for (const gap of gapsOf(range, segments)) await store(gap);
    this.#storedThrough = through;
    await this.#index.compact?.(head);
  }

  async #repair(): Promise<void> {
    const { reader } = this.#context;
    await this.#index.segments.sweep?.(ABANDONED_AFTER_MS);
    const listed = await this.#index.segments.listAll();
    // The head is read after the list, so a segment beyond it can only be of records that the log has lost.
    const head = await reader.catchUp();
    const segments: StoredSegment[] = [];
    for (const segment of listed) {
      if (isObsolete(segment, head) || segment.through > head.position) await this.#index.segments.remove(segment);
      else segments.push(segment);
    }
    const past = { after: historyStart(head), through: Math.max(this.#index.recent.read().after, this.#storedThrough) };
    for (const gap of gapsOf(past, segments)) await this.#fill(gap);
  }

  /** The newest part comes first, since most searches are for that. */
  async #fill({ after, through }: Range): Promise<void> {
    const { reader, snapshots, logger } = this.#context;
    let unfilledThrough = through;
    while (unfilledThrough > after) {
      const slice = await lastSliceOf(reader.log, snapshots, { after, through: unfilledThrough }, this.#signal);
      if (!slice) return;
      await this.#index.storeSlice(slice);
      logger.info({ after: slice.after, through: slice.through }, `indexed past ${this.#index.subject}`);
      unfilledThrough = slice.after;
    }
  }
}
