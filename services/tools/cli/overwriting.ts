import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { UserError } from "../../../shared/support/errors.ts";

/** The files that commands write, by how they begin. */
const KINDS = {
  archive: { word: "an archive", isZipped: true, start: /^[^\n]*"archive":"matchyard"/ },
  page: { word: "a page of `replay --html`", isZipped: false, start: /^<!doctype html>\n.*<title>[^<]*Matchyard/s },
};

async function startOf(path: string, isZipped: boolean): Promise<string> {
  let start = "";
  const takeFirst = async (chunks: AsyncIterable<Buffer>) => {
    for await (const chunk of chunks) {
      start = String(chunk);
      return;
    }
  };
  const file = createReadStream(path);
  // Stopping early counts as a failure too. A file that cannot be read is not known to be of the kind.
  await (isZipped ? pipeline(file, createGunzip(), takeFirst) : pipeline(file, takeFirst)).catch(() => {});
  return start;
}

/** A slip in the order of a command's arguments must not cost a file. An empty one, as from `mktemp`, may be used. */
export async function refuseToReplace(path: string, kind: keyof typeof KINDS): Promise<void> {
  const existing = await stat(path).catch(() => undefined);
  const { word, isZipped, start } = KINDS[kind];
  if (!existing?.isFile() || existing.size === 0 || start.test(await startOf(path, isZipped))) return;
  throw new UserError(`${path} exists and is not ${word}, so it was left as it is; name another file to write`);
}
