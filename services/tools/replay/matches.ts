// Lists the matches of a recording, in the same order as the api does.
import { isWantedMatch, type MatchFilter } from "../../../shared/domain/match-filter.ts";
import {
  latestStartFirst,
  type Match,
  type MatchView,
  matchView,
  runningMatches,
} from "../../../shared/domain/match-view.ts";
import { endedMatchesOf } from "../../../shared/log/ended-matches.ts";
import { foldRecord } from "../../../shared/log/fold.ts";
import type { Recording } from "./recording.ts";

/** The first `limit` of them. A match is Running if it ran at the recording's end. */
export async function matchesIn(recording: Recording, filter: MatchFilter, limit = Infinity): Promise<MatchView[]> {
  const { base: state, endMs } = recording;
  const isWanted = (match: Match) => isWantedMatch(match, filter, endMs);
  let ended: Match[] = [];
  try {
    for await (const record of recording.records) {
      for (const match of endedMatchesOf(foldRecord(state, record), state)) {
        if (isWanted(match)) ended.push(match);
      }
      if (ended.length > 2 * limit) ended = ended.slice(-limit);
    }
  } finally {
    await recording.close?.();
  }
  const running = [...runningMatches(state)].filter(isWanted).sort(latestStartFirst);
  return [...running, ...ended.reverse()].slice(0, limit).map((match) => matchView(match, endMs));
}
