import type { State } from "../../shared/domain/state.ts";
import { OverloadedError, UnavailableError } from "../../shared/log/errors.ts";
import type { FoldedRecord } from "../../shared/log/fold.ts";
import { foldHistory } from "../../shared/log/history.ts";
import type { Reader } from "../../shared/log/reader.ts";
import { deferred } from "../../shared/support/deferred.ts";

/** A follower that falls this many records behind is dropped. It can resume where it was. */
export const MAX_RECORDS_BEHIND = 2_000;
const NEARLY_CAUGHT_UP = 100;

/** What the reader folds from now on, kept until it is taken. */
class Tail {
  readonly #queue: FoldedRecord[] = [];
  readonly #unlisten: (() => void)[];
  #failure: Error | undefined;
  #wake = () => {};

  constructor(reader: Reader, signal: AbortSignal) {
    const interrupt = () => this.#fail(new UnavailableError("the feed was interrupted"));
    signal.addEventListener("abort", interrupt);
    this.#unlisten = [
      reader.onRecord.add((record) => {
        if (this.#queue.push(record) > MAX_RECORDS_BEHIND) this.#fail(new OverloadedError("the follower is too slow"));
        this.#wake();
      }),
      reader.onReload.add(interrupt),
      reader.onCurrent.add(interrupt),
      () => signal.removeEventListener("abort", interrupt),
    ];
    if (signal.aborted || !reader.current) interrupt();
  }

  #fail(error: Error): void {
    this.#failure ??= error;
    this.close();
    this.#wake();
  }

  close(): void {
    for (const stop of this.#unlisten) stop();
  }

  async next(): Promise<FoldedRecord> {
    for (;;) {
      const record = this.#queue.shift();
      if (record) return record;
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

/** The same, and then each new one. It ends only by throwing. Records before `from` may be left out. */
export async function* followRecords(
  reader: Reader,
  from: number,
  loadBase: LoadBase,
  signal: AbortSignal,
): AsyncGenerator<FoldedRecord> {
  let past = from <= reader.state.position ? await loadBase() : undefined;
  while (past && reader.state.position - past.position > NEARLY_CAUGHT_UP) {
    yield* foldHistory(reader.log, past, reader.state.position, signal);
  }
  // No await lies between noting the position and listening, so the two halves meet exactly.
  const { position } = reader.state;
  const tail = new Tail(reader, signal);
  try {
    if (past) yield* foldHistory(reader.log, past, position, signal);
    // A follower may stay for days, and needs no state of its own from here on.
    past = undefined;
    for (;;) yield await tail.next();
  } finally {
    tail.close();
  }
}
