import type { State } from "../../shared/domain/state.ts";
import { OverloadedError, UnavailableError } from "../../shared/log/errors.ts";
import type { FoldedRecord } from "../../shared/log/fold.ts";
import { foldHistory } from "../../shared/log/history.ts";
import type { Reader } from "../../shared/log/reader.ts";
import { deferred } from "../../shared/support/deferred.ts";

/** A follower for which more than this is waiting is dropped. It can resume where it was. */
export const MAX_BYTES_BEHIND = 8 * 1024 * 1024;
const NEARLY_CAUGHT_UP = 100;

/** The text that a follower wants of a record, which may be empty. */
type Render = (record: FoldedRecord) => string;

interface Rendered {
  position: number;
  text: string;
}

/**
 * What the reader folds from now on, kept until it is taken. It is kept as text, because a folded record holds on to
 * each entity as it was before and after, which may be far larger than the record.
 */
class Tail {
  readonly #queue: (Rendered & { bytes: number })[] = [];
  readonly #unlisten: (() => void)[];
  #bytes = 0;
  #failure: Error | undefined;
  #wake = () => {};

  constructor(reader: Reader, render: Render, signal: AbortSignal) {
    const interrupt = () => this.#fail(new UnavailableError("the feed was interrupted"));
    signal.addEventListener("abort", interrupt);
    this.#unlisten = [
      reader.onRecord.add((record) => this.#keep(record.position, render(record))),
      reader.onReload.add(interrupt),
      reader.onCurrent.add(interrupt),
      () => signal.removeEventListener("abort", interrupt),
    ];
    if (signal.aborted || !reader.current) interrupt();
  }

  #keep(position: number, text: string): void {
    // An empty text only says how far the log has come, which this one says too.
    if (this.#queue.at(-1)?.text === "") this.#queue.pop();
    const bytes = Buffer.byteLength(text);
    // One record is always let through, or a follower could never get past a large one.
    if (text && this.#queue.length > 0 && this.#bytes + bytes > MAX_BYTES_BEHIND) {
      this.#fail(new OverloadedError("the follower is too slow"));
    } else {
      this.#queue.push({ position, text, bytes });
      this.#bytes += bytes;
      this.#wake();
    }
  }

  #fail(error: Error): void {
    this.#failure ??= error;
    this.close();
    this.#wake();
  }

  close(): void {
    for (const stop of this.#unlisten) stop();
  }

  async next(): Promise<Rendered> {
    for (;;) {
      const kept = this.#queue.shift();
      if (kept) {
        this.#bytes -= kept.bytes;
        return kept;
      }
      if (this.#failure) throw this.#failure;
      const { promise, resolve } = deferred();
      this.#wake = resolve;
      await promise;
    }
  }
}

/** Whether a commit counted depends on all before it, so a fold starts from a whole state. */
type LoadBase = () => Promise<State>;

/** Records up to the present. */
export async function* pastRecords(
  reader: Reader,
  from: number,
  loadBase: LoadBase,
  signal: AbortSignal,
): AsyncGenerator<FoldedRecord> {
  const { position } = reader.state;
  if (from <= position) yield* foldHistory(reader.log, await loadBase(), position, signal);
}

/** The text of those, and then of each new one. It ends only by throwing. Records before `from` may be left out. */
export async function* followRecords(
  reader: Reader,
  from: number,
  loadBase: LoadBase,
  render: Render,
  signal: AbortSignal,
): AsyncGenerator<Rendered> {
  async function* history(state: State, through: number): AsyncGenerator<Rendered> {
    for await (const record of foldHistory(reader.log, state, through, signal)) {
      yield { position: record.position, text: render(record) };
    }
  }
  let past = from <= reader.state.position ? await loadBase() : undefined;
  while (past && reader.state.position - past.position > NEARLY_CAUGHT_UP) {
    yield* history(past, reader.state.position);
  }
  // No await lies between noting the position and listening, so the two halves meet exactly.
  const { position } = reader.state;
  const tail = new Tail(reader, render, signal);
  try {
    if (past) yield* history(past, position);
    // A follower may stay for days, and needs no state of its own from here on.
    past = undefined;
    for (;;) yield await tail.next();
  } finally {
    tail.close();
  }
}
