// Sends streamed responses, and bounds how many are open and how long a client may stall one.
import { once } from "node:events";
import type { ServerResponse } from "node:http";
import type { FastifyReply } from "fastify";
import type { Logger } from "pino";
import { OverloadedError, UnavailableError } from "../../shared/log/errors.ts";
import type { Head } from "../../shared/log/log.ts";
import type { Clock } from "../../shared/support/clock.ts";
import { failureOf } from "./errors.ts";
import { type Framing, jsonLines } from "./framing.ts";

// Both limits are per token. They are low because each stream may hold its own copy of the state.
export const MAX_FOLLOWERS = 32;
/** Downloads are the streams that end by themselves: archives, and lists of past events. */
export const MAX_DOWNLOADS = 16;

const HEARTBEAT_MS = 5_000;
/** A client that has read nothing for this long is evicted if a new client finds the pool full. */
export const EVICTABLE_AFTER_MS = 10_000;
/** After this long it is evicted in any case. That is generous, because a person may be reading in a pager. */
export const EVICT_AFTER_MS = 600_000;
/** Caches and proxies must pass each line on at once. */
const NO_BUFFERING = { "cache-control": "no-store, no-transform", "x-accel-buffering": "no" };

type Lines = AsyncIterable<object | string>;

interface StreamSource {
  /** Where the log ended when the stream began. */
  head: Head;
  lines: Lines;
  framing?: Framing;
}

/** The open streams of one kind and one token. Each is represented by the controller that aborts it. */
export class StreamPool {
  readonly #open = new Set<AbortController>();
  /** The stream that has been stalled longest comes first. */
  readonly #evictable = new Set<AbortController>();
  readonly #name: string;
  readonly #capacity: number;
  readonly #logger: Logger;
  readonly #clock: Clock;
  #closed = false;

  /** `name` is what the refusal of a full pool calls its streams. */
  constructor(name: string, capacity: number, { logger, clock }: { logger: Logger; clock: Clock }) {
    this.#name = name;
    this.#capacity = capacity;
    this.#logger = logger;
    this.#clock = clock;
  }

  /**
   * Sends the lines no faster than the client reads them. If `openSource` rejects, this rejects too, and nothing has
   * been sent. A later failure becomes the stream's last item. `openSource` runs only once the stream is admitted, so
   * the pool also bounds how many requests wait for the log.
   */
  async send(reply: FastifyReply, openSource: (signal: AbortSignal) => Promise<StreamSource>): Promise<void> {
    const response = reply.raw;
    // If the client has left already, no `close` event will come.
    if (response.destroyed) {
      reply.hijack();
      return;
    }
    const stream = this.#admit();
    response.once("close", () => stream.abort());
    try {
      const { head, lines, framing = jsonLines } = await openSource(stream.signal);
      reply.hijack();
      // The client left while the api caught up, so there is no need to read history for it.
      if (response.destroyed) return;
      response.writeHead(200, {
        "matchyard-log": head.logId,
        "matchyard-position": String(head.position),
        ...NO_BUFFERING,
        "content-type": framing.contentType,
      });
      response.flushHeaders();
      await this.#writeLines(lines, response, stream, framing);
    } finally {
      this.#open.delete(stream);
    }
  }

  close(): void {
    this.#closed = true;
    for (const stream of this.#open) stream.abort();
  }

  #admit(): AbortController {
    if (this.#closed) throw new UnavailableError("the api is stopping");
    if (this.#open.size >= this.#capacity) {
      const [stalled] = this.#evictable;
      if (!stalled) throw new OverloadedError(`the api serves at most ${this.#capacity} ${this.#name} for each token`);
      this.#evict(stalled);
    }
    const stream = new AbortController();
    this.#open.add(stream);
    return stream;
  }

  #evict(stream: AbortController): void {
    this.#logger.warn("cut off a stream whose client had stopped reading");
    this.#open.delete(stream);
    this.#evictable.delete(stream);
    stream.abort();
  }

  async #writeLines(lines: Lines, response: ServerResponse, stream: AbortController, framing: Framing): Promise<void> {
    const stopHeartbeats = this.#startHeartbeats(response, framing);
    try {
      for await (const line of lines) {
        const text = typeof line === "string" ? line : JSON.stringify(line);
        const hasRoom = response.write(`${text}\n`);
        if (!hasRoom) await this.#waitForDrain(response, stream);
      }
      response.end();
    } catch (error) {
      if (stream.signal.aborted) {
        response.destroy();
        return;
      }
      const failure = failureOf(error);
      if (failure.reason === "Internal") this.#logger.error({ err: error }, "a stream failed");
      response.end(`${framing.failure(failure)}\n`);
    } finally {
      stopHeartbeats();
    }
  }

  /** Returns the function that stops them. */
  #startHeartbeats(response: ServerResponse, framing: Framing): () => void {
    const sendHeartbeat = () => {
      if (!response.writableNeedDrain) response.write(`${framing.heartbeat()}\n`);
      cancelTimer = this.#clock.after(HEARTBEAT_MS, sendHeartbeat);
    };
    let cancelTimer = this.#clock.after(HEARTBEAT_MS, sendHeartbeat);
    return () => cancelTimer();
  }

  async #waitForDrain(response: ServerResponse, stream: AbortController): Promise<void> {
    const cancelMarking = this.#clock.after(EVICTABLE_AFTER_MS, () => this.#evictable.add(stream));
    const cancelEviction = this.#clock.after(EVICT_AFTER_MS, () => this.#evict(stream));
    try {
      await once(response, "drain", { signal: stream.signal });
    } finally {
      cancelMarking();
      cancelEviction();
      this.#evictable.delete(stream);
    }
  }
}
