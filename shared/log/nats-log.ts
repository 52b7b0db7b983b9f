import { randomUUID } from "node:crypto";
import {
  AckPolicy,
  ConsumerEvents,
  type ConsumerMessages,
  DeliverPolicy,
  DiscardPolicy,
  Events,
  type JetStreamClient,
  type JetStreamManager,
  type NatsConnection,
  NatsError,
  nanos,
  StorageType,
  type StreamInfo,
} from "nats";
import { FeedBrokeError, LogDamagedError } from "./errors.ts";
import type { Head, Log, StoredRecord } from "./log.ts";

export const STREAM = "MATCHYARD";
export const SUBJECT = "matchyard.log";
const LOG_ID_KEY = "matchyard.logId";

export const STREAM_NOT_FOUND = 10059;
const STREAM_NAME_IN_USE = 10058;
const REQUEST_TIMEOUT_MS = 2_000;
/** NATS counts a message's headers towards its payload limit. */
const HEADER_ALLOWANCE_BYTES = 1024;
const HEARTBEAT_MS = 1_000;
/** How long NATS keeps the consumer of a reader that died. */
const ABANDONED_AFTER_MS = 30_000;

const apiCode = (error: unknown): number | undefined =>
  error instanceof NatsError ? error.api_error?.err_code : undefined;

/** The log on one JetStream stream with one subject. */
export class NatsLog implements Log {
  readonly connection: NatsConnection;
  readonly maxRecordBytes: number;
  readonly #client: JetStreamClient;
  readonly #manager: JetStreamManager;
  readonly #feeds = new Set<ConsumerMessages>();

  private constructor(connection: NatsConnection, manager: JetStreamManager) {
    this.connection = connection;
    this.maxRecordBytes = (connection.info?.max_payload ?? 1024 * 1024) - HEADER_ALLOWANCE_BYTES;
    this.#client = connection.jetstream({ timeout: REQUEST_TIMEOUT_MS });
    this.#manager = manager;
    void this.#breakFeedsOnDisconnect();
  }

  static async on(connection: NatsConnection): Promise<NatsLog> {
    return new NatsLog(connection, await connection.jetstreamManager({ timeout: REQUEST_TIMEOUT_MS, checkAPI: false }));
  }

  /** Makes the stream unless it is there. Of several services that try at once, one wins and all use its log. */
  async create(replicas: number, logId: string = randomUUID()): Promise<void> {
    if (await this.#info()) return;
    try {
      await this.#manager.streams.add({
        name: STREAM,
        subjects: [SUBJECT],
        storage: StorageType.File,
        num_replicas: replicas,
        // Old records must never make room for new ones, and a lagging replica must never answer a read.
        discard: DiscardPolicy.New,
        allow_direct: false,
        metadata: { [LOG_ID_KEY]: logId },
      });
    } catch (error) {
      if (apiCode(error) !== STREAM_NAME_IN_USE) throw error;
    }
  }

  async #info(): Promise<StreamInfo | undefined> {
    try {
      return await this.#manager.streams.info(STREAM);
    } catch (error) {
      if (apiCode(error) === STREAM_NOT_FOUND) return undefined;
      throw error;
    }
  }

  async head(): Promise<Head> {
    const info = await this.#info();
    if (!info) throw new LogDamagedError(`the stream ${STREAM} does not exist`);
    // Without a leader any replica answers, however far behind it is.
    if (info.cluster && !info.cluster.leader) throw new Error(`the stream ${STREAM} has no leader`);
    const logId = info.config.metadata?.[LOG_ID_KEY];
    if (!logId) throw new LogDamagedError(`the stream ${STREAM} has no log id: Matchyard did not make it`);
    const { first_seq: first, last_seq: position } = info.state;
    return { logId, first: Math.max(first, 1), position, nowMs: Date.parse(info.ts ?? "") };
  }

  async append(id: string, data: Uint8Array): Promise<number> {
    return (await this.#client.publish(SUBJECT, data, { msgID: id, expect: { streamName: STREAM } })).seq;
  }

  // Not an ordered consumer: that one recovers silently, also onto a stream that has lost records or been made anew.
  async *follow(from: number, signal: AbortSignal): AsyncIterable<StoredRecord> {
    const info = await this.#manager.consumers.add(STREAM, {
      name: `reader-${randomUUID()}`,
      deliver_policy: DeliverPolicy.StartSequence,
      opt_start_seq: from,
      ack_policy: AckPolicy.None,
      inactive_threshold: nanos(ABANDONED_AFTER_MS),
      mem_storage: true,
      num_replicas: 1,
    });
    const consumer = this.#client.consumers.getPullConsumerFor(info);
    // The client pulls again only as records are taken, so a slow consumer holds about one pull.
    // NATS withholds a message that exceeds what is left of a pull, so leave room for the largest twice over.
    const feed = await consumer.consume({ max_bytes: this.maxRecordBytes * 3, idle_heartbeat: HEARTBEAT_MS });
    const stop = () => feed.stop();
    signal.addEventListener("abort", stop);
    this.#feeds.add(feed);
    void stopWhenSilent(feed);
    try {
      if (signal.aborted) return;
      let delivered = 0;
      for await (const { info, data } of feed) {
        if (signal.aborted) return;
        if (info.deliverySequence !== ++delivered) throw new Error("a record was lost on its way from NATS");
        // The feed may come from a replica that is catching up, which starts at its own end if that is earlier.
        if (info.streamSequence < from) continue;
        yield { position: info.streamSequence, timeMs: Math.floor(info.timestampNanos / 1e6), data };
      }
      if (!signal.aborted) throw new FeedBrokeError("the feed from NATS broke");
    } finally {
      stop();
      this.#feeds.delete(feed);
      signal.removeEventListener("abort", stop);
      // Best effort: NATS drops it by itself once it is abandoned.
      consumer.delete().catch(() => {});
    }
  }

  async trim(position: number): Promise<void> {
    // To NATS, a purge up to 1 is a purge of everything.
    if (position > 1) await this.#manager.streams.purge(STREAM, { seq: position });
  }

  async #breakFeedsOnDisconnect(): Promise<void> {
    for await (const { type } of this.connection.status()) {
      if (type === Events.Disconnect) for (const feed of this.#feeds) feed.stop();
    }
  }
}

async function stopWhenSilent(feed: ConsumerMessages): Promise<void> {
  const fatal: string[] = [ConsumerEvents.HeartbeatsMissed, ConsumerEvents.ConsumerDeleted];
  for await (const { type } of await feed.status()) if (fatal.includes(type)) feed.stop();
}
