// `replay --set`, which shows what other settings would have done to the recorded servers or canaries.
import { parseUntil } from "../../replay/recording.ts";
import { replayCanaries } from "../../replay/what-if/canary-what-if.ts";
import type { ServerDifference, ServerOutcome } from "../../replay/what-if/divergences.ts";
import { parseWhatIf } from "../../replay/what-if/policies.ts";
import { caveats, type PolicyResult, replayUnder } from "../../replay/what-if/what-if.ts";
import type { GlobalOptions } from "../endpoints.ts";
import { countMatches, print, printData, table } from "../output.ts";
import { openRecording } from "../recordings.ts";
import { printCanaryWhatIf } from "./canary-what-if.ts";

interface WhatIfOptions extends GlobalOptions {
  set: string[];
  at?: string;
  output?: "json" | "yaml" | "wide";
}

function describeFate(state: string, { time, suspicionOpen }: ServerOutcome): string {
  if (time) return `${state} at ${time.slice(0, 19)}Z`;
  return suspicionOpen ? `${state}, still suspected` : state;
}

function differenceTable(differences: ServerDifference[], wide: boolean): string {
  const headings = ["NAMESPACE", "NAME", "NODE", "RECORDED", "REPLAYED", "MATCH", "ASSUMED READS"];
  if (wide) headings.push("WHY");
  const rows = differences.map(({ namespace, gameServer, node, recorded, replayed, match, assumedReads, details }) => {
    const row = [
      namespace,
      gameServer,
      node,
      describeFate(recorded, details.recorded),
      describeFate(replayed, details.replayed),
      match ?? "-",
      assumedReads,
    ];
    return wide ? [...row, details.replayed.message ?? details.recorded.message] : row;
  });
  return table([headings, ...rows]);
}

function outcomeLines({ differences, matchesSaved, matchesLost, unknown }: PolicyResult, wide: boolean): string[] {
  if (differences.length === 0) return ["No server's fate differs."];
  const servers = differences.length === 1 ? "1 server differs" : `${differences.length} servers differ`;
  const summary = `${servers}: ${countMatches(matchesSaved)} saved, ${matchesLost} lost, ${unknown} unknown.`;
  return [differenceTable(differences, wide), "", summary];
}

/** A sweep compares several policies, with a row for each. */
function sweepTable(outcomes: PolicyResult[]): string {
  const settingKeys = Object.keys(outcomes[0]?.settings ?? {}).map((name) => `migration.${name}`);
  const headings = [...settingKeys, "DIFFERENCES", "MATCHES SAVED", "MATCHES LOST", "UNKNOWN", "ASSUMED READS"];
  const rows = outcomes.map(({ settings, differences, matchesSaved, matchesLost, unknown, assumedReads }) => [
    ...Object.values(settings),
    differences.length,
    matchesSaved,
    matchesLost,
    unknown,
    assumedReads,
  ]);
  return table([headings, ...rows]);
}

function sweepData(outcomes: PolicyResult[]) {
  return {
    differences: outcomes.flatMap(({ settings, differences }) =>
      differences.map((difference) => ({ ...difference, settings })),
    ),
    sweep: outcomes.map(({ differences, ...counts }) => ({ ...counts, differences: differences.length })),
  };
}

export async function whatIf(file: string | undefined, options: WhatIfOptions): Promise<void> {
  const { set, at, output, namespace } = options;
  const { about, policies } = parseWhatIf(set);
  const until = at === undefined ? {} : parseUntil(at);
  const recording = await openRecording(file, options);
  if (about === "canaries") {
    return printCanaryWhatIf(await replayCanaries(recording, policies, { until, namespace }), output);
  }
  const result = await replayUnder(recording, policies, { until, namespace });
  const { outcomes, endMs, ...evidence } = result;
  const singleOutcome = outcomes.length === 1 ? outcomes[0] : undefined;
  if (output === "json" || output === "yaml") {
    const data = singleOutcome ?? sweepData(outcomes);
    return printData({ ...data, ...evidence, endTime: new Date(endMs).toISOString() }, output);
  }
  const lines = singleOutcome ? outcomeLines(singleOutcome, output === "wide") : [sweepTable(outcomes)];
  await print([...lines, ...caveats(result)].join("\n"));
}
