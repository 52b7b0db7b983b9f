import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import type { Logger } from "pino";
import { sleep, systemClock } from "../../../shared/support/clock.ts";
import { MAX_DOCUMENT_BYTES } from "../../../shared/support/documents.ts";
import { messageOf, UserError } from "../../../shared/support/errors.ts";
import type { LocalServer } from "./default-server.ts";
import { parseServer } from "./parse-server.ts";

const POLL_MS = 100;

/** The file of `--file`. It is polled by name, as change events miss renames, links and mounted folders. */
export class ServerFile {
  readonly #path: string;
  #loaded = "";

  constructor(path: string) {
    this.#path = path;
  }

  async load(): Promise<LocalServer> {
    this.#loaded = await this.#stamp();
    // One byte beyond the limit is enough for the parser to refuse it.
    const bytes = await buffer(createReadStream(this.#path, { end: MAX_DOCUMENT_BYTES })).catch((error: unknown) => {
      throw new UserError(`cannot read ${this.#path}: ${messageOf(error)}`);
    });
    return parseServer(bytes, this.#path);
  }

  /** Hands on each good save, until `signal` aborts. */
  async follow(accept: (server: LocalServer) => void, logger: Logger, signal: AbortSignal): Promise<void> {
    for (let previous = this.#loaded; !signal.aborted; await sleep(systemClock, POLL_MS, signal)) {
      const stamp = await this.#stamp();
      // A file that is still changing may be half written.
      const isSaved = stamp === previous && stamp !== this.#loaded;
      previous = stamp;
      if (!isSaved) continue;
      try {
        accept(await this.load());
        logger.info({ file: this.#path }, "file loaded again");
      } catch (error) {
        if (!(error instanceof UserError)) throw error;
        logger.warn({ cause: error.message }, "the file is unusable; keeping the GameServer as it was");
      }
    }
  }

  /** A pipe never seems to change, as it can be read only once. */
  async #stamp(): Promise<string> {
    const facts = await stat(this.#path).catch(() => undefined);
    if (!facts) return "absent";
    return facts.isFile() ? [facts.ino, facts.size, facts.mtimeMs, facts.ctimeMs].join() : "not a file";
  }
}
