// Works out from failing requests what is wrong with the storage of NATS, and what an operator should do about it.
import { Events, NatsError } from "nats";
import type { Logger } from "pino";
import { LogDamagedError } from "../../../shared/log/errors.ts";
import type { Log } from "../../../shared/log/log.ts";
import type { NatsLog } from "../../../shared/log/nats-log.ts";
import { messageOf } from "../../../shared/support/errors.ts";

/** A server that has met a full disk stores nothing more until it is restarted, however much room is made. */
const RESTART_ADVICE = "restart each NATS server that ran out of room, one at a time";
const FULL_STORAGE_ERRORS = [
  {
    pattern: /no space left|disk quota|maximum (bytes|messages) exceeded/i,
    advice: `enlarge its disk or raise its limit, and delete none of its files; if that is not enough, ${RESTART_ADVICE}`,
  },
  {
    pattern: /insufficient (storage )?resources|resource limits exceeded/i,
    // A cluster at its limit has no leader, so it cannot be trimmed, and elects none until a majority has room.
    advice:
      "set a higher max_file_store, on a larger disk if need be, and restart NATS, one server at a time; " +
      "a cluster resumes only once most of its servers have restarted. Delete none of its files",
  },
];
const JETSTREAM_SILENT =
  "NATS is connected, but JetStream does not answer; look for NATS servers that are down or cut off from the others. " +
  "If there are none, read their logs: one that has run out of room must be given more, and restarted";
/** This is all that a client learns of a lone server whose disk is full. */
const STORES_NOTHING =
  "NATS answers, but stores nothing; its disk may be full. Make room, delete none of its files, and restart it, " +
  "which `matchyard up` does by itself";
/** This is less than a call waits, so that the call's error carries the advice. */
const REPORT_SILENCE_AFTER_MS = 5_000;
/** Whatever fails is tried again sooner than this, so a pause this long means that it got through after all. */
const STREAK_TIMEOUT_MS = 4_000;

/** A run of failures with no long pause between them. */
interface FailureStreak {
  /** When the first one began, or the connection last came back. */
  sinceMs: number;
  /** Whether an append has failed. If so, a read that works does not end the streak. */
  includesAppend: boolean;
  /** Whether NATS is a lone server that answered the last read. */
  loneServerAnswersReads: boolean;
  /** Whether NATS has said that it has no room. */
  isFull: boolean;
  /** Ends the streak, unless another failure comes first. */
  timeout: NodeJS.Timeout;
}

/** Passes every request on to a log, and notices when that log is full or does not answer. */
export class StorageMonitor implements Log {
  readonly connection: NatsLog["connection"];
  readonly maxRecordBytes: number;
  readonly follow: Log["follow"];
  readonly trim: Log["trim"];
  /** Set for as long as the failures go on. */
  notReadyReason: string | undefined;
  readonly #log: Log;
  readonly #logger: Logger;
  #isConnected = true;
  #streak: FailureStreak | undefined;

  constructor(log: NatsLog, logger: Logger) {
    this.#log = log;
    this.#logger = logger;
    this.connection = log.connection;
    this.maxRecordBytes = log.maxRecordBytes;
    this.follow = log.follow.bind(log);
    this.trim = log.trim.bind(log);
    void this.#watchConnection();
  }

  get #isCluster(): boolean {
    return Boolean(this.connection.info?.cluster);
  }

  async head(): ReturnType<Log["head"]> {
    const askedMs = performance.now();
    try {
      const head = await this.#log.head();
      if (this.#streak?.includesAppend) this.#streak.loneServerAnswersReads = !this.#isCluster;
      else this.#endStreak();
      return head;
    } catch (error) {
      if (this.#streak) this.#streak.loneServerAnswersReads = false;
      if (!(error instanceof LogDamagedError)) this.#recordFailure(error, askedMs);
      throw error;
    }
  }

  async append(id: string, data: Uint8Array): Promise<number> {
    const askedMs = performance.now();
    try {
      const position = await this.#log.append(id, data);
      // A cluster acknowledges a resend as a duplicate even if it had no room for the first, so there a success
      // proves nothing, and only the time-out ends the streak.
      const mayBeDuplicate = this.#streak?.isFull && this.#isCluster;
      if (!mayBeDuplicate) this.#endStreak();
      return position;
    } catch (error) {
      const streak = this.#recordFailure(error, askedMs);
      streak.includesAppend = true;
      // The answer to a read tells a lone server that stores nothing from one that is out of reach.
      if (!this.#isCluster) this.head().catch(() => {});
      throw error;
    }
  }

  #recordFailure(error: unknown, askedMs: number): FailureStreak {
    this.#streak ??= {
      sinceMs: askedMs,
      includesAppend: false,
      loneServerAnswersReads: false,
      isFull: false,
      timeout: setTimeout(() => this.#endStreak(), STREAK_TIMEOUT_MS).unref(),
    };
    const streak = this.#streak;
    streak.timeout.refresh();
    const cause = (error instanceof NatsError && error.api_error?.description) || messageOf(error);
    const advice = FULL_STORAGE_ERRORS.find(({ pattern }) => pattern.test(cause))?.advice;
    if (advice) {
      if (!streak.isFull) this.#logger.error({ cause }, `the storage of NATS is full; ${advice}`);
      streak.isFull = true;
      this.notReadyReason = `the storage of NATS is full (${cause}); ${advice}`;
      return streak;
    }
    const hasLasted = performance.now() - streak.sinceMs >= REPORT_SILENCE_AFTER_MS;
    if (hasLasted && this.#isConnected && !streak.isFull) {
      const notReadyReason = streak.loneServerAnswersReads ? STORES_NOTHING : JETSTREAM_SILENT;
      if (notReadyReason !== this.notReadyReason) this.#logger.warn({ cause }, notReadyReason);
      this.notReadyReason = notReadyReason;
    }
    return streak;
  }

  #endStreak(): void {
    if (this.notReadyReason) this.#logger.info("requests to the log no longer fail");
    clearTimeout(this.#streak?.timeout);
    this.#streak = undefined;
    this.notReadyReason = undefined;
  }

  async #watchConnection(): Promise<void> {
    for await (const { type } of this.connection.status()) {
      if (type !== Events.Disconnect && type !== Events.Reconnect) continue;
      this.#isConnected = type === Events.Reconnect;
      if (this.#streak) this.#streak.sinceMs = performance.now();
      if (!this.#streak?.isFull) this.notReadyReason = undefined;
    }
  }
}
