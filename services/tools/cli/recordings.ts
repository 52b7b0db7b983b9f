import { fileLines } from "../replay/archive-file.ts";
import { readArchive } from "../replay/archive-reader.ts";
import type { Recording } from "../replay/recording.ts";
import { findStack, type GlobalOptions } from "./endpoints.ts";
import { withProgress } from "./progress.ts";
import { openLines } from "./stream.ts";

/** Each end of `range` is a position or a time with a zone. */
export async function fetchRecording(
  options: GlobalOptions,
  range: { since?: string; until?: string } = {},
): Promise<Recording> {
  const { lines } = await openLines(await findStack(options), "archive", range);
  return withProgress(await readArchive(lines, "the api's answer"));
}

/** An archive, or all the history that the stack holds. Open it again for another pass. */
export async function openRecording(file: string | undefined, options: GlobalOptions): Promise<Recording> {
  return file === undefined ? fetchRecording(options) : withProgress(await readArchive(fileLines(file), file));
}
