import { allocate } from "./allocate.ts";
import { Connection } from "./connection.ts";
import { badResponse, parseObject } from "./failures.ts";
import { currentCursor, follow } from "./feed.ts";
import { DEFAULT_TIMEOUT_SECONDS, millisecondsOf, Retries, type RetryPolicy } from "./retries.ts";
import type {
  AllocateOptions,
  Allocation,
  AllocationRequest,
  CallOptions,
  ClientOptions,
  FeedItem,
  FollowOptions,
  Match,
  MatchEndedEvent,
  MatchPage,
  MatchQuery,
} from "./types.ts";

/** The api sends a heartbeat on the feed every 5 s, and answers other calls within about 10 s. */
const DEFAULT_SILENCE_SECONDS = 20;

/** A matchmaker's client of Matchyard's api. It needs no closing, and any number of calls may run at once. */
export class Client {
  readonly #connection: Connection;
  readonly #policy: RetryPolicy;

  constructor({ url, token, silenceSeconds = DEFAULT_SILENCE_SECONDS, onRetry }: ClientOptions) {
    this.#connection = new Connection(url, token);
    this.#policy = { silenceMs: millisecondsOf("silenceSeconds", silenceSeconds), onRetry };
  }

  /** Takes at most one server, however often it has to try. Rejects with an `AllocationError`. */
  allocate(request: AllocationRequest, options: AllocateOptions = {}): Promise<Allocation> {
    return allocate(this.#connection, this.#policy, request, options);
  }

  /** The feed's present end. Take it before you allocate, and `follow` misses no end of a match, however late it starts. */
  async cursor(options: CallOptions = {}): Promise<string> {
    return currentCursor(this.#connection, this.#retriesFor(options));
  }

  /** Each event after a cursor, in order and once. It reconnects for as long as that can help. */
  follow(options: FollowOptions & { type: "MatchEnded" }): AsyncIterableIterator<FeedItem<MatchEndedEvent>>;
  follow(options: FollowOptions): AsyncIterableIterator<FeedItem>;
  follow(options: FollowOptions): AsyncIterableIterator<FeedItem<unknown>> {
    return follow(this.#connection, new Retries(this.#policy, options.signal, Infinity), options);
  }

  /** Every match that fits, as they were at the first page. `timeoutSeconds` applies to each page. */
  async *matches(query: MatchQuery = {}, options: CallOptions = {}): AsyncIterableIterator<Match> {
    let next = query.continue;
    do {
      const page = await this.matchPage({ ...query, continue: next }, options);
      yield* page.items;
      next = page.continue;
    } while (next);
  }

  /** One page of matches: running ones first, and then the most recently ended. */
  async matchPage({ pageSize, ...filters }: MatchQuery = {}, options: CallOptions = {}): Promise<MatchPage> {
    const retries = this.#retriesFor(options);
    const query = { ...filters, limit: pageSize };
    const text = await retries.run(() => this.#connection.text({ ...retries.limits, path: "v1/matches", query }));
    const page = parseObject(text) as MatchPage | undefined;
    if (!Array.isArray(page?.items)) throw badResponse("a page of matches");
    return page;
  }

  #retriesFor({ signal, timeoutSeconds = DEFAULT_TIMEOUT_SECONDS }: CallOptions): Retries {
    return new Retries(this.#policy, signal, millisecondsOf("timeoutSeconds", timeoutSeconds));
  }
}
