// A NATS object store bucket, in the standard layout, so that `nats object` can list and fetch what is in it. The
// client's own `get` and `list` wait for ever for a chunk that is lost, and its `put` cannot check an object before
// it becomes visible. Here each step is one request to the stream's leader, which answers or times out.
import { createHash, randomUUID } from "node:crypto";
import { DiscardPolicy, type JetStreamManager, type NatsConnection, type StoredMsg } from "nats";
import { z } from "zod";
import { systemClock } from "../support/clock.ts";
import { messageOf } from "../support/errors.ts";
import { UnavailableError } from "./errors.ts";
import { apiCode, STREAM as LOG_STREAM, STREAM_NOT_FOUND } from "./nats-log.ts";

export const BUCKET = "matchyard-snapshots";
const STREAM = `OBJ_${BUCKET}`;
const CHUNKS = `$O.${BUCKET}.C.`;
const ENTRIES = `$O.${BUCKET}.M.`;
const CHUNK_BYTES = 256 * 1024;
const REQUEST_TIMEOUT_MS = 5_000;
const MESSAGE_NOT_FOUND = 10037;

const entrySchema = z.object({
  name: z.string(),
  nuid: z.string().regex(/^[\w-]+$/),
  size: z.int(),
  chunks: z.int(),
  digest: z.string(),
  metadata: z.record(z.string(), z.string()),
  deleted: z.literal(false).optional(),
});
export type Entry = z.infer<typeof entrySchema>;

const base64 = (bytes: Buffer): string => bytes.toString("base64").replaceAll("+", "-").replaceAll("/", "_");
const subjectOf = ({ name }: Entry): string => ENTRIES + base64(Buffer.from(name));

function entryIn(message: StoredMsg): Entry | undefined {
  try {
    return entrySchema.parse(message.json());
  } catch {
    return undefined;
  }
}

/** Every failure of NATS is an `UnavailableError`. Only its leader's word makes something absent. */
export class Bucket {
  readonly #connection: NatsConnection;
  readonly #replicas: number | undefined;
  /** When a sweep first saw each upload without an entry, by the sequence number of its last chunk. */
  #strays = new Map<number, number>();

  /** `replicas` is for when there may be no log to take the number from. */
  constructor(connection: NatsConnection, replicas?: number) {
    this.#replicas = replicas;
    this.#connection = connection;
  }

  async #ask<T>(request: (manager: JetStreamManager) => Promise<T>, absentCode?: number): Promise<T | undefined> {
    try {
      return await request(await this.#connection.jetstreamManager({ timeout: REQUEST_TIMEOUT_MS, checkAPI: false }));
    } catch (error) {
      if (absentCode && apiCode(error) === absentCode) return undefined;
      throw new UnavailableError(`the snapshot store did not answer: ${messageOf(error)}`);
    }
  }

  async #subjects(prefix: string): Promise<string[]> {
    const info = await this.#ask(
      ({ streams }) => streams.info(STREAM, { subjects_filter: `${prefix}>` }),
      STREAM_NOT_FOUND,
    );
    if (info?.cluster && !info.cluster.leader) throw new UnavailableError("the snapshot store has no leader");
    return Object.keys(info?.state.subjects ?? {});
  }

  #message(query: { last_by_subj: string } | { seq: number; next_by_subj: string }): Promise<StoredMsg | undefined> {
    return this.#ask(({ streams }) => streams.getMessage(STREAM, query), MESSAGE_NOT_FOUND);
  }

  async #publish(subject: string, data: Uint8Array | string): Promise<void> {
    await this.#ask((manager) => manager.jetstream().publish(subject, data));
  }

  async #purge(subject: string): Promise<void> {
    await this.#ask(({ streams }) => streams.purge(STREAM, { filter: subject }));
  }

  async list(): Promise<(Entry & { storedMs: number })[]> {
    const subjects = await this.#subjects(ENTRIES);
    const messages = await Promise.all(subjects.map((subject) => this.#message({ last_by_subj: subject })));
    return messages.flatMap((message) => {
      const entry = message && entryIn(message);
      return entry ? [{ ...entry, storedMs: message.time.getTime() }] : [];
    });
  }

  async has(entry: Entry): Promise<boolean> {
    return (await this.#message({ last_by_subj: subjectOf(entry) })) !== undefined;
  }

  // Not with the client's `views.os`, which sends a field that NATS 2.12 and later refuse.
  async #create(): Promise<void> {
    if (await this.#ask(({ streams }) => streams.info(STREAM), STREAM_NOT_FOUND)) return;
    await this.#ask(async ({ streams }) =>
      streams.add({
        name: STREAM,
        subjects: [`${CHUNKS}>`, `${ENTRIES}>`],
        num_replicas: this.#replicas ?? (await streams.info(LOG_STREAM)).config.num_replicas,
        discard: DiscardPolicy.New,
        allow_rollup_hdrs: true,
        allow_direct: true,
      }),
    );
  }

  /** Stores the bytes, which nobody finds until `announce`. Makes the bucket if need be, replicated like the log. */
  async upload(prefix: string, metadata: Entry["metadata"], bytes: AsyncIterable<Buffer>): Promise<Entry> {
    await this.#create();
    const chunkBytes = Math.min(CHUNK_BYTES, this.#connection.info?.max_payload ?? CHUNK_BYTES);
    const nuid = randomUUID();
    const hash = createHash("sha256");
    let size = 0;
    let chunks = 0;
    try {
      for await (const piece of bytes) {
        hash.update(piece);
        size += piece.length;
        for (let start = 0; start < piece.length; start += chunkBytes, chunks++) {
          await this.#publish(CHUNKS + nuid, piece.subarray(start, start + chunkBytes));
        }
      }
    } catch (error) {
      // Retries must not fill a store with their remains. What cannot be purged now is left to `sweep`.
      await this.#purge(CHUNKS + nuid).catch(() => {});
      throw error;
    }
    return { name: `${prefix}-${nuid}`, nuid, size, chunks, digest: `SHA-256=${base64(hash.digest())}`, metadata };
  }

  announce(entry: Entry): Promise<void> {
    const mtime = new Date().toISOString();
    return this.#publish(subjectOf(entry), JSON.stringify({ ...entry, bucket: BUCKET, mtime }));
  }

  /** Nothing if the chunks that are there do not match the checksum. */
  async download(entry: Entry): Promise<Uint8Array[] | undefined> {
    const chunks = [] as Uint8Array[];
    const hash = createHash("sha256");
    for (let seq = 1; chunks.length < entry.chunks; ) {
      const message = await this.#message({ seq, next_by_subj: CHUNKS + entry.nuid });
      if (!message) return undefined;
      hash.update(message.data);
      chunks.push(message.data);
      seq = message.seq + 1;
    }
    return entry.digest === `SHA-256=${base64(hash.digest())}` ? chunks : undefined;
  }

  /** The entry goes first, so that an object half removed is never taken for a corrupt one. */
  async remove(entry: Entry): Promise<void> {
    await this.#purge(subjectOf(entry));
    await this.#purge(CHUNKS + entry.nuid);
  }

  /** What it takes on one server. */
  async bytes(): Promise<number> {
    return (await this.#ask(({ streams }) => streams.info(STREAM), STREAM_NOT_FOUND))?.state.bytes ?? 0;
  }

  /**
   * Drops the chunks of uploads and removals that were cut short, once these sweeps have seen them unchanged for
   * `silentMs`. Their stamps are no guide: after a jump of NATS's clock, an upload under way would look old.
   */
  async sweep(silentMs: number): Promise<void> {
    const subjects = await this.#subjects(CHUNKS);
    const owned = new Set((await this.list()).map(({ nuid }) => CHUNKS + nuid));
    const strays = new Map<number, number>();
    for (const subject of subjects.filter((candidate) => !owned.has(candidate))) {
      const last = await this.#message({ last_by_subj: subject });
      if (!last) continue;
      const seenMs = this.#strays.get(last.seq) ?? systemClock.monotonic();
      if (systemClock.monotonic() - seenMs >= silentMs) await this.#purge(subject);
      else strays.set(last.seq, seenMs);
    }
    this.#strays = strays;
  }
}
