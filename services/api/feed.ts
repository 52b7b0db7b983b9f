// The log's records for one client: first those of the past, then live ones, with no gap and no repeat between them.
import type { State } from "../../shared/domain/state.ts";
import { OverloadedError, UnavailableError } from "../../shared/log/errors.ts";
import type { FoldedRecord } from "../../shared/log/fold.ts";
import { foldHistory } from "../../shared/log/history.ts";
import type { Reader } from "../../shared/log/reader.ts";
import { deferred } from "../../shared/support/async.ts";

/** A follower is dropped once more than this is queued for it. It can resume where it was. */
export const MAX_BYTES_BEHIND = 8 * 1024 * 1024;
/** Live records are queued only once a follower is this few records behind, so that its queue stays short. */
const NEARLY_CAUGHT_UP = 100;

/** Gives the text to send for a record. It is empty if the client's filter drops all of the record's events. */
type Render = (record: FoldedRecord) => string;

/** Whether a commit counted depends on all the commits before it, so a fold must start from a whole state. */
type LoadBase = () => Promise<State>;

interface RenderedRecord {
  position: number;
  text: string;
}

/**
 * Queues the records that the reader folds from now on. They are queued as text, because a folded record holds each
 * entity as it was before and after, which may be far larger than the record.
 */
export class LiveQueue {
  readonly #queue: (RenderedRecord & { bytes: number })[] = [];
  readonly #unsubscribers: (() => void)[];
  #queuedBytes = 0;
  #failure: Error | undefined;
  #wakeConsumer = () => {};

  constructor(reader: Reader, render: Render, signal: AbortSignal) {
    const interrupt = () => this.#fail(new UnavailableError("the feed was interrupted"));
    signal.addEventListener("abort", interrupt);
    this.#unsubscribers = [
      reader.onRecord.add((record) => this.#enqueue(record.position, render(record))),
      reader.onReload.add(interrupt),
      reader.onCurrent.add(interrupt),
      () => signal.removeEventListener("abort", interrupt),
    ];
    if (signal.aborted || !reader.current) interrupt();
  }

  #enqueue(position: number, text: string): void {
    // An entry without text only says how far the log has come, and the new entry says that too.
    if (this.#queue.at(-1)?.text === "") this.#queue.pop();
    const bytes = Buffer.byteLength(text);
    // An empty queue takes a record of any size, or a follower could never get past a large one.
    if (text && this.#queue.length > 0 && this.#queuedBytes + bytes > MAX_BYTES_BEHIND) {
      this.#fail(new OverloadedError("the follower is too slow"));
      return;
    }
    this.#queue.push({ position, text, bytes });
    this.#queuedBytes += bytes;
    this.#wakeConsumer();
  }

  #fail(error: Error): void {
    this.#failure ??= error;
    this.close();
    this.#wakeConsumer();
  }

  close(): void {
    for (const unsubscribe of this.#unsubscribers) unsubscribe();
  }

  /** After a failure, it first gives what was already queued, and then throws. */
  async next(): Promise<RenderedRecord> {
    for (;;) {
      const entry = this.#queue.shift();
      if (entry) {
        this.#queuedBytes -= entry.bytes;
        return entry;
      }
      if (this.#failure) throw this.#failure;
      const { promise, resolve } = deferred();
      this.#wakeConsumer = resolve;
      await promise;
    }
  }
}

/** The records from the base state up to the present. */
export async function* pastRecords(
  reader: Reader,
  from: number,
  loadBase: LoadBase,
  signal: AbortSignal,
): AsyncGenerator<FoldedRecord> {
  const { position } = reader.state;
  if (from <= position) yield* foldHistory(reader.log, await loadBase(), position, signal);
}

/** The past records and then each new one, as text. It ends only by throwing. Records before `from` may be left out. */
export async function* followRecords(
  reader: Reader,
  from: number,
  loadBase: LoadBase,
  render: Render,
  signal: AbortSignal,
): AsyncGenerator<RenderedRecord> {
  async function* renderHistory(state: State, through: number): AsyncGenerator<RenderedRecord> {
    for await (const record of foldHistory(reader.log, state, through, signal)) {
      yield { position: record.position, text: render(record) };
    }
  }

  let pastState = from <= reader.state.position ? await loadBase() : undefined;
  while (pastState && reader.state.position - pastState.position > NEARLY_CAUGHT_UP) {
    yield* renderHistory(pastState, reader.state.position);
  }
  // There is no await between reading the position and subscribing, so history and the queue meet exactly.
  const { position } = reader.state;
  const live = new LiveQueue(reader, render, signal);
  try {
    if (pastState) yield* renderHistory(pastState, position);
    // A follower may stay for days, so let its copy of the state be collected.
    pastState = undefined;
    for (;;) yield await live.next();
  } finally {
    live.close();
  }
}
