// Selects matches by their labels, their place, their outcome and their time.
import { type LabelSelector, matchesLabels } from "../agones/selectors.ts";
import { UserError } from "../support/errors.ts";
import { quote } from "../support/quote.ts";
import { MATCH_OUTCOMES, type Match } from "./match-view.ts";
import type { MatchOutcome } from "./matches.ts";

/** The fields that a filter can require to have one value. */
export const EXACT_FIELDS = ["server", "node", "fleet", "outcome", "namespace"] as const;

/** A match must meet every condition that is given. */
export interface MatchFilter extends Partial<Pick<Match, (typeof EXACT_FIELDS)[number]>> {
  selector: LabelSelector;
  sinceMs?: number;
  untilMs?: number;
}

/** A filter for a caller who may see only some namespaces. */
export interface ScopedMatchFilter extends MatchFilter {
  namespaces?: string[];
}

/** Takes any case, and `cut-short`. */
export function parseOutcome(text: string): MatchOutcome {
  const wanted = text.toLowerCase().replace(/[-_ ]/g, "");
  const outcome = MATCH_OUTCOMES.find((candidate) => candidate.toLowerCase() === wanted);
  if (outcome) return outcome;
  throw new UserError(`there is no outcome ${quote(text)}; choose from ${MATCH_OUTCOMES.join(", ")}`);
}

export const overlapsPeriod = (startedMs: number, endedMs: number, filter: MatchFilter): boolean =>
  startedMs <= (filter.untilMs ?? Infinity) && endedMs >= (filter.sinceMs ?? -Infinity);

/** A running match counts as lasting until `nowMs`. */
export const isWantedMatch = (match: Match, filter: ScopedMatchFilter, nowMs: number): boolean =>
  overlapsPeriod(match.startedMs, match.endedMs ?? nowMs, filter) &&
  EXACT_FIELDS.every((field) => filter[field] === undefined || filter[field] === match[field]) &&
  (filter.namespaces === undefined || filter.namespaces.includes(match.namespace)) &&
  matchesLabels(filter.selector, match.labels);
