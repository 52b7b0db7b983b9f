import { Events, NatsError } from "nats";
import type { Logger } from "pino";
import { LogDamagedError } from "../../../shared/log/errors.ts";
import type { Log } from "../../../shared/log/log.ts";
import type { NatsLog } from "../../../shared/log/nats-log.ts";
import { messageOf } from "../../../shared/support/errors.ts";

/** A server that has met a full disk stores nothing more until it is restarted, however much room is made. */
const RESTART = "restart each NATS server that ran out of room, one at a time";
const REFUSALS = [
  {
    says: /no space left|disk quota|maximum (bytes|messages) exceeded/i,
    advice: `enlarge its disk or raise its limit, and delete none of its files; if that is not enough, ${RESTART}`,
  },
  {
    says: /insufficient (storage )?resources|resource limits exceeded/i,
    // A cluster at its limit has no leader, so it cannot be trimmed, and elects none until a majority has room.
    advice:
      "set a higher max_file_store, on a larger disk if need be, and restart NATS, one server at a time; " +
      "a cluster resumes only once most of its servers have restarted. Delete none of its files",
  },
];
const SILENT =
  "NATS is connected, but JetStream does not answer; look for NATS servers that are down or cut off from the others. " +
  "If there are none, read their logs: one that has run out of room must be given more, and restarted";
/** All that a client learns of a lone server whose disk is full. */
const STORES_NOTHING =
  "NATS answers, but stores nothing; its disk may be full. Make room, delete none of its files, and restart it, " +
  "which `matchyard up` does by itself";
/** Less than a call waits, so that the call's error carries the advice. */
const SILENCE_MUST_LAST_MS = 5_000;
/** Whatever fails is tried again sooner than this, so a lull means that it got through after all. */
const LULL_MS = 4_000;

/** Failures with no lull between them. */
interface Streak {
  /** When the first one began, or the connection last came back. */
  sinceMs: number;
  /** A log that takes no record may still tell its head. */
  ofAppends: boolean;
  /** It is a lone server, and told its head when last asked. */
  answersReads: boolean;
  isFull: boolean;
  lull: NodeJS.Timeout;
}

/** Passes everything on to a log, and notices when that has no room for a record. */
export class RoomWatch implements Log {
  readonly connection: NatsLog["connection"];
  readonly maxRecordBytes: number;
  readonly follow: Log["follow"];
  readonly trim: Log["trim"];
  /** For as long as the failures go on. */
  notReadyReason: string | undefined;
  readonly #log: Log;
  readonly #logger: Logger;
  #connected = true;
  #streak: Streak | undefined;

  constructor(log: NatsLog, logger: Logger) {
    this.#log = log;
    this.#logger = logger;
    this.connection = log.connection;
    this.maxRecordBytes = log.maxRecordBytes;
    this.follow = log.follow.bind(log);
    this.trim = log.trim.bind(log);
    void this.#watchConnection();
  }

  async head(): ReturnType<Log["head"]> {
    const askedMs = performance.now();
    try {
      const head = await this.#log.head();
      if (this.#streak?.ofAppends) this.#streak.answersReads = !this.connection.info?.cluster;
      else this.#clear();
      return head;
    } catch (error) {
      if (this.#streak) this.#streak.answersReads = false;
      if (!(error instanceof LogDamagedError)) this.#failed(error, askedMs);
      throw error;
    }
  }

  async append(id: string, data: Uint8Array): Promise<number> {
    const askedMs = performance.now();
    try {
      const position = await this.#log.append(id, data);
      // A cluster acknowledges a resend as a duplicate even if it had no room for the first, so only a lull tells.
      if (!(this.#streak?.isFull && this.connection.info?.cluster)) this.#clear();
      return position;
    } catch (error) {
      this.#failed(error, askedMs).ofAppends = true;
      // Its answer tells a lone server that stores nothing from one that is out of reach.
      if (!this.connection.info?.cluster) this.head().catch(() => {});
      throw error;
    }
  }

  #failed(error: unknown, askedMs: number): Streak {
    this.#streak ??= {
      sinceMs: askedMs,
      ofAppends: false,
      answersReads: false,
      isFull: false,
      lull: setTimeout(() => this.#clear(), LULL_MS).unref(),
    };
    const streak = this.#streak;
    streak.lull.refresh();
    const cause = (error instanceof NatsError && error.api_error?.description) || messageOf(error);
    const advice = REFUSALS.find(({ says }) => says.test(cause))?.advice;
    if (advice) {
      if (!streak.isFull) this.#logger.error({ cause }, `the storage of NATS is full; ${advice}`);
      streak.isFull = true;
      this.notReadyReason = `the storage of NATS is full (${cause}); ${advice}`;
    } else if (this.#connected && !streak.isFull && performance.now() - streak.sinceMs >= SILENCE_MUST_LAST_MS) {
      const notReadyReason = streak.answersReads ? STORES_NOTHING : SILENT;
      if (notReadyReason !== this.notReadyReason) this.#logger.warn({ cause }, notReadyReason);
      this.notReadyReason = notReadyReason;
    }
    return streak;
  }

  #clear(): void {
    if (this.notReadyReason) this.#logger.info("requests to the log no longer fail");
    clearTimeout(this.#streak?.lull);
    this.#streak = undefined;
    this.notReadyReason = undefined;
  }

  async #watchConnection(): Promise<void> {
    for await (const { type } of this.connection.status()) {
      if (type !== Events.Disconnect && type !== Events.Reconnect) continue;
      this.#connected = type === Events.Reconnect;
      if (this.#streak) this.#streak.sinceMs = performance.now();
      if (!this.#streak?.isFull) this.notReadyReason = undefined;
    }
  }
}
