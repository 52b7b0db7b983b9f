// Keeps the rows of the commit index for the records that a reader has lately folded.
import { Listeners } from "../support/async.ts";
import { RowBuffer } from "./commit-rows.ts";
import type { FoldedRecord } from "./fold.ts";
import type { Range } from "./match-ranges.ts";
import type { Reader } from "./reader.ts";

/** That is a million rows. */
const MAX_BYTES = 16 * 1024 * 1024;

const byReader = new WeakMap<Reader, RecentCommits>();

export class RecentCommits {
  /** Gives the bytes that a record added. */
  readonly onAdded = new Listeners<number>();
  readonly #reader: Reader;
  #rows = new RowBuffer();
  #range = { after: 0, through: 0 };

  private constructor(reader: Reader) {
    this.#reader = reader;
    reader.onRecord.add((record) => this.#add(record));
  }

  /** The services of a process share one, which begins at the first call. */
  static of(reader: Reader): RecentCommits {
    const recent = byReader.get(reader) ?? new RecentCommits(reader);
    byReader.set(reader, recent);
    return recent;
  }

  /** Every row of a range that reaches up to the reader's state. */
  read(): Range & { rows: Buffer } {
    this.#continueFrom(this.#reader.state.position);
    return { ...this.#range, rows: this.#rows.bytes };
  }

  /** A reader that loads a snapshot skips records, and the rows from before those are of no use. */
  #continueFrom(position: number): void {
    if (this.#range.through === position) return;
    this.#rows = new RowBuffer();
    this.#range = { after: position, through: position };
  }

  #add(record: FoldedRecord): void {
    this.#continueFrom(record.position - 1);
    if (this.#rows.length > MAX_BYTES) this.#range.after = this.#rows.dropOlderHalf();
    const lengthBefore = this.#rows.length;
    this.#rows.add(record);
    this.#range.through = record.position;
    this.onAdded.emit(this.#rows.length - lengthBefore);
  }
}
