import type { Event } from "../../../../shared/domain/events.ts";
import type { State } from "../../../../shared/domain/state.ts";
import { decide } from "../../../../shared/log/decide.ts";
import { assumeCommit } from "../../../../shared/log/fold.ts";
import type { Commit, LogRecord } from "../../../../shared/log/record.ts";
import { messageOf } from "../../../../shared/support/errors.ts";
import { own, sameValue } from "../../../../shared/support/records.ts";
import { migrationControllers } from "../../../migration/rules/migration.ts";
import { neverCommit, plainFacts, type Recomputable, recomputable } from "./recomputable.ts";

export interface Difference {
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
export interface RuleChange extends Difference {
  version: number;
  currentVersion: number;
}

export type Finding =
  | { is: "same"; rebuilt: boolean }
  | { is: "skipped"; why: string }
  | { is: "different"; difference: Difference }
  | { is: "changed"; change: RuleChange };

interface Mismatch {
  message: string;
  recomputed: Event[];
  /** The rule's answer to its caller. */
  result?: unknown;
}

const MIGRATION_RULES = new Set(migrationControllers.map(({ rule }) => rule.name));

const isObject = (value: unknown): value is Record<string, unknown> => typeof value === "object" && value !== null;

function firstDifference(recorded: unknown, recomputed: unknown, path: string): string {
  if (isObject(recorded) && isObject(recomputed)) {
    for (const key of new Set([...Object.keys(recorded), ...Object.keys(recomputed)])) {
      const left = own(recorded, key);
      const right = own(recomputed, key);
      if (!sameValue(left, right)) return firstDifference(left, right, `${path}.${key}`);
    }
  }
  const shown = (value: unknown) => JSON.stringify(value)?.slice(0, 200) ?? "absent";
  return `${path} is ${shown(recorded)} in the log, and ${shown(recomputed)} when recomputed`;
}

const summary = (events: readonly Event[]): string =>
  [...new Set(events.map(({ type }) => type))].join(", ") || "nothing";

function compare(recorded: Commit, recomputed: Commit | undefined): string | undefined {
  const events = recomputed?.events ?? [];
  if (summary(recorded.events) !== summary(events)) {
    return `the log has ${summary(recorded.events)}, and the rule gives ${summary(events)}`;
  }
  const field = (["events", "changes", "expect"] as const).find(
    (name) => !sameValue(recorded[name], recomputed?.[name]),
  );
  return field && firstDifference(recorded[field], recomputed?.[field], field);
}

function mismatchOf(state: State, commit: Commit, { rule, rebuild, expectsNothing }: Recomputable) {
  const failure = (message: string): Mismatch => ({ message, recomputed: [] });
  let { input } = commit;
  try {
    if (input === undefined) input = rebuild?.(commit, state);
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

/** A short value's pseudonym is longer than the value, so it can pass a limit in bytes that the value kept. */
const isRefusedForSize = ({ recomputed, result }: Mismatch): boolean =>
  recomputed.length === 0 && /\d bytes/.test(JSON.stringify(result) ?? "");

function check(state: State, commit: Commit, { position, timeMs }: LogRecord, isRedacted: boolean): Finding {
  const { rule: name, ruleVersion: version, events: recorded } = commit;
  const differenceOf = ({ message, recomputed }: Mismatch): Difference => {
    const time = new Date(timeMs).toISOString();
    return { position, time, rule: name, entity: recorded[0]?.entity ?? "", message, recorded, recomputed };
  };
  const forbidden = (message: string): Finding => ({
    is: "different",
    difference: differenceOf({ message, recomputed: [] }),
  });
  const skipped = (why: string): Finding => ({ is: "skipped", why });

  const verdict = recorded.find(({ type }) => type.startsWith("Migration"));
  if (verdict && !MIGRATION_RULES.has(name)) return forbidden(`${verdict.type} was not decided by a migration rule`);
  if (neverCommit.has(name)) return forbidden(`the log has ${summary(recorded)}, and the rule never gives an event`);
  const entry = recomputable.get(name);
  if (!entry) return skipped(plainFacts.get(name) ?? "this release has no rule of that name");
  const currentVersion = entry.rule.version;
  if (version > currentVersion) {
    return skipped(`version ${version} of the rule decided, and this release has only ${currentVersion}; upgrade it`);
  }
  const mismatch = mismatchOf(state, commit, entry);
  if (!mismatch) return { is: "same", rebuilt: commit.input === undefined };
  if (isRedacted && isRefusedForSize(mismatch)) {
    return skipped("the archive is redacted, and its pseudonyms pass a size limit that the real values may have kept");
  }
  const difference = differenceOf(mismatch);
  if (version < currentVersion) return { is: "changed", change: { ...difference, version, currentVersion } };
  return { is: "different", difference };
}

/** Decides a record's commits again as their writer did: from `state`, each on top of the one before. */
export const recompute = (state: State, record: LogRecord, isRedacted: boolean): Finding[] =>
  state.tentatively(() =>
    record.commits.map((commit, index) => {
      const finding = check(state, commit, record, isRedacted);
      if (index < record.commits.length - 1) assumeCommit(state, commit);
      return finding;
    }),
  );
