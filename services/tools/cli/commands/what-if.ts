import { parseUntil } from "../../replay/moment.ts";
import { caveats } from "../../replay/what-if/caveats.ts";
import type { Difference, Fate } from "../../replay/what-if/fates.ts";
import { parsePolicies } from "../../replay/what-if/policies.ts";
import { type Outcome, replayUnder } from "../../replay/what-if/what-if.ts";
import type { GlobalOptions } from "../endpoints.ts";
import { print, printData, table } from "../output.ts";
import { openRecording } from "../recordings.ts";

export interface WhatIfOptions extends GlobalOptions {
  set: string[];
  at?: string;
  output?: "json" | "yaml" | "wide";
}

const counted = (count: number, one: string, many = `${one}s`): string => `${count} ${count === 1 ? one : many}`;

const describeFate = (state: string, { time, suspicionOpen }: Fate): string =>
  time ? `${state} at ${time.slice(0, 19)}Z` : suspicionOpen ? `${state}, still suspected` : state;

function differenceTable(differences: Difference[], wide: boolean): string {
  const header = ["NAMESPACE", "NAME", "NODE", "RECORDED", "REPLAYED", "MATCH", "ASSUMED READS"];
  const rows = differences.map(({ namespace, gameServer, node, recorded, replayed, match, assumedReads, details }) => [
    ...[namespace, gameServer, node],
    ...[describeFate(recorded, details.recorded), describeFate(replayed, details.replayed)],
    ...[match ?? "-", assumedReads],
    ...(wide ? [details.replayed.message ?? details.recorded.message] : []),
  ]);
  return table([wide ? [...header, "WHY"] : header, ...rows]);
}

function describeOutcome({ differences, matchesSaved, matchesLost, unknown }: Outcome, wide: boolean): string[] {
  if (differences.length === 0) return ["No server's fate differs."];
  const servers = counted(differences.length, "server differs", "servers differ");
  const matches = `${counted(matchesSaved, "match", "matches")} saved, ${matchesLost} lost`;
  return [differenceTable(differences, wide), "", `${servers}: ${matches}, ${unknown} unknown.`];
}

function sweepTable(outcomes: Outcome[]): string {
  const keys = Object.keys(outcomes[0]?.settings ?? {}).map((name) => `migration.${name}`);
  return table([
    [...keys, "DIFFERENCES", "MATCHES SAVED", "MATCHES LOST", "UNKNOWN", "ASSUMED READS"],
    ...outcomes.map(({ settings, differences, matchesSaved, matchesLost, unknown, assumedReads }) => [
      ...Object.values(settings),
      ...[differences.length, matchesSaved, matchesLost, unknown, assumedReads],
    ]),
  ]);
}

export async function whatIf(file: string | undefined, options: WhatIfOptions): Promise<void> {
  const { set, at, output, namespace } = options;
  const policies = parsePolicies(set);
  const until = at === undefined ? {} : parseUntil(at);
  const result = await replayUnder(await openRecording(file, options), policies, { until, namespace });
  const { outcomes, endMs, ...evidence } = result;
  const only = outcomes.length === 1 ? outcomes[0] : undefined;
  if (output === "json" || output === "yaml") {
    const found = only ?? {
      differences: outcomes.flatMap(({ settings, differences }) => differences.map((one) => ({ ...one, settings }))),
      sweep: outcomes.map(({ differences, ...counts }) => ({ ...counts, differences: differences.length })),
    };
    return printData({ ...found, ...evidence, endTime: new Date(endMs).toISOString() }, output);
  }
  const lines = only ? describeOutcome(only, output === "wide") : [sweepTable(outcomes)];
  await print([...lines, ...caveats(result)].join("\n"));
}
