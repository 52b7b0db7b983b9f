import { UserError } from "../../../../shared/support/errors.ts";
import { escapeControls } from "../../../../shared/support/terminal.ts";
import type { Overdue } from "../../replay/verify/overdue.ts";
import { type Verification, verifyRecording } from "../../replay/verify/verify.ts";
import type { GlobalOptions } from "../endpoints.ts";
import { print, printData } from "../output.ts";
import { openRecording } from "../recordings.ts";

export interface VerifyOptions extends GlobalOptions {
  output?: string;
}

const OUTCOMES: Record<Overdue["outcome"], string> = {
  late: "was logged only after",
  lapsed: "was not logged, and its reason went away after",
  missing: "is still not logged after",
};

const total = (counts: number[]): number => counts.reduce((sum, count) => sum + count, 0);
const andMore = (all: number, listed: unknown[]): string[] =>
  all > listed.length ? [`… and ${all - listed.length} more`] : [];

function findings(report: Verification): string[] {
  const { differences, differenceCount, changed, changedCount, overdue, overdueCount } = report;
  return [
    ...differences.map(
      ({ position, time, entity, rule, message }) =>
        `DIFFERS  position ${position}, ${time}, ${entity}, rule ${rule}: ${message}`,
    ),
    ...andMore(differenceCount, differences),
    ...changed.map(
      ({ position, time, entity, rule, version, currentVersion, message }) =>
        `CHANGED  position ${position}, ${time}, ${entity}, rule ${rule} ` +
        `(version ${version} then, ${currentVersion} now): ${message}`,
    ),
    ...andMore(changedCount, changed),
    ...overdue.map(
      ({ position, time, entity, type, outcome, seconds }) =>
        `OVERDUE  position ${position}, ${time}, ${entity}: ${type} was due, and ${OUTCOMES[outcome]} ${seconds} s`,
    ),
    ...andMore(overdueCount, overdue),
  ];
}

function totals(report: Verification): string[] {
  const { checkedCount, rebuiltCount, verified, skippedCount, skipped } = report;
  const rules = Object.entries(verified).map(([rule, count]) => `${rule} ${count}`);
  const skips = [...new Set(skipped.map(({ why }) => why))].map((why) => {
    const alike = skipped.filter((entry) => entry.why === why);
    const names = alike.map(({ rule, count }) => `${rule} ${count}`).join(", ");
    return `Skipped ${total(alike.map(({ count }) => count))} (${names}): ${why}.`;
  });
  return [
    `Verified ${total(Object.values(verified))} decisions${rules.length > 0 ? ` (${rules.join(", ")})` : ""}.`,
    ...(rebuiltCount > 0 ? [`For ${rebuiltCount} of them, the input was rebuilt from the logged events.`] : []),
    ...skips,
    `Checked ${checkedCount} of ${checkedCount + skippedCount} commits. Not checked: ${skippedCount}.`,
    `Differences: ${report.differenceCount}. Overdue: ${report.overdueCount}. Changed rules: ${report.changedCount}.`,
  ];
}

export async function verify(file: string | undefined, options: VerifyOptions): Promise<void> {
  const report = await verifyRecording(await openRecording(file, options));
  if (options.output === "json" || options.output === "yaml") await printData(report, options.output);
  else for (const line of [...findings(report), ...totals(report)]) await print(escapeControls(line));
  if (report.ok) return;
  const [first] = report.differences;
  throw new UserError(
    first
      ? `the log does not follow from the rules, first at position ${first.position}`
      : "a migration decision that was due is missing",
  );
}
