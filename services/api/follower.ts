import { type EventFilter, matchesFilter } from "../../shared/domain/event-filter.ts";
import type { State } from "../../shared/domain/state.ts";
import { UnavailableError } from "../../shared/log/errors.ts";
import { eventViews } from "../../shared/log/event-views.ts";
import type { FoldedRecord } from "../../shared/log/fold.ts";
import type { Head } from "../../shared/log/log.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { sleep } from "../../shared/support/clock.ts";
import { type Cursor, checkRetained, checkSameLog } from "./cursor.ts";
import { followRecords, pastRecords } from "./feed.ts";
import type { EventFraming } from "./framing.ts";

export const RESUME_AFTER_MS = 500;

/** Which events a client asked for, and in which format. */
interface Subscription {
  cursor: Cursor;
  filter: EventFilter;
  sinceMs: number;
  untilMs: number;
  framing: EventFraming;
}

/** Gives one client the events that it asked for, as text, and keeps track of its cursor. */
export class Follower {
  readonly #context: ServiceContext;
  readonly #subscription: Subscription;
  #head: Head;
  #cursor: Cursor;
  /** True if the cursor has passed filtered-out records since the client was last sent anything. */
  #hasUnreportedProgress = false;
  #preloadedBase: State | undefined;

  constructor(context: ServiceContext, head: Head, subscription: Subscription) {
    this.#context = context;
    this.#head = head;
    this.#subscription = subscription;
    this.#cursor = subscription.cursor;
  }

  /** Call it before the response begins: only the base state shows whether the cursor has fallen out of retention. */
  async preloadBase(): Promise<void> {
    if (this.#cursor.from <= this.#context.reader.state.position) this.#preloadedBase = await this.#takeBase();
  }

  /** Also moves the client's cursor past what its filter dropped, so that the cursor does not fall out of retention. */
  heartbeat(): string {
    const { framing } = this.#subscription;
    if (!this.#hasUnreportedProgress) return framing.heartbeat();
    this.#hasUnreportedProgress = false;
    return framing.cursor(this.#cursor.from - 1, this.#head.logId);
  }

  /** The events up to the present, or up to `untilMs`. */
  async *past(signal: AbortSignal): AsyncGenerator<string> {
    for await (const record of pastRecords(this.#context.reader, this.#cursor.from, this.#takeBase, signal)) {
      if (record.timeMs > this.#subscription.untilMs) return;
      const text = this.#render(record);
      if (text) yield text;
    }
  }

  /** The past events, and then each new one. It ends only by throwing. */
  async *follow(signal: AbortSignal): AsyncGenerator<string> {
    const records = followRecords(this.#context.reader, this.#cursor.from, this.#takeBase, this.#render, signal);
    for await (const { position, text } of records) {
      if (position < this.#cursor.from) continue;
      this.#cursor = { from: position + 1, index: 0 };
      this.#hasUnreportedProgress = text === "";
      if (text) yield text;
    }
  }

  /** Like `follow`, but it waits out an outage of NATS, and goes back to history if the client falls behind. */
  async *followWithRetry(signal: AbortSignal): AsyncGenerator<string> {
    const { reader, clock } = this.#context;
    let isRetry = false;
    for (;;) {
      try {
        if (isRetry) {
          const head = await reader.catchUp();
          checkSameLog(this.#head.logId, head);
          this.#head = head;
        }
        yield* this.follow(signal);
      } catch (error) {
        if (!(error instanceof UnavailableError)) throw error;
        await sleep(clock, RESUME_AFTER_MS, signal);
        if (signal.aborted) throw error;
      }
      isRetry = true;
    }
  }

  /** The state to fold from. Folding changes it, so a preloaded one is given out only once. */
  readonly #takeBase = async (): Promise<State> => {
    const base = this.#preloadedBase ?? (await this.#loadBase());
    this.#preloadedBase = undefined;
    checkRetained(this.#cursor, base.position + 1);
    return base;
  };

  #loadBase(): Promise<State> {
    const { snapshots } = this.#context;
    const { from } = this.#cursor;
    const { sinceMs } = this.#subscription;
    if (from > 0) return snapshots.baseFor(this.#head, { position: from - 1 });
    if (sinceMs > -Infinity) return snapshots.baseFor(this.#head, { timeMs: sinceMs - 1 });
    return snapshots.baseFor(this.#head);
  }

  readonly #render = (record: FoldedRecord): string => {
    const { from, index } = this.#cursor;
    const { filter, sinceMs, framing } = this.#subscription;
    if (record.position < from || record.timeMs < sinceMs) return "";
    const views = eventViews(record, (change) => matchesFilter(change, filter));
    const unseen = record.position > from ? views : views.filter((view) => view.index >= index);
    return framing.events(unseen, this.#head.logId);
  };
}
