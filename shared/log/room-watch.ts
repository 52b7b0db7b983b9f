import { NatsError } from "nats";
import type { Logger } from "pino";
import type { Log } from "./log.ts";
import type { NatsLog } from "./nats-log.ts";

const FULL =
  /no space left|disk quota|maximum (bytes|messages) exceeded|insufficient (storage )?resources|resource limits exceeded/i;
const ADVICE = "enlarge its disk or raise its limit, and delete none of its files; work resumes by itself";
/** What NATS answers once it has switched JetStream off, which it does when a write finds the disk full. */
const NO_RESPONDERS = "503";

/** Passes everything on to a log, and notices when that has no room for a record. */
export class RoomWatch implements Log {
  readonly connection: NatsLog["connection"];
  readonly maxRecordBytes: number;
  readonly follow: Log["follow"];
  readonly trim: Log["trim"];
  /** From a refusal until the next record is taken. */
  obstacle: string | undefined;
  readonly #log: Log;
  readonly #logger: Logger;
  #silent = false;

  constructor(log: NatsLog, logger: Logger) {
    this.#log = log;
    this.#logger = logger;
    this.connection = log.connection;
    this.maxRecordBytes = log.maxRecordBytes;
    this.follow = log.follow.bind(log);
    this.trim = log.trim.bind(log);
  }

  async head(): ReturnType<Log["head"]> {
    try {
      const head = await this.#log.head();
      this.#silent = false;
      return head;
    } catch (error) {
      if (error instanceof NatsError && error.code === NO_RESPONDERS && !this.#silent) {
        this.#silent = true;
        this.#logger.warn("JetStream is off; if the disk of NATS is full, enlarge it and restart NATS");
      }
      throw error;
    }
  }

  async append(id: string, data: Uint8Array): Promise<number> {
    try {
      const position = await this.#log.append(id, data);
      if (this.obstacle) this.#logger.info("the log has room again");
      this.obstacle = undefined;
      return position;
    } catch (error) {
      const cause = error instanceof NatsError ? (error.api_error?.description ?? error.message) : "";
      if (FULL.test(cause)) {
        if (!this.obstacle) this.#logger.error({ cause }, `the storage of NATS is full; ${ADVICE}`);
        this.obstacle = `the storage of NATS is full (${cause}); ${ADVICE}`;
      }
      throw error;
    }
  }
}
