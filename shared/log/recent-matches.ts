// Keeps the matches that ended in the records that a reader has lately folded.
import { Listeners } from "../support/async.ts";
import { endedMatchesOf } from "./ended-matches.ts";
import type { FoldedRecord } from "./fold.ts";
import type { Range } from "./match-ranges.ts";
import { MatchWindow, type RecordMatches, recordMatches } from "./match-window.ts";
import type { Reader } from "./reader.ts";
import { RecentCommits } from "./recent-commits.ts";

const byReader = new WeakMap<Reader, RecentMatches>();

export class RecentMatches {
  readonly onEnded = new Listeners<RecordMatches>();
  readonly #reader: Reader;
  #window = new MatchWindow(0);
  #through = 0;

  private constructor(reader: Reader) {
    this.#reader = reader;
    RecentCommits.of(reader);
    reader.onRecord.add((record) => this.#add(record));
  }

  /**
   * The services of a process share one, which begins at the first call. Call it before the reader starts: it then
   * begins at the snapshot, up to which the index reaches, so that no search has to fold the log. The same holds for
   * the recent commits, which the same services need, so those begin here too.
   */
  static of(reader: Reader): RecentMatches {
    const recent = byReader.get(reader) ?? new RecentMatches(reader);
    byReader.set(reader, recent);
    return recent;
  }

  /** A reader that loads a snapshot skips records, and what came before those is of no use. */
  #restartUnlessAt(position: number): void {
    if (this.#through !== position) this.#window = new MatchWindow(position);
    this.#through = position;
  }

  #add(record: FoldedRecord): void {
    this.#restartUnlessAt(record.position - 1);
    this.#through = record.position;
    const matches = endedMatchesOf(record, this.#reader.state);
    if (matches.length === 0) return;
    const ended = recordMatches(record.position, matches);
    this.#window.add(ended);
    this.onEnded.emit(ended);
  }

  /** Every match that ended in a range that reaches up to the reader's state. */
  read(): Range & { records: RecordMatches[] } {
    this.#restartUnlessAt(this.#reader.state.position);
    return { after: this.#window.after, through: this.#through, records: this.#window.records };
  }
}
