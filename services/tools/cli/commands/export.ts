import { constants } from "node:os";
import { archiveLines } from "../../../../shared/log/archive.ts";
import { withoutGameOutput } from "../../../../shared/log/archive-output.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { parseMoment } from "../../../../shared/support/time.ts";
import { writeLines } from "../../replay/archive-file.ts";
import { describeRange } from "../../replay/recording.ts";
import { redact } from "../../replay/redact.ts";
import type { GlobalOptions } from "../endpoints.ts";
import { note, say } from "../output.ts";
import { refuseToReplace } from "../overwriting.ts";
import { fetchRecording } from "../recordings.ts";

export interface ExportOptions extends GlobalOptions {
  since?: string;
  until?: string;
  from?: string;
  to?: string;
  redact?: boolean;
  withOutput?: boolean;
}

/** Read here, because a time without a zone is in this machine's and not in the api's. */
function boundOf(text: string | undefined, nowMs: number, flag: string) {
  if (text === undefined) return {};
  const { position, timeMs } = parseMoment(text, nowMs, flag);
  return { position, timeMs, text: timeMs === undefined ? String(position) : new Date(timeMs).toISOString() };
}

export async function exportArchive(file: string, options: ExportOptions): Promise<void> {
  if (file === "-" || file === "") throw new UserError("export needs the name of a file, such as incident.gz");
  await refuseToReplace(file, "archive");
  if (options.namespace) note("warning: an archive holds every namespace; -n does not narrow it");
  const nowMs = Date.now();
  const since = boundOf(options.since ?? options.from, nowMs, "--since");
  const until = boundOf(options.until ?? options.to, nowMs, "--until");
  // Leaving by `exit` removes the unfinished file.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.once(signal, () => process.exit(128 + constants.signals[signal]));
  }
  const recording = await fetchRecording(options, { since: since.text, until: until.text });
  const { base } = recording;
  try {
    const kept = options.withOutput ? recording : withoutGameOutput(recording);
    const bytes = await writeLines(file, archiveLines(options.redact ? redact(kept) : kept));
    if (
      base.position > 0 &&
      (base.position >= (since.position ?? Infinity) || base.timeMs >= (since.timeMs ?? Infinity))
    ) {
      note(`warning: the history up to position ${base.position} is no longer kept, so the archive starts there`);
    }
    const facts = [
      `${recording.position - base.position} records`,
      `${bytes} bytes`,
      ...(options.redact ? ["redacted"] : []),
    ];
    say(`Wrote ${file} (${facts.join(", ")}), from ${describeRange(recording)}`);
  } finally {
    await recording.close?.();
  }
}
