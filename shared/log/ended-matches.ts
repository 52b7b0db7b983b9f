// Finds the matches that a record ended.
import type { Change } from "../domain/evolve/evolve.ts";
import { asServer } from "../domain/game-server.ts";
import { type EndedMatch, type Match, matchOn } from "../domain/match-view.ts";
import { matchEndedIn } from "../domain/matches.ts";
import type { StateView } from "../domain/state.ts";
import type { FoldedRecord } from "./fold.ts";

function loggedEnding({ event, after }: Change): Match | undefined {
  if (event.type !== "MatchEnded") return undefined;
  const server = asServer(after);
  return server && matchOn(server, event);
}

function derivedEnding(change: Change, state: StateView): Match | undefined {
  const server = asServer(change.before);
  const ended = matchEndedIn(state, change, state.timeMs);
  return server && ended && matchOn(server, ended);
}

/** `state` is the one just after the record. Where a commit is older than MatchEnded, its endings are worked out. */
export function endedMatchesOf({ position, timeMs, commits }: FoldedRecord, state: StateView): EndedMatch[] {
  const matches: EndedMatch[] = [];
  for (const { changes } of commits) {
    const logsEndings = changes.some(({ event }) => event.type === "MatchEnded");
    for (const change of changes) {
      const match = logsEndings ? loggedEnding(change) : derivedEnding(change, state);
      if (match) matches.push(Object.assign(match, { endedMs: timeMs, position, index: matches.length }));
    }
  }
  return matches;
}
