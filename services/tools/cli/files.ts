// The files that a user names on the command line: reading them, and not overwriting the wrong one.
import { createReadStream } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { MAX_DOCUMENT_BYTES } from "../../../shared/support/documents.ts";
import { messageOf, UserError } from "../../../shared/support/errors.ts";

export interface UserFile {
  fileName: string;
  bytes: Buffer;
}

function readError(path: string, error: unknown): UserError {
  const cause = (error as NodeJS.ErrnoException).code === "ENOENT" ? "there is no such file" : messageOf(error);
  return new UserError(`cannot read ${path}: ${cause}`);
}

/** `-` is standard input. Reading stops at the size limit, because a pipe may never end. */
export async function readUserFile(path: string, maxBytes = MAX_DOCUMENT_BYTES): Promise<UserFile> {
  const fileName = path === "-" ? "standard input" : path;
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    const source = path === "-" ? process.stdin : createReadStream(path);
    for await (const chunk of source) {
      size += chunk.length;
      if (size > maxBytes) throw new Error(`it is larger than the limit of ${maxBytes} bytes`);
      chunks.push(chunk);
    }
  } catch (error) {
    throw readError(fileName, error);
  }
  return { fileName, bytes: Buffer.concat(chunks) };
}

export const isUrl = (path: string): boolean => /^https?:\/\//i.test(path);

async function manifestPathsAt(path: string): Promise<string[]> {
  if (path === "-") return [path];
  try {
    const stats = await stat(path);
    if (!stats.isDirectory()) return [path];
    const entries = await readdir(path, { withFileTypes: true });
    const paths = entries
      .filter((entry) => !entry.isDirectory() && /^[^.].*\.(ya?ml|json)$/i.test(entry.name))
      .map(({ name }) => join(path, name));
    if (paths.length === 0) throw new Error("it holds no .yaml, .yml or .json file");
    return paths.sort();
  } catch (error) {
    throw readError(path, error);
  }
}

/** A folder stands for the manifests directly in it, in the order of their names. A URL is fetched. */
export async function readUserFiles(paths: readonly string[]): Promise<UserFile[]> {
  const files: UserFile[] = [];
  for (const path of paths) {
    if (isUrl(path)) files.push(await (await import("./download.ts")).download(path));
    else for (const file of await manifestPathsAt(path)) files.push(await readUserFile(file));
  }
  return files;
}

/** The kinds of file that commands write, and how each begins. */
const OUTPUT_KINDS = {
  archive: { description: "an archive", isGzipped: true, start: /^[^\n]*"archive":"matchyard"/ },
  page: {
    description: "a page of `replay --html`",
    isGzipped: false,
    start: /^<!doctype html>\n.*<title>[^<]*Matchyard/s,
  },
  backtest: {
    description: "a page of `backtest --html`",
    isGzipped: false,
    start: /^<!doctype html>\n.*<title>Matchyard back-test/s,
  },
};

/** The first chunk of a file's text, or nothing if the file cannot be read. */
async function readStart(path: string, isGzipped: boolean): Promise<string> {
  let start = "";
  const takeFirstChunk = async (chunks: AsyncIterable<Buffer>) => {
    for await (const chunk of chunks) {
      start = String(chunk);
      return;
    }
  };
  const file = createReadStream(path);
  const reading = isGzipped ? pipeline(file, createGunzip(), takeFirstChunk) : pipeline(file, takeFirstChunk);
  // The pipeline also rejects when it is stopped after the first chunk.
  await reading.catch(() => {});
  return start;
}

/** A command may overwrite only a file of the kind that it writes, so that mixed-up arguments cannot destroy another. */
export async function checkOverwrite(path: string, kind: keyof typeof OUTPUT_KINDS): Promise<void> {
  const existing = await stat(path).catch(() => undefined);
  // An empty file, such as `mktemp` makes, has nothing to lose.
  if (!existing?.isFile() || existing.size === 0) return;
  const { description, isGzipped, start } = OUTPUT_KINDS[kind];
  if (start.test(await readStart(path, isGzipped))) return;
  throw new UserError(`${path} exists and is not ${description}, so it was left as it is; name another file to write`);
}
