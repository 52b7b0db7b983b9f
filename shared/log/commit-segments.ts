// Stores and reads the commit index. A segment holds the rows of a range of the log, sorted by hash. Its entry lists
// its chunks, so a look-up reads one small chunk however large the segment is. The index is only a cache.
import { createHash } from "node:crypto";
import type { NatsConnection } from "nats";
import type { Logger } from "pino";
import { z } from "zod";
import { findRows, hashAt, ROW_BYTES, type Row, sortedByHash } from "./commit-rows.ts";
import type { Range } from "./match-ranges.ts";
import { SegmentStore, type StoredSegment } from "./segment-store.ts";

/** Each chunk costs a write to disk, and each look-up a chunk. */
const CHUNK_BYTES = 64 * 1024;
const NAME = /^commits1_(.+)_(\d+)_(\d+)_(\d+)-[\w-]{36}$/;

export interface CommitSegment extends StoredSegment {
  bytes: number;
}

/** The segment was merged into another meanwhile, or was corrupt and has been removed. */
export class SegmentLostError extends Error {}

const chunksSchema = z.array(z.object({ seq: z.int(), first: z.int(), last: z.int(), sum: z.string() }));

const sumOf = (chunk: Uint8Array): string => createHash("sha256").update(chunk).digest("base64url").slice(0, 12);

function parseChunks(text = ""): z.infer<typeof chunksSchema> | undefined {
  try {
    return chunksSchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

/** The segments lie beside those of the match index, under names of their own. */
export class CommitSegments extends SegmentStore<CommitSegment> {
  readonly #chunkBytes: number;

  constructor(connection: NatsConnection, logger: Logger) {
    super(connection, logger);
    const bytes = Math.min(CHUNK_BYTES, connection.info?.max_payload ?? CHUNK_BYTES);
    this.#chunkBytes = bytes - (bytes % ROW_BYTES);
  }

  protected parseName(name: string): CommitSegment | undefined {
    const [, logId, ...numbers] = NAME.exec(name) ?? [];
    const [after = 0, through = 0, bytes = 0] = numbers.map(Number);
    return logId === undefined ? undefined : { name, logId, after, through, bytes };
  }

  /** `rows` are all of the range, in any order. */
  async save(logId: string, { after, through }: Range, rows: Buffer): Promise<void> {
    const sorted = sortedByHash(rows);
    const pieces: Buffer[] = [];
    for (let start = 0; start < sorted.length; start += this.#chunkBytes) {
      pieces.push(sorted.subarray(start, start + this.#chunkBytes));
    }
    const chunks: z.infer<typeof chunksSchema> = [];
    const prefix = ["commits1", logId, after, through, rows.length].join("_");
    const entry = await this.bucket.upload(prefix, {}, pieces, (chunk, seq) => {
      chunks.push({ seq, first: hashAt(chunk, 0), last: hashAt(chunk, chunk.length - ROW_BYTES), sum: sumOf(chunk) });
    });
    await this.bucket.announce({ ...entry, metadata: { chunks: JSON.stringify(chunks) } });
  }

  async find(segment: CommitSegment, hashes: number[]): Promise<Row[]> {
    const entry = await this.bucket.find(segment.name);
    const chunks = parseChunks(entry?.metadata.chunks);
    if (!entry || chunks?.length !== entry.chunks) throw await this.#lose(segment);
    const found: Row[][] = [];
    for (const { seq, first, last, sum } of chunks) {
      const wanted = hashes.filter((hash) => first <= hash && hash <= last);
      if (wanted.length === 0) continue;
      const chunk = await this.bucket.chunk(entry, seq);
      if (!chunk || sumOf(chunk) !== sum) throw await this.#lose(segment);
      found.push(findRows(Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length), wanted));
    }
    return found.flat();
  }

  async readAll(segment: CommitSegment): Promise<Buffer> {
    const entry = await this.bucket.find(segment.name);
    const chunks = entry && (await this.bucket.download(entry));
    if (!chunks) throw await this.#lose(segment);
    return Buffer.concat(chunks);
  }

  async #lose(segment: CommitSegment): Promise<SegmentLostError> {
    await this.removeIfCorrupt(segment);
    return new SegmentLostError(`the segment ${segment.name} is no longer in the index`);
  }
}
