import { createInterface } from "node:readline";
import type { Logger } from "pino";
import { isNewer, type KubeObject, pathOf, type ResourceType } from "../agones/kube-objects.ts";
import { deferred, Listeners } from "../support/async.ts";
import { type Clock, sleep } from "../support/clock.ts";
import { messageOf } from "../support/errors.ts";
import { informerCounters } from "../support/process-counters.ts";
import { hasStatus, type KubeClient, KubeError, parseObject } from "./client.ts";

export interface InformerOptions<Item> {
  client: KubeClient;
  clock: Clock;
  logger: Logger;
  type: ResourceType;
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  /** Drops what the caller has no use for, to save memory. */
  slim?(item: Item): Item;
  pageSize?: number;
  /** A watch lasts between this and twice this. That also bounds how long a dead connection goes unnoticed. */
  watchSeconds?: number;
}

/** An object with another UID under the same name comes as a deletion and then an addition. */
export interface InformerChange<Item> {
  item: Item;
  /** The watch reported its deletion, or a fresh list lacks it. `item` is then its last known version. */
  deleted: boolean;
}

interface ListPage<Item> {
  metadata: { resourceVersion: string; continue?: string };
  items: Item[];
}

type WatchEvent<Item> =
  | { type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK"; object: Item }
  | { type: "ERROR"; object: { code: number; message: string } };

const FIRST_RETRY_MS = 200;
const LONGEST_RETRY_MS = 5_000;
/** Our own deadline for a watch, as a multiple of the time after which the API server should have ended it. */
const WATCH_DEADLINE_FACTOR = 1.2;
/** A resumed watch first delivers the changes that it missed, so for this long they may be old. */
const CATCH_UP_MS = 1_000;
/** A watch that ends sooner than this, without any event, is counted as short in the metrics. */
const SHORT_WATCH_MS = 1_000;
const LIST_TIMEOUT_MS = 60_000;

const cacheKey = (namespace: string | undefined, name: string): string => `${namespace ?? ""}/${name}`;

/** The API server has forgotten our version (410), or has not reached it, as happens after a restore of etcd. */
const needsNewList = (error: unknown): boolean =>
  hasStatus(error, 410) || /too large resource version/i.test(messageOf(error));

/** Exponential back-off with jitter, unless the API server has asked for a longer wait. */
function retryDelayMs(earlierFailures: number, error: unknown): number {
  const ceilingMs = Math.min(FIRST_RETRY_MS * 2 ** earlierFailures, LONGEST_RETRY_MS);
  const backOffMs = ceilingMs * (0.5 + Math.random() / 2);
  return Math.max(backOffMs, error instanceof KubeError ? error.retryAfterMs : 0);
}

/**
 * A cache of one type's objects, kept by listing and then watching, through any error. It may always be behind, so an
 * object's absence from it proves nothing: read live before concluding that something is gone.
 */
export class Informer<Item extends KubeObject<unknown, unknown>> {
  /** Listeners should only enqueue. */
  readonly onChange = new Listeners<InformerChange<Item>>();
  readonly #options: InformerOptions<Item>;
  readonly #counters: ReturnType<typeof informerCounters.of>;
  readonly #cache = new Map<string, Item>();
  readonly #stopping = new AbortController();
  readonly #listed = deferred();
  /** Everything up to this version has been seen. */
  #version: string | undefined;
  #lastError: string | undefined = "not listed yet";
  #behindUntilMs = 0;
  /** A bookmark counts as an event. */
  #lastWatchHadEvents = false;
  #running: Promise<void> | undefined;

  constructor(options: InformerOptions<Item>) {
    this.#options = options;
    this.#counters = informerCounters.of(options.type.plural);
  }

  /** Why the cache is stale, if it is known to be. */
  get notReadyReason(): string | undefined {
    return this.#lastError && `cannot watch ${this.#options.type.plural}: ${this.#lastError}`;
  }

  /** Whether a change that arrives now may have been made long ago. */
  get isBehind(): boolean {
    return this.#lastError !== undefined || this.#options.clock.monotonic() < this.#behindUntilMs;
  }

  get(namespace: string | undefined, name: string): Item | undefined {
    return this.#cache.get(cacheKey(namespace, name));
  }

  values(): IterableIterator<Item> {
    return this.#cache.values();
  }

  /** Resolves after the first whole list, however long the API server is away, or when stopped. */
  start(): Promise<void> {
    this.#running = this.#run().finally(() => this.#listed.resolve());
    return this.#listed.promise;
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#running;
  }

  /** Caches the response to the caller's own write or live read, so that `get` returns nothing older. */
  cacheResponse(item: Item): void {
    // If the watch has passed this version, it has delivered it already, and perhaps the object's deletion too.
    if (this.#isAheadOfWatch(item)) this.#put(item);
  }

  async #run(): Promise<void> {
    const { clock, logger, type } = this.#options;
    const { signal } = this.#stopping;
    let failures = 0;
    while (!signal.aborted) {
      const startedMs = clock.monotonic();
      let pauseMs = 0;
      try {
        if (this.#version === undefined || (await this.#wasEtcdRestored(this.#version))) await this.#list();
        await this.#watch();
        failures = 0;
      } catch (error) {
        if (signal.aborted) return;
        if (needsNewList(error)) this.#version = undefined;
        if (clock.monotonic() - startedMs > LONGEST_RETRY_MS) failures = 0;
        if (failures === 0) logger.warn({ resource: type.plural, cause: messageOf(error) }, "watch broke; retrying");
        this.#lastError = messageOf(error);
        pauseMs = retryDelayMs(failures, error);
        failures += 1;
      }
      // A server that ends each watch at once must not make this spin.
      await sleep(clock, Math.max(pauseMs, startedMs + FIRST_RETRY_MS - clock.monotonic()), signal);
    }
  }

  /** A watch would not tell: one from a version that etcd has yet to reach is accepted, and then stays silent. */
  async #wasEtcdRestored(version: string): Promise<boolean> {
    if (this.#lastWatchHadEvents && this.#lastError === undefined) return false;
    const { client, type, namespace } = this.#options;
    const request = { query: { limit: "1" }, signal: this.#stopping.signal };
    const { metadata } = await client.request<ListPage<Item>>(pathOf(type, namespace), request);
    return isNewer(version, metadata.resourceVersion);
  }

  async #list(): Promise<void> {
    const { client, type, namespace, labelSelector, fieldSelector, pageSize = 500 } = this.#options;
    this.#version = undefined;
    const startedMs = this.#options.clock.monotonic();
    const unseen = new Map(this.#cache);
    let page: ListPage<Item> | undefined;
    do {
      const query = { labelSelector, fieldSelector, limit: String(pageSize), continue: page?.metadata.continue };
      page = await client.request<ListPage<Item>>(pathOf(type, namespace), {
        query,
        signal: this.#stopping.signal,
        timeoutMs: LIST_TIMEOUT_MS,
      });
      for (const item of page.items) {
        unseen.delete(cacheKey(item.metadata.namespace, item.metadata.name));
        this.#put(item);
      }
    } while (page.metadata.continue);
    for (const item of unseen.values()) this.#remove(item);
    this.#version = page.metadata.resourceVersion;
    this.#counters.lists += 1;
    this.#counters.listed += this.#cache.size;
    this.#counters.listMs += this.#options.clock.monotonic() - startedMs;
    this.#counters.version = Number(this.#version);
    this.#lastError = undefined;
    this.#listed.resolve();
  }

  async #watch(): Promise<void> {
    const { client, type, namespace, labelSelector, fieldSelector, watchSeconds = 30 } = this.#options;
    const seconds = Math.ceil(watchSeconds * (1 + Math.random()));
    const query = {
      labelSelector,
      fieldSelector,
      watch: "true",
      allowWatchBookmarks: "true",
      resourceVersion: this.#version,
      timeoutSeconds: String(seconds),
    };
    const timeoutMs = seconds * 1000 * WATCH_DEADLINE_FACTOR;
    const response = await client.open(pathOf(type, namespace), { query, signal: this.#stopping.signal, timeoutMs });
    if (this.#lastError) this.#behindUntilMs = this.#options.clock.monotonic() + CATCH_UP_MS;
    this.#lastError = undefined;
    this.#lastWatchHadEvents = false;
    const startedMs = this.#options.clock.monotonic();
    try {
      for await (const line of createInterface({ input: response })) {
        const event = parseObject(line) as WatchEvent<Item>;
        if (event.type === "ERROR") throw new KubeError(event.object.code, event.object.message);
        if (event.type === "DELETED") this.#remove(event.object);
        else if (event.type !== "BOOKMARK") this.#put(event.object);
        this.#version = event.object.metadata.resourceVersion;
        this.#lastWatchHadEvents = true;
        this.#counters.events += 1;
        this.#counters.version = Number(this.#version);
      }
    } finally {
      const tookMs = this.#options.clock.monotonic() - startedMs;
      this.#counters.watches += 1;
      this.#counters.watchMs += tookMs;
      if (tookMs < SHORT_WATCH_MS && !this.#lastWatchHadEvents) this.#counters.short += 1;
      response.destroy();
    }
  }

  /** Whether the watch has yet to reach this version. It is false while a list is being read. */
  #isAheadOfWatch({ metadata }: Item): boolean {
    return this.#version !== undefined && isNewer(metadata.resourceVersion, this.#version);
  }

  /** Even a lower version replaces the cached one, unless `cacheResponse` has put that there ahead of the watch. */
  #put(whole: Item): void {
    const { namespace, name, uid, resourceVersion } = whole.metadata;
    const cached = this.get(namespace, name);
    if (cached?.metadata.uid === uid && cached.metadata.resourceVersion === resourceVersion) return;
    if (cached && this.#isAheadOfWatch(cached) && isNewer(cached.metadata.resourceVersion, resourceVersion)) return;
    if (cached && cached.metadata.uid !== uid) this.#remove(cached);
    // This field is large, and the API server keeps it when an update leaves it out.
    delete whole.metadata.managedFields;
    const item = this.#options.slim?.(whole) ?? whole;
    this.#cache.set(cacheKey(namespace, name), item);
    this.onChange.emit({ item, deleted: false });
  }

  #remove(item: Item): void {
    const { namespace, name, uid } = item.metadata;
    if (this.get(namespace, name)?.metadata.uid === uid) this.#cache.delete(cacheKey(namespace, name));
    this.onChange.emit({ item, deleted: true });
  }
}
