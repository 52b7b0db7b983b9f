import { createInterface } from "node:readline";
import type { Logger } from "pino";
import { isNewer, type KubeObject, pathOf, type ResourceType } from "../agones/kube-objects.ts";
import { type Clock, sleep } from "../support/clock.ts";
import { deferred } from "../support/deferred.ts";
import { messageOf } from "../support/errors.ts";
import { Listeners } from "../support/listeners.ts";
import { mirrorTally } from "../support/process-counters.ts";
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
  /** A watch is renewed after between this and twice this, which also bounds how long a silent one goes unnoticed. */
  watchSeconds?: number;
}

/** An object with another UID under the same name comes as a deletion and then an addition. */
export interface InformerChange<Item> {
  item: Item;
  /** It was seen deleted, or is absent from a fresh list. `item` is the last that was known of it. */
  deleted: boolean;
}

interface Page<Item> {
  metadata: { resourceVersion: string; continue?: string };
  items: Item[];
}

type WatchEvent<Item> =
  | { type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK"; object: Item }
  | { type: "ERROR"; object: { code: number; message: string } };

const FIRST_RETRY_MS = 200;
const LONGEST_RETRY_MS = 5_000;
/** How much later than the API server we give up on a watch. */
const DEADLINE_SLACK = 1.2;
/** A resumed watch begins with what it missed. */
const CATCH_UP_MS = 1_000;
const SHORT_WATCH_MS = 1_000;

const idOf = (namespace: string | undefined, name: string): string => `${namespace ?? ""}/${name}`;

/**
 * A copy of one type's objects, kept by listing and then watching, through any error. It may always be behind, so an
 * object's absence from it proves nothing: read live before concluding that something is gone.
 */
export class Informer<Item extends KubeObject<unknown, unknown>> {
  /** Listeners should only enqueue. */
  readonly onChange = new Listeners<InformerChange<Item>>();
  readonly #options: InformerOptions<Item>;
  readonly #tally: ReturnType<typeof mirrorTally.of>;
  readonly #items = new Map<string, Item>();
  readonly #stopping = new AbortController();
  readonly #listed = deferred();
  /** Everything up to this version has been seen. */
  #version: string | undefined;
  #fault: string | undefined = "not listed yet";
  #behindUntilMs = 0;
  /** Whether the last watch brought anything, if only a bookmark. */
  #wasHeard = false;
  #running: Promise<void> | undefined;

  constructor(options: InformerOptions<Item>) {
    this.#options = options;
    this.#tally = mirrorTally.of(options.type.plural);
  }

  /** Why the copy is stale, if it is known to be. */
  get notReadyReason(): string | undefined {
    return this.#fault && `cannot watch ${this.#options.type.plural}: ${this.#fault}`;
  }

  /** Whether a change that arrives now may have been made long ago. */
  get isBehind(): boolean {
    return this.#fault !== undefined || this.#options.clock.monotonic() < this.#behindUntilMs;
  }

  get(namespace: string | undefined, name: string): Item | undefined {
    return this.#items.get(idOf(namespace, name));
  }

  values(): IterableIterator<Item> {
    return this.#items.values();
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

  /** Takes in the answer to one's own write or live read, so that the next look is not at an older copy. */
  note(item: Item): void {
    // What the watch has passed it has delivered, perhaps along with the object's deletion.
    if (this.#isAhead(item)) this.#put(item);
  }

  async #run(): Promise<void> {
    const { clock, logger, type } = this.#options;
    const { signal } = this.#stopping;
    for (let failures = 0; !signal.aborted; ) {
      const startedMs = clock.monotonic();
      let pauseMs = 0;
      try {
        if (this.#version === undefined || (await this.#wasRestored(this.#version))) await this.#list();
        await this.#watch();
        failures = 0;
      } catch (error) {
        if (signal.aborted) return;
        // The second is a version from the future, which is what a restored etcd makes of ours.
        if (hasStatus(error, 410) || /too large resource version/i.test(messageOf(error))) this.#version = undefined;
        if (clock.monotonic() - startedMs > LONGEST_RETRY_MS) failures = 0;
        if (failures === 0) logger.warn({ resource: type.plural, cause: messageOf(error) }, "watch broke; retrying");
        this.#fault = messageOf(error);
        const backOffMs = Math.min(FIRST_RETRY_MS * 2 ** failures++, LONGEST_RETRY_MS) * (0.5 + Math.random() / 2);
        pauseMs = Math.max(backOffMs, error instanceof KubeError ? error.retryAfterMs : 0);
      }
      // A server that ends each watch at once must not make this spin.
      await sleep(clock, Math.max(pauseMs, startedMs + FIRST_RETRY_MS - clock.monotonic()), signal);
    }
  }

  /** A watch from a version that a restored etcd has yet to reach is accepted, and then stays silent. */
  async #wasRestored(version: string): Promise<boolean> {
    if (this.#wasHeard && this.#fault === undefined) return false;
    const { client, type, namespace } = this.#options;
    const request = { query: { limit: "1" }, signal: this.#stopping.signal };
    const { metadata } = await client.request<Page<Item>>(pathOf(type, namespace), request);
    return isNewer(version, metadata.resourceVersion);
  }

  async #list(): Promise<void> {
    const { client, type, namespace, labelSelector, fieldSelector, pageSize = 500 } = this.#options;
    this.#version = undefined;
    const beganMs = this.#options.clock.monotonic();
    const unseen = new Map(this.#items);
    let page: Page<Item> | undefined;
    do {
      const query = { labelSelector, fieldSelector, limit: String(pageSize), continue: page?.metadata.continue };
      page = await client.request<Page<Item>>(pathOf(type, namespace), {
        query,
        signal: this.#stopping.signal,
        timeoutMs: 60_000,
      });
      for (const item of page.items) {
        unseen.delete(idOf(item.metadata.namespace, item.metadata.name));
        this.#put(item);
      }
    } while (page.metadata.continue);
    for (const item of unseen.values()) this.#remove(item);
    this.#version = page.metadata.resourceVersion;
    this.#tally.lists += 1;
    this.#tally.listed += this.#items.size;
    this.#tally.listMs += this.#options.clock.monotonic() - beganMs;
    this.#tally.version = Number(this.#version);
    this.#fault = undefined;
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
    const timeoutMs = seconds * 1000 * DEADLINE_SLACK;
    const response = await client.open(pathOf(type, namespace), { query, signal: this.#stopping.signal, timeoutMs });
    if (this.#fault) this.#behindUntilMs = this.#options.clock.monotonic() + CATCH_UP_MS;
    this.#fault = undefined;
    this.#wasHeard = false;
    const beganMs = this.#options.clock.monotonic();
    try {
      for await (const line of createInterface({ input: response })) {
        const event = parseObject(line) as WatchEvent<Item>;
        if (event.type === "ERROR") throw new KubeError(event.object.code, event.object.message);
        if (event.type === "DELETED") this.#remove(event.object);
        else if (event.type !== "BOOKMARK") this.#put(event.object);
        this.#version = event.object.metadata.resourceVersion;
        this.#wasHeard = true;
        this.#tally.events += 1;
        this.#tally.version = Number(this.#version);
      }
    } finally {
      const tookMs = this.#options.clock.monotonic() - beganMs;
      this.#tally.watches += 1;
      this.#tally.watchMs += tookMs;
      if (tookMs < SHORT_WATCH_MS && !this.#wasHeard) this.#tally.short += 1;
      response.destroy();
    }
  }

  /** Whether the watch has yet to reach this version. Never while a list is being read. */
  #isAhead({ metadata }: Item): boolean {
    return this.#version !== undefined && isNewer(metadata.resourceVersion, this.#version);
  }

  /** The list and the watch are the truth whatever their versions, except where `note` is ahead of them. */
  #put(whole: Item): void {
    const { namespace, name, uid, resourceVersion } = whole.metadata;
    const known = this.get(namespace, name);
    if (known?.metadata.uid === uid && known.metadata.resourceVersion === resourceVersion) return;
    if (known && this.#isAhead(known) && isNewer(known.metadata.resourceVersion, resourceVersion)) return;
    if (known && known.metadata.uid !== uid) this.#remove(known);
    // Large, and an update that leaves it out keeps it.
    delete whole.metadata.managedFields;
    const item = this.#options.slim?.(whole) ?? whole;
    this.#items.set(idOf(namespace, name), item);
    this.onChange.emit({ item, deleted: false });
  }

  #remove(item: Item): void {
    const { namespace, name, uid } = item.metadata;
    if (this.get(namespace, name)?.metadata.uid === uid) this.#items.delete(idOf(namespace, name));
    this.onChange.emit({ item, deleted: true });
  }
}
