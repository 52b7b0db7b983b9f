// What the archivist stores in the match index.
import { endedMatchesOf } from "../../shared/log/ended-matches.ts";
import type { Range } from "../../shared/log/match-ranges.ts";
import { MatchSegments } from "../../shared/log/match-segments.ts";
import { newestFirst, type RecordMatches, recordMatches, recordsIn } from "../../shared/log/match-window.ts";
import { RecentMatches } from "../../shared/log/recent-matches.ts";
import type { Slice } from "../../shared/log/slices.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import type { Index } from "./indexer.ts";

/** Far less than an api keeps of recent matches, so that the index has them before an api drops them. */
const STORE_AT_BYTES = 2 * 1024 * 1024;
/** Before compression. The matches of one record are never split. */
const SEGMENT_BYTES = 2 * STORE_AT_BYTES;

async function* matchesIn({ records, state }: Slice): AsyncGenerator<RecordMatches> {
  for await (const record of records) {
    const matches = endedMatchesOf(record, state);
    if (matches.length > 0) yield recordMatches(record.position, matches);
  }
}

export function matchIndex({ nats, logger, reader }: ServiceContext): Index {
  const segments = new MatchSegments(nats, logger);
  const recent = RecentMatches.of(reader);

  async function store(range: Range, records: AsyncIterable<RecordMatches> | RecordMatches[]): Promise<void> {
    const { logId } = reader.state;
    let { after } = range;
    let pending: RecordMatches[] = [];
    let pendingBytes = 0;
    for await (const record of records) {
      const { position } = record;
      pending.push(record);
      pendingBytes += record.bytes;
      if (pendingBytes < SEGMENT_BYTES) continue;
      await segments.save(logId, { after, through: position }, newestFirst(pending));
      after = position;
      pending = [];
      pendingBytes = 0;
    }
    // A range without matches is stored too, or it could not be told from a gap.
    if (after < range.through) await segments.save(logId, { ...range, after }, newestFirst(pending));
  }

  function read() {
    const { records, ...range } = recent.read();
    const bytes = records.reduce((sum, record) => sum + record.bytes, 0);
    return { ...range, bytes, store: (part: Range) => store(part, recordsIn(records, part)) };
  }

  return {
    subject: "matches",
    segments,
    recent: {
      storeAtBytes: STORE_AT_BYTES,
      onAdded: (listener) => recent.onEnded.add(({ bytes }) => listener(bytes)),
      read,
    },
    storeSlice: (slice) => store(slice, matchesIn(slice)),
  };
}
