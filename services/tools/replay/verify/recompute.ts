// Decides logged commits again, and compares the results with the log.
import type { Event } from "../../../../shared/domain/events.ts";
import type { State } from "../../../../shared/domain/state.ts";
import { decide } from "../../../../shared/log/decide.ts";
import { assumeCommit } from "../../../../shared/log/fold.ts";
import type { Commit, LogRecord } from "../../../../shared/log/record.ts";
import { messageOf } from "../../../../shared/support/errors.ts";
import { getOwn, sameValue } from "../../../../shared/support/records.ts";
import { findForeignDecision, ownEventsOf, withMatchEndingsRecomputed } from "./authorship.ts";
import { type RecomputableRule, readOnlyRules, recomputable, uncheckableRules } from "./recomputable.ts";

export interface DecisionDifference {
  position: number;
  time: string;
  rule: string;
  entity: string;
  /** The first thing that differs. */
  message: string;
  recorded: Event[];
  recomputed: Event[];
}

/** An older version of the rule decided, and today's would decide otherwise. */
export interface RuleChange extends DecisionDifference {
  version: number;
  currentVersion: number;
}

export type CheckResult =
  | { is: "same"; rebuilt: boolean }
  | { is: "skipped"; why: string }
  | { is: "different"; difference: DecisionDifference }
  | { is: "changed"; change: RuleChange };

interface Mismatch {
  message: string;
  recomputed: Event[];
  /** The rule's answer to its caller. */
  result?: unknown;
}

const isObject = (value: unknown): value is Record<string, unknown> => typeof value === "object" && value !== null;

function firstDifference(recorded: unknown, recomputed: unknown, path: string): string {
  if (isObject(recorded) && isObject(recomputed)) {
    for (const key of new Set([...Object.keys(recorded), ...Object.keys(recomputed)])) {
      const left = getOwn(recorded, key);
      const right = getOwn(recomputed, key);
      if (!sameValue(left, right)) return firstDifference(left, right, `${path}.${key}`);
    }
  }
  const excerpt = (value: unknown) => JSON.stringify(value)?.slice(0, 200) ?? "absent";
  return `${path} is ${excerpt(recorded)} in the log, and ${excerpt(recomputed)} when recomputed`;
}

const eventTypes = (events: readonly Event[]): string =>
  [...new Set(events.map(({ type }) => type))].join(", ") || "nothing";

/** Says what first differs, or returns undefined if nothing does. */
function compare(recorded: Commit, recomputed: Commit | undefined): string | undefined {
  const events = recomputed?.events ?? [];
  if (eventTypes(recorded.events) !== eventTypes(events)) {
    return `the log has ${eventTypes(recorded.events)}, and the rule gives ${eventTypes(events)}`;
  }
  const field = (["events", "changes", "expect"] as const).find(
    (name) => !sameValue(recorded[name], recomputed?.[name]),
  );
  return field && firstDifference(recorded[field], recomputed?.[field], field);
}

function findMismatch(
  state: State,
  commit: Commit,
  { rule, rebuild, expectsNothing }: RecomputableRule,
): Mismatch | undefined {
  const failure = (message: string): Mismatch => ({ message, recomputed: [] });
  let { input } = commit;
  try {
    if (input === undefined) input = rebuild?.({ ...commit, events: ownEventsOf(commit) }, state);
  } catch (error) {
    return failure(`no input leads to these events: ${messageOf(error)}`);
  }
  try {
    const { commit: recomputed, result } = decide(state, rule, input as never, commit);
    const message = compare(commit, recomputed && expectsNothing ? { ...recomputed, expect: {} } : recomputed);
    return message ? { message, recomputed: recomputed?.events ?? [], result } : undefined;
  } catch (error) {
    return failure(`the rule fails on the recorded input: ${messageOf(error)}`);
  }
}

const countMatchEndings = (events: readonly Event[]): number =>
  events.filter(({ type }) => type === "MatchEnded").length;

function findWrongMatchEnding(state: State, commit: Commit): Mismatch | undefined {
  const recomputed = withMatchEndingsRecomputed(state, commit);
  if (sameValue(commit.events, recomputed)) return undefined;
  const logged = countMatchEndings(commit.events);
  const due = countMatchEndings(recomputed);
  const message =
    logged === due
      ? firstDifference(commit.events, recomputed, "events")
      : `the log has ${logged} MatchEnded, and the commit's other events call for ${due}`;
  return { message, recomputed };
}

/** A short value's pseudonym is longer than the value, so it can exceed a limit in bytes that the value met. */
const isRefusedForSize = ({ recomputed, result }: Mismatch): boolean =>
  recomputed.length === 0 && /\d bytes/.test(JSON.stringify(result) ?? "");

function checkCommit(state: State, commit: Commit, { position, timeMs }: LogRecord, isRedacted: boolean): CheckResult {
  const { rule: name, ruleVersion: version, events: recorded } = commit;
  const differenceOf = ({ message, recomputed }: Mismatch): DecisionDifference => {
    const time = new Date(timeMs).toISOString();
    return { position, time, rule: name, entity: recorded[0]?.entity ?? "", message, recorded, recomputed };
  };
  const violation = (message: string): CheckResult => ({
    is: "different",
    difference: differenceOf({ message, recomputed: [] }),
  });
  const skipped = (why: string): CheckResult => ({ is: "skipped", why });

  /** The ends of matches follow from a commit's other events, so they can be checked whatever its rule decides now. */
  const unlessMatchEndingIsWrong = (result: CheckResult): CheckResult => {
    const wrong = findWrongMatchEnding(state, commit);
    return wrong ? { is: "different", difference: differenceOf(wrong) } : result;
  };

  const foreignDecision = findForeignDecision(commit);
  if (foreignDecision) return violation(foreignDecision);
  if (readOnlyRules.has(name))
    return violation(`the log has ${eventTypes(recorded)}, and the rule never gives an event`);
  const entry = recomputable.get(name);
  if (!entry) {
    return unlessMatchEndingIsWrong(skipped(uncheckableRules.get(name) ?? "this release has no rule of that name"));
  }
  const currentVersion = entry.rule.version;
  if (version > currentVersion) {
    return skipped(`version ${version} of the rule decided, and this release has only ${currentVersion}; upgrade it`);
  }
  const mismatch = findMismatch(state, commit, entry);
  if (!mismatch) return { is: "same", rebuilt: commit.input === undefined };
  if (isRedacted && isRefusedForSize(mismatch)) {
    return skipped("the archive is redacted, and its pseudonyms pass a size limit that the real values may have kept");
  }
  const difference = differenceOf(mismatch);
  if (version < currentVersion) {
    return unlessMatchEndingIsWrong({ is: "changed", change: { ...difference, version, currentVersion } });
  }
  return { is: "different", difference };
}

/** Decides a record's commits again as their writer did: from `state`, each on top of the one before. */
export const recompute = (state: State, record: LogRecord, isRedacted: boolean): CheckResult[] =>
  state.tentatively(() =>
    record.commits.map((commit, index) => {
      const result = checkCommit(state, commit, record, isRedacted);
      if (index < record.commits.length - 1) assumeCommit(state, commit);
      return result;
    }),
  );
