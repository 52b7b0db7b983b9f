// Looks commits up for an excerpt: the recent ones in memory, and the older ones in the archivist's segments.
import type { EntityKey } from "../../shared/domain/keys.ts";
import { findRows, hashOf, type Row } from "../../shared/log/commit-rows.ts";
import { CommitSegments, SegmentLostError } from "../../shared/log/commit-segments.ts";
import { UnavailableError } from "../../shared/log/errors.ts";
import { cutExcerpt, type ExcerptSource } from "../../shared/log/excerpt.ts";
import type { Head } from "../../shared/log/log.ts";
import { historyStart, partsOf } from "../../shared/log/match-ranges.ts";
import { RecentCommits } from "../../shared/log/recent-commits.ts";
import { decodeRecord } from "../../shared/log/record.ts";
import { storedRecordAt } from "../../shared/log/record-at.ts";
import type { ServiceContext } from "../../shared/service/service.ts";

/** One store can set off a short series of merges. */
const MAX_ATTEMPTS = 5;

export class CommitIndex {
  readonly #context: ServiceContext;
  readonly #recent: RecentCommits;
  readonly #segments: CommitSegments;

  constructor(context: ServiceContext) {
    this.#context = context;
    this.#recent = RecentCommits.of(context.reader);
    this.#segments = new CommitSegments(context.nats, context.logger);
  }

  /** The reader must have reached `head`. Undefined if the index cannot give the server's history. */
  async excerptAt(head: Head, server: EntityKey, untilMs: number | undefined, signal: AbortSignal) {
    for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
      try {
        const source = await this.#sourceAt(head, signal);
        return source && (await cutExcerpt(source, server, untilMs));
      } catch (error) {
        // The archivist has merged a segment since it was listed. The next list has the merged one.
        if (!(error instanceof SegmentLostError)) throw error;
      }
    }
    return undefined;
  }

  /** Undefined if the index has a gap. */
  async #sourceAt(head: Head, signal: AbortSignal): Promise<ExcerptSource | undefined> {
    const { nats, snapshots } = this.#context;
    const recent = this.#recent.read();
    const older = { after: historyStart(head), through: recent.after };
    const parts = older.through > older.after ? partsOf(older, await this.#segments.list(head.logId)) : [];
    const segments = parts.flatMap(({ segment }) => segment ?? []);
    if (segments.length < parts.length) return undefined;
    return {
      head,
      base: (selection) => snapshots.baseFor(head, {}, selection),
      find: async (terms) => {
        const hashes = terms.map(hashOf);
        const found: Row[][] = [findRows(recent.rows, hashes)];
        for (const segment of segments) found.push(await this.#segments.find(segment, hashes));
        return found.flat();
      },
      recordAt: async (position) => {
        if (signal.aborted) throw new UnavailableError("the read was cancelled");
        return decodeRecord(await storedRecordAt(nats, position));
      },
    };
  }
}
