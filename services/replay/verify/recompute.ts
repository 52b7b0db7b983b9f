import type { Event } from "../../../shared/domain/events.ts";
import type { State } from "../../../shared/domain/state.ts";
import { decide } from "../../../shared/log/decide.ts";
import { assumeCommit } from "../../../shared/log/fold.ts";
import type { Commit, LogRecord } from "../../../shared/log/record.ts";
import { messageOf } from "../../../shared/support/errors.ts";
import { own, sameValue } from "../../../shared/support/records.ts";
import { recomputable } from "./recomputable.ts";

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

export type Finding = { is: "same" } | { is: "skipped"; why: string } | { is: "different"; difference: Difference };

const isObject = (value: unknown): value is Record<string, unknown> => typeof value === "object" && value !== null;

function firstDifference(recorded: unknown, recomputed: unknown, path: string): string {
  if (isObject(recorded) && isObject(recomputed)) {
    for (const key of new Set([...Object.keys(recorded), ...Object.keys(recomputed)])) {
      const [left, right] = [own(recorded, key), own(recomputed, key)];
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

function check(state: State, commit: Commit, { position, timeMs }: LogRecord): Finding {
  const different = (message: string, recomputed: Event[] = []): Finding => {
    const [time, entity] = [new Date(timeMs).toISOString(), commit.events[0]?.entity ?? ""];
    return {
      is: "different",
      difference: { position, time, rule: commit.rule, entity, message, recorded: commit.events, recomputed },
    };
  };
  const rule = recomputable.get(commit.rule);
  if (!rule) {
    const verdict = commit.events.find(({ type }) => type.startsWith("Migration"));
    if (verdict) return different(`${verdict.type} was not decided by a migration rule`);
    return { is: "skipped", why: "it records a fact or a request, with nothing to recompute it from" };
  }
  if (rule.version !== commit.ruleVersion) {
    return {
      is: "skipped",
      why: `version ${commit.ruleVersion} of the rule decided, and this is version ${rule.version}`,
    };
  }
  try {
    const { commit: recomputed } = decide(state, rule, commit.input as never, commit);
    const message = compare(commit, recomputed);
    return message ? different(message, recomputed?.events) : { is: "same" };
  } catch (error) {
    return different(`the rule fails on the recorded input: ${messageOf(error)}`);
  }
}

/** Decides a record's commits again as their writer did: from `state`, each on top of the one before. */
export const recompute = (state: State, record: LogRecord): Finding[] =>
  state.tentatively(() =>
    record.commits.map((commit, index) => {
      const finding = check(state, commit, record);
      if (index < record.commits.length - 1) assumeCommit(state, commit);
      return finding;
    }),
  );
