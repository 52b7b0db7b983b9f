// `replay --verify`, which recomputes the recorded decisions and reports those that differ.
import { UserError } from "../../../../shared/support/errors.ts";
import { escapeControls } from "../../../../shared/support/quote.ts";
import type { OverdueDecision } from "../../replay/verify/overdue.ts";
import { type Verification, verifyRecording } from "../../replay/verify/verify.ts";
import type { GlobalOptions } from "../endpoints.ts";
import { print, printData } from "../output.ts";
import { openRecording } from "../recordings.ts";

interface VerifyOptions extends GlobalOptions {
  output?: string;
}

const OVERDUE_PHRASES: Record<OverdueDecision["outcome"], string> = {
  late: "was logged only after",
  lapsed: "was not logged, and its reason went away after",
  missing: "is still not logged after",
};

const sum = (counts: number[]): number => counts.reduce((total, count) => total + count, 0);

/** A report lists only the first few findings of each kind. */
const omittedLine = (count: number, listed: unknown[]): string[] =>
  count > listed.length ? [`… and ${count - listed.length} more`] : [];

function findingLines(report: Verification): string[] {
  const { differences, differenceCount, changed, changedCount, overdue, overdueCount } = report;
  return [
    ...differences.map(
      ({ position, time, entity, rule, message }) =>
        `DIFFERS  position ${position}, ${time}, ${entity}, rule ${rule}: ${message}`,
    ),
    ...omittedLine(differenceCount, differences),
    ...changed.map(
      ({ position, time, entity, rule, version, currentVersion, message }) =>
        `CHANGED  position ${position}, ${time}, ${entity}, rule ${rule} ` +
        `(version ${version} then, ${currentVersion} now): ${message}`,
    ),
    ...omittedLine(changedCount, changed),
    ...overdue.map(
      ({ position, time, entity, type, outcome, seconds }) =>
        `OVERDUE  position ${position}, ${time}, ${entity}: ${type} was due, and ${OVERDUE_PHRASES[outcome]} ${seconds} s`,
    ),
    ...omittedLine(overdueCount, overdue),
  ];
}

function summaryLines(report: Verification): string[] {
  const { checkedCount, rebuiltCount, verified, skippedCount, skipped } = report;
  const rules = Object.entries(verified).map(([rule, count]) => `${rule} ${count}`);
  const ruleList = rules.length > 0 ? ` (${rules.join(", ")})` : "";
  const lines = [`Verified ${sum(Object.values(verified))} decisions${ruleList}.`];
  if (rebuiltCount > 0) lines.push(`For ${rebuiltCount} of them, the input was rebuilt from the logged events.`);
  for (const reason of new Set(skipped.map(({ why }) => why))) {
    const entries = skipped.filter(({ why }) => why === reason);
    const names = entries.map(({ rule, count }) => `${rule} ${count}`).join(", ");
    lines.push(`Skipped ${sum(entries.map(({ count }) => count))} (${names}): ${reason}.`);
  }
  lines.push(
    `Checked ${checkedCount} of ${checkedCount + skippedCount} commits. Not checked: ${skippedCount}.`,
    `Differences: ${report.differenceCount}. Overdue: ${report.overdueCount}. Changed rules: ${report.changedCount}.`,
  );
  return lines;
}

export async function verify(file: string | undefined, options: VerifyOptions): Promise<void> {
  const report = await verifyRecording(await openRecording(file, options));
  if (options.output === "json" || options.output === "yaml") {
    await printData(report, options.output);
  } else {
    // Line breaks are escaped too, so that text from the log cannot forge a line of the report.
    for (const line of [...findingLines(report), ...summaryLines(report)]) await print(escapeControls(line));
  }
  if (report.ok) return;
  const [first] = report.differences;
  if (first) throw new UserError(`the log does not follow from the rules, first at position ${first.position}`);
  const isOnCanary = report.overdue.some(({ type, outcome }) => outcome === "missing" && type.startsWith("Canary"));
  throw new UserError(`a ${isOnCanary ? "canary" : "migration"} decision that was due is missing`);
}
