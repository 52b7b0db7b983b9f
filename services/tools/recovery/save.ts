// Saves to a file the records of a log that is about to be replaced.
import { accessSync, constants, existsSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import type { Log } from "../../../shared/log/log.ts";
import type { StreamStatus } from "../../../shared/log/stream-admin.ts";
import { messageOf, UserError } from "../../../shared/support/errors.ts";
import { say } from "../cli/output.ts";
import { writeLines } from "../replay/archive-file.ts";
import { heldRecords, type OldLog } from "./salvage.ts";

/** The witness's folder if it can be written to. In a cluster it cannot, as the witness is mounted for reading only. */
function folderForSaving(witnessFile: string): string {
  const folder = dirname(witnessFile);
  try {
    accessSync(folder, constants.W_OK);
    return folder;
  } catch {
    return tmpdir();
  }
}

/** Never returns a file that exists: an earlier try may have put there the only copy of records that are gone now. */
export function pathForSaving(wanted: string | undefined, witnessFile: string): string {
  if (wanted === undefined) return join(folderForSaving(witnessFile), `replaced-log-${Date.now()}.jsonl.gz`);
  return existsSync(wanted) ? join(dirname(wanted), `${Date.now()}-${basename(wanted)}`) : wanted;
}

async function* savedLines(log: Log, stream: StreamStatus): AsyncGenerator<string> {
  yield JSON.stringify({ saved: "matchyard", ...stream });
  for await (const { position, timeMs, data } of heldRecords(log, stream)) {
    yield JSON.stringify({ position, timeMs, base64: Buffer.from(data).toString("base64") });
  }
}

export async function saveRecords({ log, stream }: OldLog, path: string): Promise<void> {
  if (!stream?.position) return;
  await writeLines(path, savedLines(log, stream)).catch((error: unknown) => {
    throw new UserError(`${messageOf(error)}; --save names another file for the old records`);
  });
  say(`Saved the old records in ${path}`);
}
