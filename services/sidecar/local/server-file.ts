import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import type { Logger } from "pino";
import { sleep, systemClock } from "../../../shared/support/clock.ts";
import { MAX_DOCUMENT_BYTES } from "../../../shared/support/documents.ts";
import { messageOf, UserError } from "../../../shared/support/errors.ts";
import type { LocalServer } from "./local-sdk.ts";
import { parseServer } from "./parse-server.ts";

const POLL_MS = 100;

/** The file of `--file`. It is polled by name, as change events miss renames, links and mounted folders. */
export class ServerFile {
  readonly #path: string;
  #loadedFingerprint = "";

  constructor(path: string) {
    this.#path = path;
  }

  async load(): Promise<LocalServer> {
    this.#loadedFingerprint = await this.#fingerprint();
    // One byte beyond the limit is enough for the parser to refuse it.
    const bytes = await buffer(createReadStream(this.#path, { end: MAX_DOCUMENT_BYTES })).catch((error: unknown) => {
      throw new UserError(`cannot read ${this.#path}: ${messageOf(error)}`);
    });
    return parseServer(bytes, this.#path);
  }

  /** Passes each valid save to `accept`, until `signal` aborts. */
  async follow(accept: (server: LocalServer) => void, logger: Logger, signal: AbortSignal): Promise<void> {
    for (let previous = this.#loadedFingerprint; !signal.aborted; await sleep(systemClock, POLL_MS, signal)) {
      const fingerprint = await this.#fingerprint();
      // A file that is still changing may be half written.
      const isSaved = fingerprint === previous && fingerprint !== this.#loadedFingerprint;
      previous = fingerprint;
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
  async #fingerprint(): Promise<string> {
    const stats = await stat(this.#path).catch(() => undefined);
    if (!stats) return "absent";
    return stats.isFile() ? [stats.ino, stats.size, stats.mtimeMs, stats.ctimeMs].join() : "not a file";
  }
}
