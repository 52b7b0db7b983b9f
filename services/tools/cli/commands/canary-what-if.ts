// The output of `replay --set canary.…`, which shows what other thresholds would have done to the recorded canaries.
import { type CanaryOutcome, type CanaryWhatIf, canaryCaveats } from "../../replay/what-if/canary-what-if.ts";
import { print, printData, table } from "../output.ts";

const VERDICT_WORDS = { Promoted: "promoted at", RolledBack: "rolled back at", None: "no verdict by" };

function outcomeCells({ verdict, time, reason, canary }: CanaryOutcome): string[] {
  const cause = reason === "Evidence" ? "" : ` (${reason})`;
  const lost = `${canary.lost} of ${canary.lost + canary.finished}`;
  return [`${VERDICT_WORDS[verdict]} ${time.slice(0, 19)}Z${cause}`, lost];
}

/** Each canary has a row for the recording, and under it one for each policy. */
function canaryTable({ canaries }: CanaryWhatIf, wide: boolean): string {
  const headings = ["NAMESPACE", "FLEET", "REVISION", "SETTINGS", "VERDICT", "MATCHES LOST", ...(wide ? ["WHY"] : [])];
  const rows = canaries.flatMap(({ namespace, fleet, revision, recorded, replayed }) => {
    const row = (settings: string, outcome: CanaryOutcome) => [
      ...[namespace, fleet, revision, settings, ...outcomeCells(outcome)],
      ...(wide ? [outcome.message] : []),
    ];
    const replayedRows = replayed.map((outcome) => {
      const assignments = Object.entries(outcome.settings).map(([name, value]) => `canary.${name}=${value}`);
      return row(assignments.join(" "), outcome);
    });
    return [row("as recorded", recorded), ...replayedRows];
  });
  return table([headings, ...rows]);
}

export async function printCanaryWhatIf(result: CanaryWhatIf, output?: "json" | "yaml" | "wide"): Promise<void> {
  const { canaries, position, endMs } = result;
  if (output === "json" || output === "yaml") {
    return printData({ canaries, position, endTime: new Date(endMs).toISOString() }, output);
  }
  if (canaries.length === 0) return print("No canary ran in this recording.");
  const caveats = canaryCaveats(result);
  await print([canaryTable(result, output === "wide"), ...(caveats.length > 0 ? ["", ...caveats] : [])].join("\n"));
}
