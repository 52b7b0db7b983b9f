import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import {
  DiscardPolicy,
  Events,
  type JetStreamClient,
  type JetStreamManager,
  type NatsConnection,
  StorageType,
  type StreamConfig,
} from "nats";
import { LogDamagedError } from "./errors.ts";
import {
  apiErrorCode,
  findStream,
  LEADER_TRUSTED_MS,
  lacksLeader,
  majorityHeardAgoMs,
  managerOf,
  STREAM_NAME_IN_USE,
} from "./jetstream.ts";
import type { Head, Log, StoredRecord } from "./log.ts";
import { natsFeed } from "./nats-feed.ts";

export const STREAM = "MATCHYARD";
export const SUBJECT = "matchyard.log";
/** Keys of the stream's metadata. */
export const LOG_ID_KEY = "matchyard.logId";
export const REPLACES_KEY = "matchyard.replaces";

const REQUEST_TIMEOUT_MS = 2_000;
const DEFAULT_MAX_PAYLOAD_BYTES = 1024 * 1024;
/** NATS counts a message's headers towards its payload limit. */
const HEADER_ALLOWANCE_BYTES = 1024;

export interface LogStreamOptions {
  logId: string;
  replicas: number;
  /** For a log that a recovery begins: the ids of the logs that it replaces. */
  replaces?: string[];
}

/** The configuration of a log's stream, whether a service makes it or a recovery. */
export function logStreamConfig({ logId, replicas, replaces }: LogStreamOptions): Partial<StreamConfig> {
  const metadata: Record<string, string> = { [LOG_ID_KEY]: logId };
  if (replaces) metadata[REPLACES_KEY] = JSON.stringify(replaces);
  return {
    name: STREAM,
    subjects: [SUBJECT],
    storage: StorageType.File,
    num_replicas: replicas,
    // Old records must never be dropped to make room for new ones.
    discard: DiscardPolicy.New,
    // A lagging replica must never answer a read.
    allow_direct: false,
    metadata,
  };
}

/** The log on one JetStream stream with one subject. */
export class NatsLog implements Log {
  readonly connection: NatsConnection;
  readonly maxRecordBytes: number;
  readonly #client: JetStreamClient;
  readonly #manager: JetStreamManager;
  /** Aborting it breaks the feeds that are open. It is then replaced. */
  #feedBreaker = newFeedBreaker();

  private constructor(connection: NatsConnection, manager: JetStreamManager) {
    this.connection = connection;
    this.maxRecordBytes = (connection.info?.max_payload ?? DEFAULT_MAX_PAYLOAD_BYTES) - HEADER_ALLOWANCE_BYTES;
    this.#client = connection.jetstream({ timeout: REQUEST_TIMEOUT_MS });
    this.#manager = manager;
    void this.#breakFeedsOnDisconnect();
  }

  static async on(connection: NatsConnection): Promise<NatsLog> {
    return new NatsLog(connection, await managerOf(connection, REQUEST_TIMEOUT_MS));
  }

  /** Makes the stream unless it is there. Of several services that try at once, one wins and all use its log. */
  async create(replicas: number, logId: string = randomUUID()): Promise<void> {
    if (await findStream(this.#manager, STREAM)) return;
    try {
      await this.#manager.streams.add(logStreamConfig({ logId, replicas }));
    } catch (error) {
      if (apiErrorCode(error) !== STREAM_NAME_IN_USE) throw error;
    }
  }

  async head(): Promise<Head> {
    const info = await findStream(this.#manager, STREAM);
    if (!info) throw new LogDamagedError(`the stream ${STREAM} does not exist`);
    if (lacksLeader(info)) throw new Error(`the stream ${STREAM} has no leader`);
    // A leader that is cut off goes on answering, long after the others have elected another.
    if (majorityHeardAgoMs(info) > LEADER_TRUSTED_MS) {
      throw new Error(`the leader of the stream ${STREAM} is cut off from the other NATS servers`);
    }
    const logId = info.config.metadata?.[LOG_ID_KEY];
    if (!logId) throw new LogDamagedError(`the stream ${STREAM} has no log id: Matchyard did not make it`);
    const { first_seq: first, last_seq: position } = info.state;
    return { logId, first: Math.max(first, 1), position, nowMs: Date.parse(info.ts ?? "") };
  }

  async append(id: string, data: Uint8Array): Promise<number> {
    const ack = await this.#client.publish(SUBJECT, data, { msgID: id, expect: { streamName: STREAM } });
    return ack.seq;
  }

  async *follow(from: number, signal: AbortSignal, maxAhead?: number): AsyncIterable<StoredRecord> {
    yield* natsFeed({
      manager: this.#manager,
      stream: STREAM,
      from,
      // NATS withholds a message that exceeds what is left of a pull, so leave room for the largest twice over.
      pullBytes: this.maxRecordBytes * 3,
      pullRecords: maxAhead,
      clustered: this.connection.info?.cluster !== undefined,
      signal,
      broken: this.#feedBreaker.signal,
    });
  }

  async trim(position: number): Promise<void> {
    // To NATS, a purge up to 1 is a purge of everything.
    if (position > 1) await this.#manager.streams.purge(STREAM, { seq: position });
  }

  breakFeeds(): void {
    this.#feedBreaker.abort();
    this.#feedBreaker = newFeedBreaker();
  }

  async #breakFeedsOnDisconnect(): Promise<void> {
    for await (const { type } of this.connection.status()) {
      if (type === Events.Disconnect) this.breakFeeds();
    }
  }
}

function newFeedBreaker(): AbortController {
  const breaker = new AbortController();
  // Each open feed adds a listener, and any number of feeds may be open.
  setMaxListeners(0, breaker.signal);
  return breaker;
}
