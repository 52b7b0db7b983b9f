import { type EventFilter, matches } from "../../shared/domain/event-filter.ts";
import type { State } from "../../shared/domain/state.ts";
import { UnavailableError } from "../../shared/log/errors.ts";
import { eventViews } from "../../shared/log/event-views.ts";
import type { FoldedRecord } from "../../shared/log/fold.ts";
import type { Head } from "../../shared/log/log.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { sleep } from "../../shared/support/clock.ts";
import { type Cursor, checkKept, checkLog } from "./cursor.ts";
import { followRecords, pastRecords } from "./feed.ts";
import type { EventFraming } from "./framing.ts";

export const RESUME_AFTER_MS = 500;

export interface Wish {
  cursor: Cursor;
  filter: EventFilter;
  sinceMs: number;
  untilMs: number;
  framing: EventFraming;
}

/** One client's way through the events. */
export class Follower {
  readonly #context: ServiceContext;
  readonly #wish: Wish;
  #head: Head;
  #cursor: Cursor;
  /** Whether the cursor has passed records of which the client was told nothing. */
  #untold = false;
  #base: State | undefined;

  constructor(context: ServiceContext, head: Head, wish: Wish) {
    this.#context = context;
    this.#head = head;
    this.#wish = wish;
    this.#cursor = wish.cursor;
  }

  /** Only the snapshot that history starts from shows whether the cursor is still kept. */
  async prepare(): Promise<void> {
    if (this.#cursor.from <= this.#context.reader.state.position) this.#base = await this.#takeBase();
  }

  /** Moves the client's cursor past what its filter dropped, so that it does not fall out of retention. */
  heartbeat(): string {
    const { framing } = this.#wish;
    if (!this.#untold) return framing.heartbeat();
    this.#untold = false;
    return framing.cursor(this.#cursor.from - 1, this.#head.logId);
  }

  async *past(signal: AbortSignal): AsyncGenerator<string> {
    for await (const record of pastRecords(this.#context.reader, this.#cursor.from, this.#takeBase, signal)) {
      if (record.timeMs > this.#wish.untilMs) return;
      const text = this.#render(record);
      if (text) yield text;
    }
  }

  /** It ends only by throwing. */
  async *follow(signal: AbortSignal): AsyncGenerator<string> {
    const records = followRecords(this.#context.reader, this.#cursor.from, this.#takeBase, this.#render, signal);
    for await (const { position, text } of records) {
      if (position < this.#cursor.from) continue;
      this.#cursor = { from: position + 1, index: 0 };
      this.#untold = !text;
      if (text) yield text;
    }
  }

  /** The same, but it waits out an absent log, and goes back to history for a client that has fallen behind. */
  async *persist(signal: AbortSignal): AsyncGenerator<string> {
    const { reader, clock } = this.#context;
    for (let resuming = false; ; resuming = true) {
      try {
        if (resuming) {
          const head = await reader.catchUp();
          checkLog(this.#head.logId, head);
          this.#head = head;
        }
        yield* this.follow(signal);
      } catch (error) {
        if (!(error instanceof UnavailableError)) throw error;
        await sleep(clock, RESUME_AFTER_MS, signal);
        if (signal.aborted) throw error;
      }
    }
  }

  readonly #takeBase = async (): Promise<State> => {
    const { from } = this.#cursor;
    const { sinceMs } = this.#wish;
    const recent = sinceMs === -Infinity ? undefined : { timeMs: sinceMs - 1 };
    const base =
      this.#base ?? (await this.#context.snapshots.baseFor(this.#head, from > 0 ? { position: from - 1 } : recent));
    this.#base = undefined;
    checkKept(this.#cursor, base.position + 1);
    return base;
  };

  readonly #render = (record: FoldedRecord): string => {
    const { from, index } = this.#cursor;
    const { filter, sinceMs, framing } = this.#wish;
    if (record.position < from || record.timeMs < sinceMs) return "";
    const views = eventViews(record, (change) => matches(change, filter));
    const unseen = record.position > from ? views : views.filter((view) => view.index >= index);
    return framing.events(unseen, this.#head.logId);
  };
}
