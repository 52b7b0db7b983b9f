// A NATS object store bucket, in the standard layout, so that `nats object` can list and fetch what is in it. The
// client's own `get` and `list` wait for ever for a chunk that is lost, and its `put` cannot check an object before
// it becomes visible. Here each step is one request to the stream's leader, which answers or times out.
import { createHash, type Hash, randomUUID } from "node:crypto";
import { DiscardPolicy, type JetStreamManager, type NatsConnection, type StoredMsg, type StreamInfo } from "nats";
import { z } from "zod";
import { systemClock } from "../support/clock.ts";
import { messageOf } from "../support/errors.ts";
import { UnavailableError } from "./errors.ts";
import { apiErrorCode, lacksLeader, MESSAGE_NOT_FOUND, managerOf, STREAM_NOT_FOUND } from "./jetstream.ts";
import { STREAM as LOG_STREAM } from "./nats-log.ts";

export const BUCKET = "matchyard-snapshots";
export const BUCKET_STREAM = `OBJ_${BUCKET}`;
export const MATCH_BUCKET = "matchyard-matches";
/** An upload that has been silent for this long was cut short. */
export const ABANDONED_AFTER_MS = 600_000;
const UUID_LENGTH = 36;
const CHUNK_BYTES = 256 * 1024;
const REQUEST_TIMEOUT_MS = 5_000;

/** What the object store records about one object. `nuid` names the subject of its chunks. */
const entrySchema = z.object({
  name: z.string(),
  nuid: z.string().regex(/^[\w-]+$/),
  size: z.int(),
  chunks: z.int(),
  digest: z.string(),
  metadata: z.record(z.string(), z.string()),
  deleted: z.literal(false).optional(),
});
export type BucketEntry = z.infer<typeof entrySchema>;

/** With padding, unlike Node's "base64url". */
const base64Url = (bytes: Buffer): string => bytes.toString("base64").replaceAll("+", "-").replaceAll("/", "_");
const digestOf = (hash: Hash): string => `SHA-256=${base64Url(hash.digest())}`;
/** It holds for what `upload` has named. */
const nuidOf = (name: string): string => name.slice(-UUID_LENGTH);

function parseEntry(message: StoredMsg): BucketEntry | undefined {
  try {
    return entrySchema.parse(message.json());
  } catch {
    return undefined;
  }
}

/** Every failure of NATS is an `UnavailableError`. Something is absent only if the stream's leader says so. */
export class Bucket {
  readonly #connection: NatsConnection;
  readonly #name: string;
  readonly #stream: string;
  readonly #chunkPrefix: string;
  readonly #entryPrefix: string;
  /** For errors. */
  readonly #title: string;
  readonly #replicas: number | undefined;
  /** When a sweep first saw each upload that has no entry, by the sequence number of its last chunk. */
  #orphanSeenMs = new Map<number, number>();

  /** A new bucket has as many replicas as the log. Give `replicas` when there may be no log. */
  constructor(connection: NatsConnection, { name = BUCKET, replicas }: { name?: string; replicas?: number } = {}) {
    this.#replicas = replicas;
    this.#connection = connection;
    this.#name = name;
    this.#stream = `OBJ_${name}`;
    this.#chunkPrefix = `$O.${name}.C.`;
    this.#entryPrefix = `$O.${name}.M.`;
    this.#title = name === MATCH_BUCKET ? "the index" : "the snapshot store";
  }

  #subjectOf(name: string): string {
    return this.#entryPrefix + base64Url(Buffer.from(name));
  }

  /** Returns undefined if NATS answers with the error code `absentCode`. */
  async #request<T>(send: (manager: JetStreamManager) => Promise<T>, absentCode?: number): Promise<T | undefined> {
    try {
      return await send(await managerOf(this.#connection, REQUEST_TIMEOUT_MS));
    } catch (error) {
      if (absentCode && apiErrorCode(error) === absentCode) return undefined;
      throw new UnavailableError(`${this.#title} did not answer: ${messageOf(error)}`);
    }
  }

  #info(options?: { subjects_filter: string }): Promise<StreamInfo | undefined> {
    return this.#request(({ streams }) => streams.info(this.#stream, options), STREAM_NOT_FOUND);
  }

  async #subjects(prefix: string): Promise<string[]> {
    const info = await this.#info({ subjects_filter: `${prefix}>` });
    if (info && lacksLeader(info)) throw new UnavailableError(`${this.#title} has no leader`);
    return Object.keys(info?.state.subjects ?? {});
  }

  #message(query: { last_by_subj: string } | { seq: number; next_by_subj: string }): Promise<StoredMsg | undefined> {
    return this.#request(({ streams }) => streams.getMessage(this.#stream, query), MESSAGE_NOT_FOUND);
  }

  /** Resolves with the message's sequence number. */
  async #publish(subject: string, data: Uint8Array | string): Promise<number> {
    const ack = await this.#request((manager) => manager.jetstream().publish(subject, data));
    return ack?.seq ?? 0;
  }

  async #purge(subject: string): Promise<void> {
    await this.#request(({ streams }) => streams.purge(this.#stream, { filter: subject }));
  }

  async list(): Promise<(BucketEntry & { storedMs: number })[]> {
    const subjects = await this.#subjects(this.#entryPrefix);
    const messages = await Promise.all(subjects.map((subject) => this.#message({ last_by_subj: subject })));
    return messages.flatMap((message) => {
      const entry = message && parseEntry(message);
      return entry ? [{ ...entry, storedMs: message.time.getTime() }] : [];
    });
  }

  /** Unlike `list`, it takes one request however many objects there are. */
  async names(): Promise<string[]> {
    const subjects = await this.#subjects(this.#entryPrefix);
    return subjects.map((subject) => Buffer.from(subject.slice(this.#entryPrefix.length), "base64url").toString());
  }

  async find(name: string): Promise<BucketEntry | undefined> {
    const message = await this.#message({ last_by_subj: this.#subjectOf(name) });
    return message && parseEntry(message);
  }

  async has({ name }: Pick<BucketEntry, "name">): Promise<boolean> {
    return (await this.#message({ last_by_subj: this.#subjectOf(name) })) !== undefined;
  }

  /** The client's `views.os` cannot do this: it sends a field that NATS 2.12 and later refuse. */
  async #createIfAbsent(): Promise<void> {
    if (await this.#info()) return;
    await this.#request(async ({ streams }) =>
      streams.add({
        name: this.#stream,
        subjects: [`${this.#chunkPrefix}>`, `${this.#entryPrefix}>`],
        num_replicas: this.#replicas ?? (await streams.info(LOG_STREAM)).config.num_replicas,
        discard: DiscardPolicy.New,
        allow_rollup_hdrs: true,
        allow_direct: true,
      }),
    );
  }

  /** Stores the bytes, and makes the bucket if need be. Nobody finds the object until it is announced. */
  async upload(
    prefix: string,
    metadata: BucketEntry["metadata"],
    bytes: AsyncIterable<Buffer> | Iterable<Buffer>,
    onChunk?: (chunk: Buffer, seq: number) => void,
  ): Promise<BucketEntry> {
    await this.#createIfAbsent();
    const chunkBytes = Math.min(CHUNK_BYTES, this.#connection.info?.max_payload ?? CHUNK_BYTES);
    const nuid = randomUUID();
    const hash = createHash("sha256");
    let size = 0;
    let chunks = 0;
    try {
      for await (const piece of bytes) {
        hash.update(piece);
        size += piece.length;
        for (let start = 0; start < piece.length; start += chunkBytes) {
          const chunk = piece.subarray(start, start + chunkBytes);
          const seq = await this.#publish(this.#chunkPrefix + nuid, chunk);
          onChunk?.(chunk, seq);
          chunks += 1;
        }
      }
    } catch (error) {
      // Failed uploads must not fill the store. What cannot be purged now is left to `sweep`.
      await this.#purge(this.#chunkPrefix + nuid).catch(() => {});
      throw error;
    }
    return { name: `${prefix}-${nuid}`, nuid, size, chunks, digest: digestOf(hash), metadata };
  }

  async announce(entry: BucketEntry): Promise<void> {
    const mtime = new Date().toISOString();
    await this.#publish(this.#subjectOf(entry.name), JSON.stringify({ ...entry, bucket: this.#name, mtime }));
  }

  /** Returns undefined if chunks are missing, or do not match the checksum. */
  async download(entry: BucketEntry): Promise<Uint8Array[] | undefined> {
    const chunks: Uint8Array[] = [];
    const hash = createHash("sha256");
    let seq = 1;
    while (chunks.length < entry.chunks) {
      const message = await this.#message({ seq, next_by_subj: this.#chunkPrefix + entry.nuid });
      if (!message) return undefined;
      hash.update(message.data);
      chunks.push(message.data);
      seq = message.seq + 1;
    }
    return entry.digest === digestOf(hash) ? chunks : undefined;
  }

  /** One chunk, by the sequence number that `upload` reported. The caller must check it. */
  async chunk({ nuid }: BucketEntry, seq: number): Promise<Uint8Array | undefined> {
    const message = await this.#message({ seq, next_by_subj: this.#chunkPrefix + nuid });
    return message?.data;
  }

  /** The entry goes first, so that an object half removed is never taken for a corrupt one. */
  async remove(entry: Pick<BucketEntry, "name" | "nuid">): Promise<void> {
    await this.#purge(this.#subjectOf(entry.name));
    await this.#purge(this.#chunkPrefix + entry.nuid);
  }

  removeNamed(name: string): Promise<void> {
    return this.remove({ name, nuid: nuidOf(name) });
  }

  /** How many bytes the bucket takes on one server. */
  async bytes(): Promise<number> {
    const info = await this.#info();
    return info?.state.bytes ?? 0;
  }

  /**
   * Drops the chunks of uploads and removals that were cut short, once these sweeps have seen them unchanged for
   * `silentMs`. Their stamps are no guide: after a jump of NATS's clock, an upload under way would look old.
   */
  async sweep(silentMs: number): Promise<void> {
    const subjects = await this.#subjects(this.#chunkPrefix);
    const unowned = new Set(subjects);
    for (const name of await this.names()) {
      // There may be thousands of objects, so an entry is fetched only if its name does not lead to its chunks.
      if (unowned.delete(this.#chunkPrefix + nuidOf(name))) continue;
      const entry = await this.find(name);
      if (entry) unowned.delete(this.#chunkPrefix + entry.nuid);
    }
    const orphanSeenMs = new Map<number, number>();
    for (const subject of unowned) {
      const lastChunk = await this.#message({ last_by_subj: subject });
      if (!lastChunk) continue;
      const seenMs = this.#orphanSeenMs.get(lastChunk.seq) ?? systemClock.monotonic();
      if (systemClock.monotonic() - seenMs >= silentMs) await this.#purge(subject);
      else orphanSeenMs.set(lastChunk.seq, seenMs);
    }
    this.#orphanSeenMs = orphanSeenMs;
  }
}
