// Stores and reads the match index. A segment holds every match that ended in a range of the log, newest first, as
// gzipped JSON Lines. The index is only a cache, so a segment may be missing or be removed at any time.
import { EXACT_FIELDS, type MatchFilter } from "../domain/match-filter.ts";
import type { EndedMatch } from "../domain/match-view.ts";
import { gunzipChunks, gzipLines } from "./gzip-lines.ts";
import type { Range } from "./match-ranges.ts";
import { SegmentStore, type StoredSegment } from "./segment-store.ts";

const CHUNK_BYTES = 256 * 1024;
/** All that a search needs to choose segments is in their names, so that one request lists any number of them. */
const NAME = /^v1_(.+)_(\d+)_(\d+)_(\d+)_(\d+)-[\w-]{36}$/;

export interface Segment extends StoredSegment {
  /** The earliest start and the latest end of its matches. Both are 0 if it has none. */
  startedMs: number;
  endedMs: number;
}

const propertyText = (key: string, value: string): string => `${JSON.stringify(key)}:${JSON.stringify(value)}`;

/** A quick test that the JSON of every wanted match passes. Parsing is most of the cost of a search. */
function textTestFor(filter: MatchFilter): (text: string) => boolean {
  const required: string[][] = [];
  for (const { key, operator, values } of filter.selector.matchExpressions) {
    if (operator === "In") required.push(values.map((value) => propertyText(key, value)));
    if (operator === "Exists") required.push([`${JSON.stringify(key)}:`]);
  }
  for (const field of EXACT_FIELDS) {
    const value = filter[field];
    if (value !== undefined) required.push([propertyText(field, value)]);
  }
  return (text) => required.every((choices) => choices.some((choice) => text.includes(choice)));
}

async function* candidatesIn(gzipped: Uint8Array[], filter: MatchFilter): AsyncGenerator<EndedMatch[]> {
  const mayBeWanted = textTestFor(filter);
  const chunks = gunzipChunks(gzipped, CHUNK_BYTES);
  let partialLine = "";
  for await (const chunk of chunks.setEncoding("utf8")) {
    const text = `${partialLine}${chunk}`;
    partialLine = text.slice(text.lastIndexOf("\n") + 1);
    // A search for one label passes over nearly every chunk whole.
    if (!mayBeWanted(text)) continue;
    const lines = text.split("\n").slice(0, -1);
    yield lines.filter(mayBeWanted).map((line) => JSON.parse(line));
  }
}

export class MatchSegments extends SegmentStore<Segment> {
  protected parseName(name: string): Segment | undefined {
    const [, logId, ...numbers] = NAME.exec(name) ?? [];
    const [after = 0, through = 0, startedMs = 0, endedMs = 0] = numbers.map(Number);
    return logId === undefined ? undefined : { name, logId, after, through, startedMs, endedMs };
  }

  /** `matches` are all that ended in the range, newest first. */
  async save(logId: string, { after, through }: Range, matches: EndedMatch[]): Promise<void> {
    const startedMs = matches.reduce((least, match) => Math.min(least, match.startedMs), matches[0]?.startedMs ?? 0);
    const endedMs = matches.reduce((most, match) => Math.max(most, match.endedMs), 0);
    const prefix = ["v1", logId, after, through, startedMs, endedMs].join("_");
    const gzipped = gzipLines(matches, CHUNK_BYTES);
    await this.bucket.announce(await this.bucket.upload(prefix, {}, gzipped));
  }

  /** Batches of its matches, newest first, less some that the filter does not want. Undefined if it is gone or corrupt. */
  async read(segment: Segment, filter: MatchFilter): Promise<AsyncIterable<EndedMatch[]> | undefined> {
    const entry = await this.bucket.find(segment.name);
    const gzipped = entry && (await this.bucket.download(entry));
    if (gzipped) return candidatesIn(gzipped, filter);
    await this.removeIfCorrupt(segment);
    return undefined;
  }

  sweep(silentMs: number): Promise<void> {
    return this.bucket.sweep(silentMs);
  }
}
