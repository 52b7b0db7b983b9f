// The most recently ended matches of a stretch of the log, within a fixed amount of memory.
import { type EndedMatch, matchBytes } from "../domain/match-view.ts";
import type { Range } from "./match-ranges.ts";

const MAX_BYTES = 16 * 1024 * 1024;
/** Dropping is done in steps, since each one copies the list. */
const KEPT_SHARE = 0.75;

/** The matches that one record ended. */
export interface RecordMatches {
  position: number;
  matches: EndedMatch[];
  bytes: number;
}

export const recordMatches = (position: number, matches: EndedMatch[]): RecordMatches => ({
  position,
  matches,
  bytes: matches.reduce((sum, match) => sum + matchBytes(match), 0),
});

/** It holds all that was added for the positions beyond `after`, which rises as the oldest records are dropped. */
export class MatchWindow {
  after: number;
  readonly #maxBytes: number;
  #records: RecordMatches[] = [];
  #bytes = 0;

  constructor(after: number, maxBytes = MAX_BYTES) {
    this.after = after;
    this.#maxBytes = maxBytes;
  }

  add(record: RecordMatches): void {
    if (record.matches.length === 0) return;
    if (this.#bytes + record.bytes > this.#maxBytes) this.#dropOldest(this.#maxBytes * KEPT_SHARE - record.bytes);
    this.#records.push(record);
    this.#bytes += record.bytes;
  }

  #dropOldest(keptBytes: number): void {
    for (const { position, bytes } of this.#records) {
      if (this.#bytes <= keptBytes) break;
      this.#bytes -= bytes;
      this.after = position;
    }
    this.#records = this.#records.filter(({ position }) => position > this.after);
  }

  /** A copy, oldest first. */
  get records(): RecordMatches[] {
    return [...this.#records];
  }
}

export const recordsIn = (records: RecordMatches[], { after, through }: Range): RecordMatches[] =>
  records.filter(({ position }) => position > after && position <= through);

export const newestFirst = (records: RecordMatches[]): EndedMatch[] =>
  records.flatMap(({ matches }) => matches).reverse();
