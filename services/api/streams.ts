import { once } from "node:events";
import type { FastifyReply } from "fastify";
import type { Logger } from "pino";
import { OverloadedError, UnavailableError } from "../../shared/log/errors.ts";
import { failureOf } from "./errors.ts";

/** Each may hold a fold of its own. */
export const MAX_STREAMS = 32;
/** An empty line, by which a client tells a quiet log from a dead connection. */
const HEARTBEAT_MS = 5_000;

/** The answers in JSON Lines that are open. */
export class Streams {
  readonly #open = new Set<AbortController>();
  readonly #logger: Logger;
  #closed = false;

  constructor(logger: Logger) {
    this.#logger = logger;
  }

  /** Sends no faster than the client reads. A failure on the way becomes a last line, `{error}`. */
  async send(
    reply: FastifyReply,
    headers: Record<string, string>,
    lines: (signal: AbortSignal) => AsyncIterable<object | string>,
  ): Promise<void> {
    if (this.#closed) throw new UnavailableError("the api is stopping");
    if (this.#open.size >= MAX_STREAMS) throw new OverloadedError(`the api serves ${MAX_STREAMS} streams at most`);
    const { raw } = reply.hijack();
    // The client may have left while the api caught up, and then no `close` is to come.
    if (raw.destroyed) return;
    const stream = new AbortController();
    const { signal } = stream;
    this.#open.add(stream);
    raw.once("close", () => stream.abort());
    raw.writeHead(200, { ...headers, "content-type": "application/x-ndjson" }).flushHeaders();
    const heartbeat = setInterval(() => raw.writableNeedDrain || raw.write("\n"), HEARTBEAT_MS);
    try {
      for await (const line of lines(signal)) {
        const json = typeof line === "string" ? line : JSON.stringify(line);
        if (!raw.write(`${json}\n`)) await once(raw, "drain", { signal });
      }
      raw.end();
    } catch (error) {
      if (signal.aborted) return void raw.destroy();
      const failure = failureOf(error);
      if (failure.reason === "Internal") this.#logger.error({ err: error }, "a stream failed");
      raw.end(`${JSON.stringify({ error: failure })}\n`);
    } finally {
      clearInterval(heartbeat);
      this.#open.delete(stream);
    }
  }

  close(): void {
    this.#closed = true;
    for (const stream of this.#open) stream.abort();
  }
}
