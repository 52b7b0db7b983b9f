import { fromJson } from "@bufbuild/protobuf";
import { type GameServer, GameServerSchema } from "../../shared/protos/generated/sdk_pb.ts";
import { Code, RpcError } from "../../shared/rpc/errors.ts";
import type { CachedServer } from "../../shared/sdk/protocol.ts";
import { type Clock, sleep } from "../../shared/support/clock.ts";
import { sameValue } from "../../shared/support/records.ts";

/** How long the first read waits for an address. The SDKs give up connecting after 30 s. */
export const FIRST_READ_TIMEOUT_MS = 10_000;
export const MAX_WATCHERS = 1_000;
/** A watcher that falls further behind skips its oldest updates. It is not cut off, as most SDKs never watch again. */
export const MAX_BACKLOG_BYTES = 4 * 1024 * 1024;

/** Resolves once the transport has taken the message, or has failed. */
export type SendToWatcher = (gameServer: GameServer) => Promise<unknown>;

interface Update {
  message: GameServer;
  bytes: number;
}

function updateOf({ gameServer, position }: CachedServer): Update {
  const json = { ...gameServer, objectMeta: { ...gameServer.objectMeta, resourceVersion: String(position) } };
  const message = fromJson(GameServerSchema, json, { ignoreUnknownFields: true });
  return { message, bytes: JSON.stringify(json).length };
}

/** Sends updates to one watch, one at a time and in order. */
class Watcher {
  readonly #send: SendToWatcher;
  readonly #backlog: Update[] = [];
  #bytes = 0;
  #isSending = false;

  constructor(send: SendToWatcher) {
    this.#send = send;
  }

  async push(update: Update): Promise<void> {
    this.#backlog.push(update);
    this.#bytes += update.bytes;
    while (this.#bytes > MAX_BACKLOG_BYTES && this.#backlog.length > 1) this.#dequeue();
    if (this.#isSending) return;
    this.#isSending = true;
    for (let next = this.#dequeue(); next; next = this.#dequeue()) await this.#send(next.message);
    this.#isSending = false;
  }

  #dequeue(): Update | undefined {
    const update = this.#backlog.shift();
    this.#bytes -= update?.bytes ?? 0;
    return update;
  }
}

/** The latest GameServer that the sidecar has, for the game to read and watch. */
export class ServerCache {
  server: CachedServer | undefined;
  readonly #clock: Clock;
  /** Each with the last update that it was given. */
  readonly #watchers = new Map<Watcher, Update | undefined>();
  /** Aborts once readers need wait no longer: the server has an address or never will, or the time is up. */
  readonly #readable = new AbortController();
  #firstRead: Promise<void> | undefined;
  #latest: Update | undefined;
  #gone = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  accept(server: CachedServer): void {
    if (!sameValue(server.gameServer, this.server?.gameServer)) this.#latest = updateOf(server);
    this.server = server;
    if (server.gameServer.status.address || !server.live) this.#becomeReadable();
    else this.#broadcast();
  }

  /** The cached server stays readable, as it does in Agones. */
  markGone(): void {
    this.#gone = true;
    this.#becomeReadable();
  }

  async read(): Promise<GameServer> {
    await this.#untilReadable();
    if (this.#latest) return this.#latest.message;
    if (this.#gone) throw new RpcError(Code.NotFound, "the GameServer does not exist");
    throw new RpcError(Code.Unavailable, "the sidecar has not reached the gateway yet");
  }

  /** Sends the server, then each change. Returns the function that ends the watch. */
  watch(send: SendToWatcher): () => void {
    if (this.#watchers.size >= MAX_WATCHERS) {
      throw new RpcError(Code.ResourceExhausted, `${MAX_WATCHERS} watches are open already`);
    }
    const watcher = new Watcher(send);
    this.#watchers.set(watcher, undefined);
    this.#untilReadable();
    this.#broadcast();
    return () => this.#watchers.delete(watcher);
  }

  stop(): void {
    this.#readable.abort();
  }

  /** All early readers share one wait, which is timed from the first of them. */
  #untilReadable(): Promise<void> {
    this.#firstRead ??= sleep(this.#clock, FIRST_READ_TIMEOUT_MS, this.#readable.signal).then(() =>
      this.#becomeReadable(),
    );
    return this.#firstRead;
  }

  #becomeReadable(): void {
    this.#readable.abort();
    this.#broadcast();
  }

  #broadcast(): void {
    const latest = this.#latest;
    if (!latest || !this.#readable.signal.aborted) return;
    for (const [watcher, lastSent] of this.#watchers) {
      if (lastSent === latest) continue;
      this.#watchers.set(watcher, latest);
      watcher.push(latest);
    }
  }
}
