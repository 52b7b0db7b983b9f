// Keeps the match index in step with the log: stores new segments, fills gaps, and drops what retention has passed.
import { ABANDONED_AFTER_MS } from "../../shared/log/bucket.ts";
import type { Head } from "../../shared/log/log.ts";
import { gapsOf, historyStart, type Range } from "../../shared/log/match-ranges.ts";
import { MatchSegments, type Segment } from "../../shared/log/match-segments.ts";
import { newestFirst, type RecordMatches, recordMatches, recordsIn } from "../../shared/log/match-window.ts";
import { lastSliceOf, type Slice } from "../../shared/log/past-matches.ts";
import { RecentMatches } from "../../shared/log/recent-matches.ts";
import type { AttemptTracker } from "../../shared/service/failing-work.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { sleep } from "../../shared/support/clock.ts";
import { messageOf } from "../../shared/support/errors.ts";

/** Far less than an api keeps of recent matches, so that the index has them before an api drops them. */
const STORE_AT_BYTES = 2 * 1024 * 1024;
/** Before compression. The matches of one record are never split. */
const SEGMENT_BYTES = 2 * STORE_AT_BYTES;
/** Gaps are rare, so they are looked for less often than the archivist makes a pass. */
const PASSES_PER_REPAIR = 6;

const isObsolete = (segment: Segment, head: Head): boolean =>
  segment.logId !== head.logId || segment.through <= historyStart(head);

/** Each step starts from what is stored, so it may be cut short or run beside another archivist. */
export class MatchIndexer {
  readonly #context: ServiceContext;
  readonly #signal: AbortSignal;
  readonly #segments: MatchSegments;
  readonly #recent: RecentMatches;
  readonly #attempts: AttemptTracker;
  /** The size of the matches that ended since a store was last begun. */
  #newBytes: number;
  #hasStoreFailed = false;
  #storedThrough = 0;
  #storing: Promise<void> = Promise.resolve();
  #prunedAt: number | undefined;
  #loggedCause = "";

  constructor(context: ServiceContext, signal: AbortSignal) {
    this.#context = context;
    this.#signal = signal;
    this.#segments = new MatchSegments(context.nats, context.logger);
    this.#recent = RecentMatches.of(context.reader);
    this.#attempts = context.failing.attemptsAt("indexing matches");
    this.#newBytes = this.#recent.read().records.reduce((sum, { bytes }) => sum + bytes, 0);
  }

  /** Works until the signal aborts. It runs beside the archivist's passes, since a long gap must not delay a trim. */
  async run(passEveryMs: number): Promise<void> {
    const unsubscribe = this.#recent.onEnded.add(({ bytes }) => {
      this.#newBytes += bytes;
      if (this.#newBytes >= STORE_AT_BYTES) void this.storeRecent();
    });
    while (!this.#signal.aborted) {
      if (this.#hasStoreFailed || this.#newBytes >= STORE_AT_BYTES) await this.storeRecent();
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
    for (const segment of await this.#segments.listAll()) {
      if (isObsolete(segment, head)) await this.#segments.remove(segment);
    }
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
      if (cause !== this.#loggedCause) this.#context.logger.warn({ cause }, "cannot index matches; retrying");
      this.#loggedCause = cause;
      return false;
    }
  }

  async #storeRecent(): Promise<void> {
    const { reader } = this.#context;
    const { records, after, through } = this.#recent.read();
    const head = await reader.catchUp();
    const range = { after: Math.max(after, historyStart(head)), through };
    for (const gap of gapsOf(range, await this.#segments.list(head.logId))) {
      await this.#store(gap, recordsIn(records, gap));
    }
    this.#storedThrough = through;
  }

  async #store(range: Range, records: Slice["records"] | RecordMatches[]): Promise<void> {
    const { logId } = this.#context.reader.state;
    let { after } = range;
    let pending: RecordMatches[] = [];
    let pendingBytes = 0;
    for await (const { position, matches } of records) {
      const record = recordMatches(position, matches);
      pending.push(record);
      pendingBytes += record.bytes;
      if (pendingBytes < SEGMENT_BYTES) continue;
      await this.#segments.save(logId, { after, through: position }, newestFirst(pending));
      after = position;
      pending = [];
      pendingBytes = 0;
    }
    // A range without matches is stored too, or it could not be told from a gap.
    if (after < range.through) await this.#segments.save(logId, { ...range, after }, newestFirst(pending));
  }

  async #repair(): Promise<void> {
    const { reader } = this.#context;
    await this.#segments.sweep(ABANDONED_AFTER_MS);
    const listed = await this.#segments.listAll();
    // The head is read after the list, so a segment beyond it can only be of records that the log has lost.
    const head = await reader.catchUp();
    const segments: Segment[] = [];
    for (const segment of listed) {
      if (isObsolete(segment, head) || segment.through > head.position) await this.#segments.remove(segment);
      else segments.push(segment);
    }
    const past = { after: historyStart(head), through: Math.max(this.#recent.read().after, this.#storedThrough) };
    for (const gap of gapsOf(past, segments)) await this.#fill(gap);
  }

  /** The newest part comes first, since most searches are for that. */
  async #fill({ after, through }: Range): Promise<void> {
    const { reader, snapshots, logger } = this.#context;
    let unfilledThrough = through;
    while (unfilledThrough > after) {
      const slice = await lastSliceOf(reader.log, snapshots, { after, through: unfilledThrough }, this.#signal);
      if (!slice) return;
      await this.#store(slice, slice.records);
      logger.info({ after: slice.after, through: slice.through }, "indexed past matches");
      unfilledThrough = slice.after;
    }
  }
}
