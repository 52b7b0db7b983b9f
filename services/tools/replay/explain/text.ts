// Prints an explanation for a terminal.
import { describeTime, pluralize } from "../../../../shared/domain/describe.ts";
import { kindOf, nameOf } from "../../../../shared/domain/keys.ts";
import { escapeControls } from "../../../../shared/support/quote.ts";
import { evidenceLines } from "./evidence.ts";
import type { Explanation, TimelineLine } from "./explanation.ts";

const dayOf = (timeMs: number): string => describeTime(timeMs).slice(0, 10);
const clockOf = (timeMs: number): string => describeTime(timeMs).slice(11, 19);

/** The WHAT column. A line about servers other than the subject names them. */
function describeLine({ type, entities, count, text, last, match, timeMs }: TimelineLine, subject: string): string {
  const [first = subject] = entities;
  if (kindOf(first) === "gs" && first !== subject && (count === 1 || entities.length > 1)) {
    const more = count > entities.length ? ` and ${count - entities.length} more` : "";
    const names = `${entities.map(nameOf).join(", ")}${more}`;
    const who = count > 1 ? `${count} servers (${names})` : names;
    return `${who}${match ? ", with a match on" : ""}: ${text}`;
  }
  const until = dayOf(last.timeMs) === dayOf(timeMs) ? clockOf(last.timeMs) : describeTime(last.timeMs);
  if (count === 1) return text;
  return type === "UnmetDemandCounted" ? `${text} (until ${until})` : `${text} (the last of ${count}, at ${until})`;
}

/** The explanation as lines of plain text. */
export function explanationLines({ subject, answer, asOf, snapshot, timeline, omitted }: Explanation): string[] {
  const lines = [...answer, ""];
  if (snapshot) {
    const where = `position ${snapshot.position}, ${describeTime(snapshot.timeMs)}`;
    lines.push(`The history begins at a snapshot (${where}); what came before is not shown.`, "");
  }
  const headings = ["TIME", "POS", "BY", "EVENT"];
  const cells = (line: TimelineLine) => [clockOf(line.timeMs), String(line.position), line.by, line.type];
  const widths = headings.map((title, column) =>
    timeline.reduce((width, line) => Math.max(width, cells(line)[column]?.length ?? 0), title.length),
  );
  const row = (parts: string[], what: string) =>
    [...parts.map((part, column) => part.padEnd(widths[column] ?? 0)), what].join("  ");
  lines.push(timeline.length > 0 ? row(headings, "WHAT") : "Nothing to show in this stretch of the history.");
  let previous: TimelineLine | undefined;
  for (const line of timeline) {
    if (!previous || dayOf(previous.timeMs) !== dayOf(line.timeMs)) lines.push(`-- ${dayOf(line.timeMs)} (UTC) --`);
    if (previous && line.life > Math.max(previous.life, 1)) lines.push("-- the name is used again --");
    lines.push(row(cells(line), describeLine(line, subject)));
    for (const detail of evidenceLines(line)) lines.push(`          | ${detail}`);
    previous = line;
  }
  const omittedNote = omitted > 0 ? ` ${pluralize(omitted, "routine event")} left out; --all shows everything.` : "";
  lines.push("", `As of position ${asOf.position}, ${describeTime(asOf.timeMs)}.${omittedNote}`);
  return lines.map(escapeControls);
}
