import { foldRecord } from "../../../../shared/log/fold.ts";
import type { LogRecord } from "../../../../shared/log/record.ts";
import type { Recording } from "../recording.ts";
import { type Overdue, OverdueWatch } from "./overdue.ts";
import { type Difference, type Finding, type RuleChange, recompute } from "./recompute.ts";

/** A decision lands a little after the state that it read, so the fold trails the reading by this many commits. */
export const LOOKAHEAD_COMMITS = 20_000;
/** Of differences, of changed rules and of overdue decisions. The rest are only counted. */
export const MAX_LISTED = 1_000;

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
  differences: Difference[];
  changedCount: number;
  /** They are no failure. */
  changed: RuleChange[];
  overdueCount: number;
  overdue: Overdue[];
}

function note(report: Verification, rule: string, finding: Finding): void {
  report[finding.is === "skipped" ? "skippedCount" : "checkedCount"] += 1;
  switch (finding.is) {
    case "same":
      report.verified[rule] = (report.verified[rule] ?? 0) + 1;
      if (finding.rebuilt) report.rebuiltCount += 1;
      break;
    case "skipped": {
      const earlier = report.skipped.find((entry) => entry.rule === rule && entry.why === finding.why);
      if (earlier) earlier.count += 1;
      else report.skipped.push({ rule, why: finding.why, count: 1 });
      break;
    }
    case "changed":
      if (++report.changedCount <= MAX_LISTED) report.changed.push(finding.change);
      break;
    case "different":
      report.ok = false;
      if (++report.differenceCount <= MAX_LISTED) report.differences.push(finding.difference);
      break;
    default:
      finding satisfies never;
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
    if (++report.overdueCount <= MAX_LISTED) report.overdue.push(overdue);
  });
  const ahead = new Set<LogRecord>();
  const byPositionRead = new Map<number, LogRecord[]>();
  let commitsAhead = 0;

  const noteAll = (record: LogRecord, findingFor: (index: number) => Finding | undefined) => {
    for (const [index, { rule }] of record.commits.entries()) {
      const finding = findingFor(index);
      if (finding) note(report, rule, finding);
    }
  };
  const advanceTo = (commitsLeft: number) => {
    for (const record of ahead) {
      if (commitsAhead <= commitsLeft) return;
      for (const decided of byPositionRead.get(state.position) ?? []) {
        const findings = recompute(state, decided, recording.redacted);
        noteAll(decided, (index) => findings[index]);
      }
      byPositionRead.delete(state.position);
      watch.observe(state, foldRecord(state, record));
      ahead.delete(record);
      commitsAhead -= record.commits.length;
    }
  };

  for await (const record of recording.records) {
    // Nothing can have been read from beyond its own record. One that claims so fails against the last state before it.
    const read = Math.min(record.commits[0]?.read ?? state.position, record.position - 1);
    if (read >= state.position) byPositionRead.set(read, [...(byPositionRead.get(read) ?? []), record]);
    else noteAll(record, () => ({ is: "skipped", why: "the state that it read lies too far back" }));
    ahead.add(record);
    commitsAhead += record.commits.length;
    advanceTo(lookahead);
  }
  advanceTo(-1);
  watch.finish(state, Math.max(state.timeMs, recording.endMs));
  return report;
}
