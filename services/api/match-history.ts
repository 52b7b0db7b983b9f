// Reads ended matches, newest first: from memory, then from the index, and from the log wherever the index has a gap.
import { isWantedMatch, overlapsPeriod, type ScopedMatchFilter } from "../../shared/domain/match-filter.ts";
import type { EndedMatch } from "../../shared/domain/match-view.ts";
import { endedMatchesOf } from "../../shared/log/ended-matches.ts";
import { TrimmedError } from "../../shared/log/errors.ts";
import { readRecords } from "../../shared/log/history.ts";
import { MAX_DISORDER_MS } from "../../shared/log/log-time.ts";
import { type Part, partsOf, type Range } from "../../shared/log/match-ranges.ts";
import { MatchSegments, type Segment } from "../../shared/log/match-segments.ts";
import { MatchWindow, newestFirst, recordMatches, recordsIn } from "../../shared/log/match-window.ts";
import { RecentMatches } from "../../shared/log/recent-matches.ts";
import { lastSliceOf } from "../../shared/log/slices.ts";
import type { ServiceContext } from "../../shared/service/service.ts";

export interface FoundMatches {
  matches: EndedMatch[];
  /** If present, every match that ended beyond this position has now been given. */
  searchedTo?: number;
}

/** One search. It holds a bounded batch at a time, however long its range is. */
export class MatchHistory {
  readonly #context: ServiceContext;
  readonly #segments: MatchSegments;
  readonly #filter: ScopedMatchFilter;
  readonly #signal: AbortSignal;

  constructor(context: ServiceContext, filter: ScopedMatchFilter, signal: AbortSignal) {
    this.#context = context;
    this.#segments = new MatchSegments(context.nats, context.logger);
    this.#filter = filter;
    this.#signal = signal;
  }

  /** The range must not reach beyond the reader's state. */
  async *endedIn(range: Range): AsyncGenerator<FoundMatches> {
    const { reader } = this.#context;
    const recent = RecentMatches.of(reader).read();
    yield { matches: this.#wanted(newestFirst(recordsIn(recent.records, range)), range) };
    const older = { after: range.after, through: Math.min(range.through, recent.after) };
    if (older.through <= older.after) return;
    for (const part of partsOf(older, await this.#segments.list(reader.state.logId))) yield* this.#read(part);
  }

  #wanted(matches: EndedMatch[], { after, through }: Range): EndedMatch[] {
    return matches.filter(
      (match) => match.position > after && match.position <= through && isWantedMatch(match, this.#filter, 0),
    );
  }

  async *#read(part: Part<Segment>): AsyncGenerator<FoundMatches> {
    const { segment } = part;
    const hasNone =
      segment && (segment.endedMs === 0 || !overlapsPeriod(segment.startedMs, segment.endedMs, this.#filter));
    if (hasNone) return;
    this.#signal.throwIfAborted();
    const batches = segment && (await this.#segments.read(segment, this.#filter));
    if (!batches) return yield* this.#fold(part);
    for await (const batch of batches) yield { matches: this.#wanted(batch, part) };
    yield { matches: [], searchedTo: part.after };
  }

  async *#fold({ after, through }: Range): AsyncGenerator<FoundMatches> {
    let searchedTo = through;
    while (searchedTo > after) {
      const window = await this.#foldLastSlice({ after, through: searchedTo }).catch((error: unknown) => {
        // The log is trimmed at snapshots, so the whole slice has left retention, with all that came before it.
        if (error instanceof TrimmedError) return undefined;
        throw error;
      });
      if (!window) return;
      searchedTo = window.after;
      yield { matches: newestFirst(window.records), searchedTo };
    }
  }

  /** The newest wanted matches of the range. Undefined if the range can have none. */
  async #foldLastSlice(range: Range): Promise<MatchWindow | undefined> {
    const { reader, snapshots } = this.#context;
    if (await this.#isBeforePeriod(range.through)) return undefined;
    const slice = await lastSliceOf(reader.log, snapshots, range, this.#signal);
    if (!slice) return undefined;
    const window = new MatchWindow(slice.after);
    for await (const record of slice.records) {
      window.add(recordMatches(record.position, this.#wanted(endedMatchesOf(record, slice.state), slice)));
    }
    return window;
  }

  async #isBeforePeriod(position: number): Promise<boolean> {
    const { sinceMs } = this.#filter;
    if (sinceMs === undefined) return false;
    for await (const record of readRecords(this.#context.reader.log, { from: position, through: position })) {
      return !record.expired && record.timeMs + MAX_DISORDER_MS < sinceMs;
    }
    return false;
  }
}
