// Opens the history that a command reads, from an archive file or from a running stack.
import { type EntityKey, nameOf, namespaceOf } from "../../../shared/domain/keys.ts";
import { fileLines } from "../replay/archive-file.ts";
import { readArchive } from "../replay/archive-reader.ts";
import type { Recording } from "../replay/recording.ts";
import { isNotFound } from "./client.ts";
import { findStack, type GlobalOptions } from "./endpoints.ts";
import { requestLines } from "./stream.ts";

const PROGRESS_INTERVAL_MS = 200;
const CLEAR_LINE = "\r\x1b[K";

/** Shows how far the records have been read, but only on a terminal, and clears that line afterwards. */
export function withProgress(
  recording: Recording,
  terminal: Pick<NodeJS.WriteStream, "isTTY" | "write"> = process.stderr,
): Recording {
  if (!terminal.isTTY) return recording;
  const first = recording.base.position;
  const last = recording.position;
  async function* records() {
    let lastShownMs = Number.NEGATIVE_INFINITY;
    try {
      for await (const record of recording.records) {
        if (performance.now() - lastShownMs >= PROGRESS_INTERVAL_MS) {
          lastShownMs = performance.now();
          const percent = Math.floor((100 * (record.position - first)) / (last - first));
          terminal.write(`${CLEAR_LINE}Reading position ${record.position} of ${last} (${percent}%)`);
        }
        yield record;
      }
    } finally {
      terminal.write(CLEAR_LINE);
    }
  }
  return { ...recording, records: records() };
}

/** Reads from the running stack. Each end of `range` is a position, or a time with its zone. */
export async function fetchRecording(
  options: GlobalOptions,
  range: { since?: string; until?: string } = {},
): Promise<Recording> {
  const { lines } = await requestLines(await findStack(options), "archive", range);
  return withProgress(await readArchive(lines, "the api's answer"));
}

/**
 * The part of the stack's history that concerns one server. Undefined if the api has none to give: the server is
 * unknown, the index has a gap, or the api is of an earlier release.
 */
export async function fetchExcerpt(
  options: GlobalOptions,
  server: EntityKey,
  untilMs: number | undefined,
): Promise<Recording | undefined> {
  const query = { namespace: namespaceOf(server), name: nameOf(server), untilMs };
  try {
    const { lines } = await requestLines(await findStack(options), "archive/excerpt", query);
    return await readArchive(lines, "the api's answer", { isExcerpt: true });
  } catch (error) {
    if (isNotFound(error)) return undefined;
    throw error;
  }
}

/** Reads an archive, or without one all the history that the stack holds. The result can be read only once. */
export async function openRecording(file: string | undefined, options: GlobalOptions): Promise<Recording> {
  if (file === undefined) return fetchRecording(options);
  return withProgress(await readArchive(fileLines(file), file));
}
