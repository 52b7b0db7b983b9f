import { archiveLines, withoutGameOutput } from "../../../../shared/log/archive.ts";
import type { Bound } from "../../../../shared/log/archive-range.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { exitCodeFor } from "../../../../shared/support/exit-code.ts";
import { isoTimeOf, parseEndMoment, parseMoment } from "../../../../shared/support/time.ts";
import { writeLines } from "../../replay/archive-file.ts";
import { describeRange } from "../../replay/recording.ts";
import { redact } from "../../replay/redact.ts";
import type { GlobalOptions } from "../endpoints.ts";
import { checkOverwrite } from "../files.ts";
import { note, say } from "../output.ts";
import { fetchRecording } from "../recordings.ts";

interface ExportOptions extends GlobalOptions {
  since?: string;
  until?: string;
  from?: string;
  to?: string;
  redact?: boolean;
  withOutput?: boolean;
}

/** A time is resolved here, because one without a zone is meant in this machine's zone and not in the api's. */
function parseBound(text: string | undefined, parse: (text: string) => Bound) {
  if (text === undefined) return {};
  const { position, timeMs } = parse(text);
  return { position, timeMs, text: isoTimeOf(timeMs) ?? String(position) };
}

export async function exportArchive(file: string, options: ExportOptions): Promise<void> {
  if (file === "-" || file === "") throw new UserError("export needs the name of a file, such as incident.gz");
  await checkOverwrite(file, "archive");
  if (options.namespace) note("warning: an archive holds every namespace; -n does not narrow it");
  const nowMs = Date.now();
  const since = parseBound(options.since ?? options.from, (text) => parseMoment(text, nowMs, "--since"));
  const until = parseBound(options.until ?? options.to, (text) => parseEndMoment(text, nowMs, "--until", since.timeMs));
  // A signal would end the process without its exit handlers, and one of those removes the unfinished file.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.once(signal, () => process.exit(exitCodeFor(signal)));
  }
  const recording = await fetchRecording(options, { since: since.text, until: until.text });
  const { base } = recording;
  try {
    const filtered = options.withOutput ? recording : withoutGameOutput(recording);
    const archive = options.redact ? redact(filtered) : filtered;
    const bytes = await writeLines(file, archiveLines(archive));

    const startsLate = base.position >= (since.position ?? Infinity) || base.timeMs >= (since.timeMs ?? Infinity);
    if (base.position > 0 && startsLate) {
      note(`warning: the history up to position ${base.position} is no longer kept, so the archive starts there`);
    }
    const facts = [`${recording.position - base.position} records`, `${bytes} bytes`];
    if (options.redact) facts.push("redacted");
    say(`Wrote ${file} (${facts.join(", ")}), from ${describeRange(recording)}`);
  } finally {
    await recording.close?.();
  }
}
