// What the archivist stores in the commit index.
import { RowBuffer, rowsIn } from "../../shared/log/commit-rows.ts";
import { type CommitSegment, CommitSegments, SegmentLostError } from "../../shared/log/commit-segments.ts";
import type { Head } from "../../shared/log/log.ts";
import { historyStart, type Range } from "../../shared/log/match-ranges.ts";
import { RecentCommits } from "../../shared/log/recent-commits.ts";
import type { Slice } from "../../shared/log/slices.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import type { Index } from "./indexer.ts";
import { MAX_MERGED_BYTES, nextMerge } from "./rules/merging.ts";

/** Far less than an api keeps of recent rows, so that the index has them before an api drops them. */
const STORE_AT_BYTES = 2 * 1024 * 1024;

export function commitIndex({ nats, logger, reader }: ServiceContext): Index {
  const segments = new CommitSegments(nats, logger);
  const recent = RecentCommits.of(reader);
  const { logId } = reader.state;

  function read() {
    const { rows, ...range } = recent.read();
    return { ...range, bytes: rows.length, store: (part: Range) => segments.save(logId, part, rowsIn(rows, part)) };
  }

  async function storeSlice({ records, after: sliceStart, through }: Slice): Promise<void> {
    let after = sliceStart;
    let rows = new RowBuffer();
    for await (const record of records) {
      rows.add(record);
      if (rows.length < MAX_MERGED_BYTES && record.position < through) continue;
      await segments.save(logId, { after, through: record.position }, rows.bytes);
      after = record.position;
      rows = new RowBuffer();
    }
  }

  /** The new segment is stored before the old ones go, so the index never has a gap. */
  async function merge(sources: CommitSegment[], start: number): Promise<void> {
    const after = Math.max(start, sources[0]?.after ?? 0);
    let through = after;
    const parts: Buffer[] = [];
    for (const source of sources) {
      parts.push(rowsIn(await segments.readAll(source), { after: through, through: source.through }));
      through = Math.max(through, source.through);
    }
    await segments.save(logId, { after, through }, Buffer.concat(parts));
    for (const source of sources) await segments.remove(source);
  }

  async function mergeWhileDue(start: number): Promise<void> {
    for (;;) {
      const sources = nextMerge(await segments.list(logId), start);
      if (sources.length === 0) return;
      await merge(sources, start);
    }
  }

  // A trim and a store may both ask at once, and would then merge the same segments twice.
  let merging = Promise.resolve();
  function compact(head: Head): Promise<void> {
    const done = merging.then(() => mergeWhileDue(historyStart(head)));
    merging = done.catch(() => {});
    return done.catch((error: unknown) => {
      // Another archivist was quicker, or the segment was corrupt and has left a gap that will be filled.
      if (!(error instanceof SegmentLostError)) throw error;
    });
  }

  return {
    subject: "commits",
    segments,
    recent: { storeAtBytes: STORE_AT_BYTES, onAdded: (listener) => recent.onAdded.add(listener), read },
    storeSlice,
    compact,
  };
}
