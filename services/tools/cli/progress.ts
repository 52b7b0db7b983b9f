import type { Recording } from "../replay/recording.ts";

const EVERY_MS = 200;
const CLEAR_LINE = "\r\x1b[K";

/** Shows how far the records have been read, on a terminal only, and leaves no trace there. */
export function withProgress(
  recording: Recording,
  terminal: Pick<NodeJS.WriteStream, "isTTY" | "write"> = process.stderr,
): Recording {
  if (!terminal.isTTY) return recording;
  const first = recording.base.position;
  const last = recording.position;
  async function* records() {
    let shownMs = Number.NEGATIVE_INFINITY;
    try {
      for await (const record of recording.records) {
        if (performance.now() - shownMs >= EVERY_MS) {
          shownMs = performance.now();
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
