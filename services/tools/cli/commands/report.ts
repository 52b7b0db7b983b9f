import { pluralize } from "../../../../shared/domain/describe.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { parseUntil } from "../../replay/recording.ts";
import { reportOn, type ShadowReport } from "../../replay/report.ts";
import { parsePolicies } from "../../replay/what-if/policies.ts";
import type { GlobalOptions } from "../endpoints.ts";
import { countMatches, print, printData, table } from "../output.ts";
import { openRecording } from "../recordings.ts";

interface ReportOptions extends GlobalOptions {
  set?: string[];
  at?: string;
  output?: "json" | "yaml";
}

const OUTCOME_LABELS = { kept: "kept", endedToo: "ended too", unknown: "unknown" };

const withoutMilliseconds = (time: string | undefined): string => `${time?.slice(0, 19)}Z`;

function findingLines({ matches, kept, endedToo, unknown }: ShadowReport): string[] {
  if (matches.length === 0) return ['Agones ended no match for "Node migration occurred".'];
  const rows = matches.map(({ namespace, gameServer, node, endedTime, cause, outcome, why }) => [
    namespace,
    gameServer,
    node,
    withoutMilliseconds(endedTime) + (cause === "inferred" ? "*" : ""),
    OUTCOME_LABELS[outcome],
    why,
  ]);
  // A reservation is no match, but it may have players, so it is listed too.
  const reserved = matches.filter(({ state }) => state === "Reserved").length;
  const andReserved = reserved > 0 ? ` and ${pluralize(reserved, "Reserved server")}` : "";
  return [
    `Agones ended ${countMatches(matches.length - reserved)}${andReserved} for "Node migration occurred".`,
    `This policy would have kept ${kept} and ended ${endedToo} too; for ${unknown} the evidence does not say.`,
    "",
    table([["NAMESPACE", "NAME", "NODE", "ENDED", "THIS POLICY", "EVIDENCE"], ...rows]),
  ];
}

function footnoteLines(report: ShadowReport): string[] {
  const { matches, idleServersEnded, unexplainedMatches, otherMatchesLost, policy, startTime, endTime } = report;
  const lines: string[] = [];
  if (matches.some(({ cause }) => cause === "inferred")) {
    lines.push("* No Event from Agones was seen. The server became Unhealthy while its node lacked its address.");
  }
  if (idleServersEnded > 0) {
    lines.push(`For the same reason it ended ${pluralize(idleServersEnded, "server")} without a match.`);
  }
  if (unexplainedMatches > 0) {
    lines.push(`It made ${countMatches(unexplainedMatches)} Unhealthy for a reason that was not recorded.`);
  }
  if (otherMatchesLost > 0) {
    const lost = countMatches(otherMatchesLost);
    lines.push(`This policy would have ended ${lost} that Agones did not; \`replay --set\` lists them.`);
  }
  const settings = Object.entries(policy).map(([name, value]) => `migration.${name}=${value}`);
  lines.push(`Policy: ${settings.join(" ")}`);
  const start = startTime ? withoutMilliseconds(startTime) : "the log's start";
  lines.push(`Evidence: from ${start} to ${withoutMilliseconds(endTime)}`);
  return lines;
}

export async function report(file: string | undefined, options: ReportOptions): Promise<void> {
  const { set = [], at, output, namespace } = options;
  const [overrides = {}, ...others] = parsePolicies(set);
  if (others.length > 0) throw new UserError("--set: a report is on one policy; `replay --set` compares several");
  const until = at === undefined ? {} : parseUntil(at);
  const recording = await openRecording(file, options);
  const result = await reportOn(recording, overrides, { until, namespace });
  if (output) await printData(result, output);
  else await print([...findingLines(result), "", ...footnoteLines(result)].join("\n"));
}
