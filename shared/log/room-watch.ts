import { Events, NatsError } from "nats";
import type { Logger } from "pino";
import { messageOf } from "../support/errors.ts";
import { LogDamagedError } from "./errors.ts";
import type { Log } from "./log.ts";
import type { NatsLog } from "./nats-log.ts";

/** A server that switches JetStream off may forget the cluster's streams, and two that have can outvote the third. */
const RESTART = "restart a NATS server that has switched JetStream off, and no other until work resumes";
const REFUSALS = [
  {
    says: /no space left|disk quota|maximum (bytes|messages) exceeded/i,
    // A lone server goes on by itself. One of a cluster switches JetStream off for good.
    advice: `enlarge its disk or raise its limit, and delete none of its files; if that is not enough, ${RESTART}`,
  },
  {
    says: /insufficient (storage )?resources|resource limits exceeded/i,
    // Without that setting, NATS takes its limit from the room that it finds at its start.
    advice:
      "enlarge its disk, set a higher max_file_store and restart NATS, one server at a time; delete none of its files",
  },
];
/** All that a client learns of a cluster whose disks are full. */
const SILENT =
  "NATS is connected, but JetStream does not answer; unless it is electing a leader, look for a full disk: " +
  `make room, delete none of its files, and ${RESTART}`;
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
  obstacle: string | undefined;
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
      if (!this.#streak?.ofAppends) this.#clear();
      return head;
    } catch (error) {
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
      throw error;
    }
  }

  #failed(error: unknown, askedMs: number): Streak {
    this.#streak ??= {
      sinceMs: askedMs,
      ofAppends: false,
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
      this.obstacle = `the storage of NATS is full (${cause}); ${advice}`;
    } else if (this.#connected && !this.obstacle && performance.now() - streak.sinceMs >= SILENCE_MUST_LAST_MS) {
      this.#logger.warn({ cause }, SILENT);
      this.obstacle = SILENT;
    }
    return streak;
  }

  #clear(): void {
    if (this.obstacle) this.#logger.info("requests to the log no longer fail");
    clearTimeout(this.#streak?.lull);
    this.#streak = undefined;
    this.obstacle = undefined;
  }

  async #watchConnection(): Promise<void> {
    for await (const { type } of this.connection.status()) {
      if (type !== Events.Disconnect && type !== Events.Reconnect) continue;
      this.#connected = type === Events.Reconnect;
      if (this.#streak) this.#streak.sinceMs = performance.now();
      if (this.obstacle === SILENT) this.obstacle = undefined;
    }
  }
}
