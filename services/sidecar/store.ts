import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Logger } from "pino";
import type { EntityKey } from "../../shared/domain/keys.ts";
import type { SdkCall } from "../../shared/domain/sdk-call.ts";
import type { CachedServer } from "../../shared/sdk/protocol.ts";
import { messageOf, UserError } from "../../shared/support/errors.ts";

/** Its presence tells a sidecar that it was restarted. */
interface SessionFile {
  server: EntityKey;
  session: string;
  restarts: number;
}

/** Each run numbers its calls from a block of its own, so none is reused although most never touch the disk. */
const NUMBERS_PER_RUN = 1e9;

const SESSION_FILE = "session.json";
const SERVER_FILE = "copy.json";
const ENDPOINTS_FILE = "endpoints.json";
const CALL_FILE = /^call-\d+\.json$/;
const callFile = (call: SdkCall): string => `call-${call.number}.json`;

/**
 * The sidecar's directory, which holds what must outlive its process.
 * Files are replaced whole, and not fsynced: whatever empties the page cache ends the game too.
 */
export class Store {
  readonly restarted: boolean;
  readonly session: string;
  /** This run's calls are numbered from here on. */
  readonly firstNumber: number;
  /** What earlier runs left unanswered, in order. */
  readonly queued: SdkCall[];
  readonly #directory: string;
  readonly #logger: Logger;
  #failing = false;

  constructor(directory: string, server: EntityKey, logger: Logger) {
    this.#directory = directory;
    this.#logger = logger;
    try {
      mkdirSync(directory, { recursive: true, mode: 0o700 });
      this.restarted = existsSync(join(directory, SESSION_FILE));
      const earlier = this.#read<SessionFile>(SESSION_FILE);
      if (earlier && earlier.server !== server) throw new Error(`it belongs to ${earlier.server}`);
      this.queued = readdirSync(directory)
        .filter((name) => CALL_FILE.test(name))
        .flatMap((name) => this.#read<SdkCall>(name) || [])
        .sort((a, b) => a.number - b.number);
      // If the session's file is unreadable, the numbers of the queued calls still tell which run came last.
      const lastRun = earlier?.restarts ?? Math.floor((this.queued.at(-1)?.number ?? -1) / NUMBERS_PER_RUN);
      const current = {
        server,
        session: earlier?.session ?? randomBytes(9).toString("base64url"),
        restarts: lastRun + 1,
      };
      this.#write(SESSION_FILE, current);
      rmSync(join(directory, ENDPOINTS_FILE), { force: true });
      this.session = current.session;
      this.firstNumber = current.restarts * NUMBERS_PER_RUN + 1;
    } catch (error) {
      throw new UserError(`cannot use ${directory} as the sidecar's directory: ${messageOf(error)}`);
    }
  }

  loadServer(): CachedServer | undefined {
    return this.#read(SERVER_FILE);
  }

  saveServer(server: CachedServer): void {
    this.#tryWriting(() => this.#write(SERVER_FILE, server));
  }

  /** False if the disk would not take it. */
  saveCall(call: SdkCall): boolean {
    return this.#tryWriting(() => this.#write(callFile(call), call));
  }

  removeCall(call: SdkCall): void {
    this.#tryWriting(() => rmSync(join(this.#directory, callFile(call)), { force: true }));
  }

  saveEndpoints(endpoints: Record<string, string>): void {
    this.#write(ENDPOINTS_FILE, endpoints);
  }

  #write(name: string, value: unknown): void {
    const draft = join(this.#directory, "draft.tmp");
    writeFileSync(draft, JSON.stringify(value), { mode: 0o600 });
    renameSync(draft, join(this.#directory, name));
  }

  #read<Value>(name: string): Value | undefined {
    const file = join(this.#directory, name);
    if (!existsSync(file)) return undefined;
    try {
      return JSON.parse(readFileSync(file, "utf8"));
    } catch (error) {
      this.#logger.error({ file, cause: messageOf(error) }, "skipping a file that cannot be read");
      return undefined;
    }
  }

  /** A full disk must not take the SDK away from a running match. */
  #tryWriting(work: () => void): boolean {
    try {
      work();
      this.#failing = false;
    } catch (error) {
      if (!this.#failing) this.#logger.error({ cause: messageOf(error) }, "cannot write to the sidecar's directory");
      this.#failing = true;
    }
    return !this.#failing;
  }
}
