// Puts together one page of a list of matches. All pages of a list show the log as it was at the first page, so a match
// that ends meanwhile keeps its place among the running ones, and is neither skipped nor repeated.
import { isWantedMatch, type ScopedMatchFilter } from "../../shared/domain/match-filter.ts";
import {
  latestStartFirst,
  type Match,
  type MatchPage,
  type MatchView,
  matchBytes,
  matchView,
  runningMatches,
} from "../../shared/domain/match-view.ts";
import type { Head } from "../../shared/log/log.ts";
import { historyStart } from "../../shared/log/match-ranges.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { checkSameLog } from "./cursor.ts";
import { Refusal } from "./errors.ts";
import { encodeMatchCursor, type MatchCursor } from "./match-cursor.ts";
import { MatchHistory } from "./match-history.ts";

/** A page closes once it has this much, whatever its limit. */
export const PAGE_BYTES = 4 * 1024 * 1024;
/** After this long a search answers with what it has, so that clients and proxies do not give up on it. */
const PAGE_WITHIN_MS = 10_000;

export interface PageRequest {
  head: Head;
  cursor: MatchCursor;
  filter: ScopedMatchFilter;
  limit: number;
  signal: AbortSignal;
}

/** A match, or only progress, with the cursor that goes on after it. */
interface Step {
  match?: Match;
  cursor: MatchCursor;
}

function checkCursor({ cursor, head }: PageRequest, position: number): void {
  checkSameLog(cursor.log, head);
  if (cursor.position > position) throw new Refusal("Conflict", "continue is ahead of the log; start the list again");
  if (cursor.position < historyStart(head)) {
    throw new Refusal("Gone", "continue has fallen out of retention; start the list again");
  }
}

const asRunning = (match: Match): Match => ({
  ...match,
  outcome: "Running",
  reason: undefined,
  causedByBuild: undefined,
  endedMs: undefined,
});

/** The next of the matches that ran at the cursor's position: one more than the limit, if there are that many. */
async function* runningSteps(context: ServiceContext, request: PageRequest): AsyncGenerator<Step> {
  const { cursor, filter, limit, signal } = request;
  const { state } = context.reader;
  const last = cursor.running;
  // A match that began after the first page sorts before `last`.
  const comesNext = (match: Match) =>
    (!last || latestStartFirst(last, match) < 0) && isWantedMatch(match, filter, cursor.nowMs);
  const firstOf = (matches: Match[]) =>
    matches
      .filter(comesNext)
      .sort(latestStartFirst)
      .slice(0, limit + 1);

  let next = firstOf([...runningMatches(state)]);
  const meanwhile = { after: cursor.position, through: state.position };
  const history = new MatchHistory(context, { ...filter, outcome: undefined, sinceMs: undefined }, signal);
  for await (const { matches } of history.endedIn(meanwhile)) next = firstOf([...next, ...matches.map(asRunning)]);
  for (const match of next) {
    yield { match, cursor: { ...cursor, running: { startedMs: match.startedMs, uid: match.uid } } };
  }
}

async function* endedSteps(context: ServiceContext, request: PageRequest): AsyncGenerator<Step> {
  const { head, cursor, filter, signal } = request;
  const before = (position: number, index: number) => ({ ...cursor, running: undefined, ended: { position, index } });
  const last = cursor.ended ?? { position: cursor.position + 1, index: 0 };
  const through = Math.min(cursor.position, last.index > 0 ? last.position : last.position - 1);
  const history = new MatchHistory(context, filter, signal);
  for await (const { matches, searchedTo } of history.endedIn({ after: historyStart(head), through })) {
    for (const match of matches) {
      const wasSent = match.position === last.position && match.index >= last.index;
      if (!wasSent) yield { match, cursor: before(match.position, match.index) };
    }
    if (searchedTo !== undefined) yield { cursor: before(searchedTo + 1, 0) };
  }
}

async function* steps(context: ServiceContext, request: PageRequest): AsyncGenerator<Step> {
  const { outcome } = request.filter;
  if (!request.cursor.ended && (outcome ?? "Running") === "Running") yield* runningSteps(context, request);
  if (outcome !== "Running") yield* endedSteps(context, request);
}

export async function matchPage(context: ServiceContext, request: PageRequest): Promise<MatchPage> {
  const { clock, reader } = context;
  checkCursor(request, reader.state.position);
  const deadlineMs = clock.monotonic() + PAGE_WITHIN_MS;
  const items: MatchView[] = [];
  let bytes = 0;
  let reached = request.cursor;
  for await (const { match, cursor } of steps(context, request)) {
    if (match) {
      if (items.length === request.limit || bytes >= PAGE_BYTES) return { items, continue: encodeMatchCursor(reached) };
      items.push(matchView(match, cursor.nowMs));
      bytes += matchBytes(match);
    } else if (clock.monotonic() >= deadlineMs) {
      return { items, continue: encodeMatchCursor(cursor) };
    }
    reached = cursor;
  }
  return { items };
}
