import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import {
  DiscardPolicy,
  Events,
  type JetStreamClient,
  type JetStreamManager,
  type NatsConnection,
  NatsError,
  StorageType,
  type StreamInfo,
} from "nats";
import { LogDamagedError } from "./errors.ts";
import { LEADER_TRUSTED_MS, majorityHeardAgoMs } from "./leader.ts";
import type { Head, Log, StoredRecord } from "./log.ts";
import { natsFeed } from "./nats-feed.ts";

export const STREAM = "MATCHYARD";
export const SUBJECT = "matchyard.log";
const LOG_ID_KEY = "matchyard.logId";

export const STREAM_NOT_FOUND = 10059;
const STREAM_NAME_IN_USE = 10058;
const REQUEST_TIMEOUT_MS = 2_000;
/** NATS counts a message's headers towards its payload limit. */
const HEADER_ALLOWANCE_BYTES = 1024;

export const apiCode = (error: unknown): number | undefined =>
  error instanceof NatsError ? error.api_error?.err_code : undefined;

/** The log on one JetStream stream with one subject. */
export class NatsLog implements Log {
  readonly connection: NatsConnection;
  readonly maxRecordBytes: number;
  readonly #client: JetStreamClient;
  readonly #manager: JetStreamManager;
  /** Aborted, and replaced, to break the feeds that are open. */
  #feeds = feedBreaker();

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
    // So does a leader that is cut off, long after the others have elected another.
    if (majorityHeardAgoMs(info) > LEADER_TRUSTED_MS) {
      throw new Error(`the leader of the stream ${STREAM} is cut off from the other NATS servers`);
    }
    const logId = info.config.metadata?.[LOG_ID_KEY];
    if (!logId) throw new LogDamagedError(`the stream ${STREAM} has no log id: Matchyard did not make it`);
    const { first_seq: first, last_seq: position } = info.state;
    return { logId, first: Math.max(first, 1), position, nowMs: Date.parse(info.ts ?? "") };
  }

  async append(id: string, data: Uint8Array): Promise<number> {
    return (await this.#client.publish(SUBJECT, data, { msgID: id, expect: { streamName: STREAM } })).seq;
  }

  async *follow(from: number, signal: AbortSignal): AsyncIterable<StoredRecord> {
    yield* natsFeed({
      manager: this.#manager,
      stream: STREAM,
      from,
      // NATS withholds a message that exceeds what is left of a pull, so leave room for the largest twice over.
      pullBytes: this.maxRecordBytes * 3,
      clustered: this.connection.info?.cluster !== undefined,
      signal,
      broken: this.#feeds.signal,
    });
  }

  async trim(position: number): Promise<void> {
    // To NATS, a purge up to 1 is a purge of everything.
    if (position > 1) await this.#manager.streams.purge(STREAM, { seq: position });
  }

  breakFeeds(): void {
    this.#feeds.abort();
    this.#feeds = feedBreaker();
  }

  async #breakFeedsOnDisconnect(): Promise<void> {
    for await (const { type } of this.connection.status()) {
      if (type === Events.Disconnect) this.breakFeeds();
    }
  }
}

function feedBreaker(): AbortController {
  const breaker = new AbortController();
  // Each open feed listens.
  setMaxListeners(0, breaker.signal);
  return breaker;
}
