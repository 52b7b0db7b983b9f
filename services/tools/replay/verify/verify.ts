// `matchyard verify`: checks that each logged decision is the one that its rule gives, and that none is missing.
import { foldRecord } from "../../../../shared/log/fold.ts";
import type { LogRecord } from "../../../../shared/log/record.ts";
import type { Recording } from "../recording.ts";
import { type OverdueDecision, OverdueWatch } from "./overdue.ts";
import { type CheckResult, type DecisionDifference, type RuleChange, recompute } from "./recompute.ts";

/** A decision lands a little after the state that it read, so the fold trails the reading by this many commits. */
const LOOKAHEAD_COMMITS = 20_000;
/** This many differences, changed rules and overdue decisions are listed. The rest are only counted. */
const MAX_LISTED = 1_000;

export interface Verification {
  /** Nothing differs, and no decision that was due is missing. A late one, or a missing read, is only reported. */
  ok: boolean;
  /** Commits that were decided again, whatever came of it. With `skippedCount`, that is all of them. */
  checkedCount: number;
  /** Of those that came out the same, how many had their input rebuilt from their own events. */
  rebuiltCount: number;
  /** Decisions that came out the same, by rule. */
  verified: Record<string, number>;
  skippedCount: number;
  skipped: { rule: string; why: string; count: number }[];
  differenceCount: number;
  differences: DecisionDifference[];
  changedCount: number;
  /** These do not make the verification fail. */
  changed: RuleChange[];
  overdueCount: number;
  overdue: OverdueDecision[];
}

function addResult(report: Verification, rule: string, result: CheckResult): void {
  if (result.is === "skipped") report.skippedCount += 1;
  else report.checkedCount += 1;
  switch (result.is) {
    case "same":
      report.verified[rule] = (report.verified[rule] ?? 0) + 1;
      if (result.rebuilt) report.rebuiltCount += 1;
      break;
    case "skipped": {
      const earlier = report.skipped.find((entry) => entry.rule === rule && entry.why === result.why);
      if (earlier) earlier.count += 1;
      else report.skipped.push({ rule, why: result.why, count: 1 });
      break;
    }
    case "changed":
      report.changedCount += 1;
      if (report.changedCount <= MAX_LISTED) report.changed.push(result.change);
      break;
    case "different":
      report.ok = false;
      report.differenceCount += 1;
      if (report.differenceCount <= MAX_LISTED) report.differences.push(result.difference);
      break;
    default:
      result satisfies never;
  }
}

/** Recomputes each decision, void ones too, from the very state and inputs that its writer had. */
export async function verifyRecording(recording: Recording, lookahead = LOOKAHEAD_COMMITS): Promise<Verification> {
  const state = recording.base;
  const report: Verification = {
    ok: true,
    checkedCount: 0,
    rebuiltCount: 0,
    verified: {},
    skippedCount: 0,
    skipped: [],
    differenceCount: 0,
    differences: [],
    changedCount: 0,
    changed: [],
    overdueCount: 0,
    overdue: [],
  };
  const watch = new OverdueWatch(state, (overdue) => {
    if (overdue.outcome === "missing" && overdue.type !== "NodeRead") report.ok = false;
    report.overdueCount += 1;
    if (report.overdueCount <= MAX_LISTED) report.overdue.push(overdue);
  });
  /** The records that have been read and not yet folded, in order. */
  const unfolded = new Set<LogRecord>();
  let unfoldedCommits = 0;
  /** Records that wait to be checked, by the position of the state that their writer decided from. */
  const uncheckedByPosition = new Map<number, LogRecord[]>();

  function addResults({ commits }: LogRecord, results: CheckResult[]): void {
    for (const [index, { rule }] of commits.entries()) {
      const result = results[index];
      if (result) addResult(report, rule, result);
    }
  }

  /** Before each record is folded, checks those that were decided from the state as it is. */
  function foldUntil(commitsLeft: number): void {
    for (const record of unfolded) {
      if (unfoldedCommits <= commitsLeft) return;
      for (const unchecked of uncheckedByPosition.get(state.position) ?? []) {
        addResults(unchecked, recompute(state, unchecked, recording.redacted));
      }
      uncheckedByPosition.delete(state.position);
      watch.observe(state, foldRecord(state, record));
      unfolded.delete(record);
      unfoldedCommits -= record.commits.length;
    }
  }

  for await (const record of recording.records) {
    // A writer cannot have read beyond its own record. One that claims so is checked against the last state before it.
    const read = Math.min(record.commits[0]?.read ?? state.position, record.position - 1);
    if (read >= state.position) {
      uncheckedByPosition.set(read, [...(uncheckedByPosition.get(read) ?? []), record]);
    } else {
      for (const { rule } of record.commits) {
        addResult(report, rule, { is: "skipped", why: "the state that it read lies too far back" });
      }
    }
    unfolded.add(record);
    unfoldedCommits += record.commits.length;
    foldUntil(lookahead);
  }
  // Not 0, because the last records may hold no commits.
  foldUntil(-1);
  watch.finish(state, Math.max(state.timeMs, recording.endMs));
  return report;
}
