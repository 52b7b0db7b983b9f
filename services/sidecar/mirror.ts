import { fromJson } from "@bufbuild/protobuf";
import { type GameServer, GameServerSchema } from "../../shared/protos/generated/sdk_pb.ts";
import { Code, RpcError } from "../../shared/rpc/errors.ts";
import type { CachedServer } from "../../shared/sdk/protocol.ts";
import { type Clock, sleep } from "../../shared/support/clock.ts";
import { sameValue } from "../../shared/support/records.ts";

/** How long the first read waits for an address. The SDKs give up connecting after 30 s. */
export const FIRST_READ_MS = 10_000;
export const MAX_WATCHERS = 1_000;
/** A watcher that falls further behind skips its oldest updates. It is not cut off, as most SDKs never watch again. */
export const MAX_BACKLOG_BYTES = 4 * 1024 * 1024;

/** Resolves once the transport has taken the message, or has failed. */
export type Deliver = (gameServer: GameServer) => Promise<unknown>;

interface Update {
  message: GameServer;
  bytes: number;
}

function updateOf({ gameServer, position }: CachedServer): Update {
  const json = { ...gameServer, objectMeta: { ...gameServer.objectMeta, resourceVersion: String(position) } };
  const message = fromJson(GameServerSchema, json, { ignoreUnknownFields: true });
  return { message, bytes: JSON.stringify(json).length };
}

class Watcher {
  readonly #deliver: Deliver;
  readonly #backlog: Update[] = [];
  #bytes = 0;
  #busy = false;

  constructor(deliver: Deliver) {
    this.#deliver = deliver;
  }

  async push(update: Update): Promise<void> {
    this.#backlog.push(update);
    this.#bytes += update.bytes;
    while (this.#bytes > MAX_BACKLOG_BYTES && this.#backlog.length > 1) this.#take();
    if (this.#busy) return;
    this.#busy = true;
    for (let next = this.#take(); next; next = this.#take()) await this.#deliver(next.message);
    this.#busy = false;
  }

  #take(): Update | undefined {
    const update = this.#backlog.shift();
    this.#bytes -= update?.bytes ?? 0;
    return update;
  }
}

/** The sidecar's copy of its server, and those who read it. */
export class Mirror {
  copy: CachedServer | undefined;
  readonly #clock: Clock;
  /** Each with the last update that it was given. */
  readonly #watchers = new Map<Watcher, Update | undefined>();
  readonly #opened = new AbortController();
  #opening: Promise<void> | undefined;
  #latest: Update | undefined;
  #gone = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  accept(copy: CachedServer): void {
    if (!sameValue(copy.gameServer, this.copy?.gameServer)) this.#latest = updateOf(copy);
    this.copy = copy;
    if (copy.gameServer.status.address || !copy.live) this.#open();
    else this.#broadcast();
  }

  /** The last copy stays readable, as it does in Agones. */
  markGone(): void {
    this.#gone = true;
    this.#open();
  }

  async read(): Promise<GameServer> {
    await this.#hold();
    if (this.#latest) return this.#latest.message;
    if (this.#gone) throw new RpcError(Code.NotFound, "the GameServer does not exist");
    throw new RpcError(Code.Unavailable, "the sidecar has not reached the gateway yet");
  }

  /** Delivers the server, then each change. Returns the function that ends the watch. */
  watch(deliver: Deliver): () => void {
    if (this.#watchers.size >= MAX_WATCHERS) {
      throw new RpcError(Code.ResourceExhausted, `${MAX_WATCHERS} watches are open already`);
    }
    const watcher = new Watcher(deliver);
    this.#watchers.set(watcher, undefined);
    this.#hold();
    this.#broadcast();
    return () => this.#watchers.delete(watcher);
  }

  stop(): void {
    this.#opened.abort();
  }

  /** One wait for all early readers, timed from the first. */
  #hold(): Promise<void> {
    this.#opening ??= sleep(this.#clock, FIRST_READ_MS, this.#opened.signal).then(() => this.#open());
    return this.#opening;
  }

  #open(): void {
    this.#opened.abort();
    this.#broadcast();
  }

  #broadcast(): void {
    const latest = this.#latest;
    if (!latest || !this.#opened.signal.aborted) return;
    for (const [watcher, given] of this.#watchers) {
      if (given === latest) continue;
      this.#watchers.set(watcher, latest);
      watcher.push(latest);
    }
  }
}
