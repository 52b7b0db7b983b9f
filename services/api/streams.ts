import { once } from "node:events";
import type { ServerResponse } from "node:http";
import type { FastifyReply } from "fastify";
import type { Logger } from "pino";
import { OverloadedError, UnavailableError } from "../../shared/log/errors.ts";
import type { Head } from "../../shared/log/log.ts";
import type { Clock } from "../../shared/support/clock.ts";
import { failureOf } from "./errors.ts";
import { type Framing, jsonLines } from "./framing.ts";

// Both are for each token. Each stream may hold a fold of its own.
export const MAX_FOLLOWERS = 32;
/** Streams that end by themselves: archives, and lists of past events. */
export const MAX_DOWNLOADS = 16;
const HEARTBEAT_MS = 5_000;
/** A client that has taken nothing for this long gives up its place to one that finds no other. */
export const YIELD_AFTER_MS = 10_000;
/** And after this long in any case. It is generous, because a person may be reading in a pager. */
export const CUT_AFTER_MS = 600_000;
/** Caches and proxies must pass each line on at once. */
const UNBUFFERED = { "cache-control": "no-store, no-transform", "x-accel-buffering": "no" };

type Lines = AsyncIterable<object | string>;

export interface Opened {
  /** Where the log ended when the stream began. */
  head: Head;
  lines: Lines;
  framing?: Framing;
}

/** The open streams of one kind and one token. */
export class Streams {
  readonly #open = new Set<AbortController>();
  /** The one that has been stalled longest comes first. */
  readonly #stalled = new Set<AbortController>();
  readonly #kind: string;
  readonly #places: number;
  readonly #logger: Logger;
  readonly #clock: Clock;
  #closed = false;

  constructor(kind: string, places: number, { logger, clock }: { logger: Logger; clock: Clock }) {
    this.#kind = kind;
    this.#places = places;
    this.#logger = logger;
    this.#clock = clock;
  }

  /**
   * Sends no faster than the client reads. If `open` rejects, nothing has been sent and so does this. A failure on
   * the way becomes the last item. `open` runs only once the stream has a place, which bounds its wait for the log.
   */
  async send(reply: FastifyReply, open: (signal: AbortSignal) => Promise<Opened>): Promise<void> {
    const { raw } = reply;
    // The client may have left already, and then no `close` is to come.
    if (raw.destroyed) return void reply.hijack();
    const stream = this.#admit();
    raw.once("close", () => stream.abort());
    try {
      const { head, lines, framing = jsonLines } = await open(stream.signal);
      reply.hijack();
      // It left while the api caught up, so nothing need be read for it.
      if (raw.destroyed) return;
      const headers = { "matchyard-log": head.logId, "matchyard-position": String(head.position) };
      raw.writeHead(200, { ...headers, ...UNBUFFERED, "content-type": framing.type }).flushHeaders();
      await this.#pour(lines, raw, stream, framing);
    } finally {
      this.#open.delete(stream);
    }
  }

  #admit(): AbortController {
    if (this.#closed) throw new UnavailableError("the api is stopping");
    if (this.#open.size >= this.#places) {
      const [stalled] = this.#stalled;
      if (!stalled) throw new OverloadedError(`the api serves at most ${this.#places} ${this.#kind} for each token`);
      this.#cut(stalled);
    }
    const stream = new AbortController();
    this.#open.add(stream);
    return stream;
  }

  #cut(stream: AbortController): void {
    this.#logger.warn("cut off a stream whose client had stopped reading");
    this.#open.delete(stream);
    this.#stalled.delete(stream);
    stream.abort();
  }

  async #pour(lines: Lines, raw: ServerResponse, stream: AbortController, framing: Framing): Promise<void> {
    const beat = () => {
      if (!raw.writableNeedDrain) raw.write(`${framing.heartbeat()}\n`);
      stopBeating = this.#clock.after(HEARTBEAT_MS, beat);
    };
    let stopBeating = this.#clock.after(HEARTBEAT_MS, beat);
    try {
      for await (const line of lines) {
        const text = typeof line === "string" ? line : JSON.stringify(line);
        if (!raw.write(`${text}\n`)) await this.#drain(raw, stream);
      }
      raw.end();
    } catch (error) {
      if (stream.signal.aborted) return void raw.destroy();
      const failure = failureOf(error);
      if (failure.reason === "Internal") this.#logger.error({ err: error }, "a stream failed");
      raw.end(`${framing.failure(failure)}\n`);
    } finally {
      stopBeating();
    }
  }

  async #drain(raw: ServerResponse, stream: AbortController): Promise<void> {
    const timers = [
      this.#clock.after(YIELD_AFTER_MS, () => this.#stalled.add(stream)),
      this.#clock.after(CUT_AFTER_MS, () => this.#cut(stream)),
    ];
    try {
      await once(raw, "drain", { signal: stream.signal });
    } finally {
      for (const cancel of timers) cancel();
      this.#stalled.delete(stream);
    }
  }

  close(): void {
    this.#closed = true;
    for (const stream of this.#open) stream.abort();
  }
}
