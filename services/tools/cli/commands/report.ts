import { countOf } from "../../../../shared/domain/describe-evidence.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { parseUntil } from "../../replay/moment.ts";
import { type Report, reportOn } from "../../replay/report.ts";
import { parsePolicies } from "../../replay/what-if/policies.ts";
import type { GlobalOptions } from "../endpoints.ts";
import { print, printData, table } from "../output.ts";
import { openRecording } from "../recordings.ts";

export interface ReportOptions extends GlobalOptions {
  set?: string[];
  at?: string;
  output?: "json" | "yaml";
}

const OUTCOMES = { kept: "kept", endedToo: "ended too", unknown: "unknown" };

const matchCount = (count: number): string => `${count} ${count === 1 ? "match" : "matches"}`;
const toTheSecond = (time: string | undefined): string => `${time?.slice(0, 19)}Z`;

function findings({ matches, kept, endedToo, unknown }: Report): string[] {
  if (matches.length === 0) return ['Agones ended no match for "Node migration occurred".'];
  const rows = matches.map(({ namespace, gameServer, node, endedTime, cause, outcome, why }) => [
    ...[namespace, gameServer, node, toTheSecond(endedTime) + (cause === "inferred" ? "*" : "")],
    ...[OUTCOMES[outcome], why],
  ]);
  return [
    `Agones ended ${matchCount(matches.length)} for "Node migration occurred".`,
    `This policy would have kept ${kept} and ended ${endedToo} too; for ${unknown} the evidence does not say.`,
    "",
    table([["NAMESPACE", "NAME", "NODE", "ENDED", "THIS POLICY", "EVIDENCE"], ...rows]),
  ];
}

function notes(report: Report): string[] {
  const { matches, idleServersEnded, unexplainedMatches, otherMatchesLost, policy, startTime, endTime } = report;
  const settings = Object.entries(policy).map(([name, value]) => `migration.${name}=${value}`);
  return [
    matches.some(({ cause }) => cause === "inferred") &&
      "* No Event from Agones was seen. The server became Unhealthy while its node lacked its address.",
    idleServersEnded > 0 && `For the same reason it ended ${countOf(idleServersEnded, "server")} without a match.`,
    unexplainedMatches > 0 && `It made ${matchCount(unexplainedMatches)} Unhealthy for a reason that was not recorded.`,
    otherMatchesLost > 0 &&
      `This policy would have ended ${matchCount(otherMatchesLost)} that Agones did not; \`replay --set\` lists them.`,
    `Policy: ${settings.join(" ")}`,
    `Evidence: from ${startTime ? toTheSecond(startTime) : "the log's start"} to ${toTheSecond(endTime)}`,
  ].filter((line) => line !== false);
}

export async function report(file: string | undefined, options: ReportOptions): Promise<void> {
  const { set = [], at, output, namespace } = options;
  const [overrides = {}, ...others] = parsePolicies(set);
  if (others.length > 0) throw new UserError("--set: a report is on one policy; `replay --set` compares several");
  const until = at === undefined ? {} : parseUntil(at);
  const found = await reportOn(await openRecording(file, options), overrides, { until, namespace });
  await (output ? printData(found, output) : print([...findings(found), "", ...notes(found)].join("\n")));
}
