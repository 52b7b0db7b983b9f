// Reads and writes an archive's lines as a gzip file.
import { randomUUID } from "node:crypto";
import { createReadStream, createWriteStream, rmSync, type WriteStream } from "node:fs";
import { realpath, rename, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { StringDecoder } from "node:string_decoder";
import { getSystemErrorMap } from "node:util";
import { createGunzip, createGzip } from "node:zlib";
import { UserError } from "../../../shared/support/errors.ts";
import { damaged, truncated } from "./archive-reader.ts";

/** Far above the largest record that NATS can be set to take. */
const MAX_LINE_MIB = 128;
const MAX_HEADER_KIB = 64;
/** An editor may add white space. This much is allowed for each line, its end included, and some more for the file. */
const SPACE_PER_LINE = 8;
const SPARE_SPACE_KIB = 64;
/** Reads are small, because each may grow a thousandfold when it is decompressed. */
const READ_BYTES = 16 * 1024;
/** Each piece costs a trip to zlib's thread and back. */
const UNZIPPED_BYTES = 96 * 1024;
const WRITE_LENGTH = 64 * 1024;
const GZIP_FIRST_BYTE = 0x1f;

function fileError(verb: string, path: string, error: unknown): unknown {
  const { syscall, errno = 0, message } = error as NodeJS.ErrnoException;
  return syscall ? new UserError(`cannot ${verb} ${path}: ${getSystemErrorMap().get(errno)?.[1] ?? message}`) : error;
}

/** This is not a pipeline, because on an error that drops what it had buffered, and with it the place of the damage. */
async function* decompressed(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const output: Buffer[] = [];
  let failure: NodeJS.ErrnoException | undefined;
  let wake = () => {};
  const gunzip = createGunzip({ chunkSize: UNZIPPED_BYTES })
    .on("data", (chunk) => output.push(chunk))
    .on("error", (error) => {
      failure = error;
    })
    .on("close", () => wake());
  /** Gives gunzip one chunk, or the end of the input, and yields what comes out. */
  async function* feed(chunk?: Buffer) {
    await new Promise<void>((resolve) => {
      wake = resolve;
      if (gunzip.destroyed) resolve();
      else if (chunk) gunzip.write(chunk, () => resolve());
      else gunzip.end();
    });
    yield* output.splice(0);
    if (failure) throw failure.code === "Z_BUF_ERROR" ? truncated() : damaged(`gzip says "${failure.message}"`);
  }
  try {
    let compressed: boolean | undefined;
    for await (const chunk of chunks) {
      compressed ??= chunk[0] === GZIP_FIRST_BYTE;
      yield* compressed ? feed(chunk) : [chunk];
    }
    if (compressed) yield* feed();
  } finally {
    gunzip.destroy();
  }
}

/**
 * Yields the lines that are not blank. A real archive can compress as well as a hostile one, so the limits are not on
 * the ratio, but on what `export` never writes. `readline` is not used because it reads ahead, and on newer Node also
 * splits at U+2028, which JSON leaves unescaped.
 */
async function* splitLines(chunks: AsyncIterable<Buffer>): AsyncGenerator<string> {
  // A `TextDecoder` that streams would give strings of two bytes a character, which are slower to hash and parse.
  const decoder = new StringDecoder();
  let lineCount = 0;
  let spaces = 0;
  const dropSpace = (text: string, trimmed: string): string => {
    spaces += text.length - trimmed.length;
    if (spaces <= SPARE_SPACE_KIB * 1024 + lineCount * SPACE_PER_LINE) return trimmed;
    throw damaged(`it holds over ${SPARE_SPACE_KIB} KiB of blank lines or white space`);
  };
  let partial = "";
  for await (const chunk of chunks) {
    const pieces = decoder.write(chunk).split("\n");
    for (const [index, piece] of pieces.entries()) {
      if (index > 0) {
        const line = dropSpace(partial, partial.trimEnd());
        partial = "";
        spaces += 1;
        if (line) {
          lineCount += 1;
          yield line;
        }
      }
      partial += partial ? piece : dropSpace(piece, piece.trimStart());
    }
    if (lineCount === 0 && partial.length > MAX_HEADER_KIB * 1024) {
      // The reader can tell from this much whether the file is an archive at all.
      yield partial;
      throw damaged(`its first line is longer than ${MAX_HEADER_KIB} KiB`);
    }
    if (partial.length > MAX_LINE_MIB * 2 ** 20) throw damaged(`a line is longer than ${MAX_LINE_MIB} MiB`);
  }
  if (partial) yield partial;
}

/** The lines of an archive file, which may have been gunzipped already. */
export async function* fileLines(path: string): AsyncGenerator<string> {
  try {
    yield* splitLines(decompressed(createReadStream(path, { highWaterMark: READ_BYTES })));
  } catch (error) {
    throw fileError("read", path, error);
  }
}

async function* batched(lines: AsyncIterable<string>): AsyncGenerator<string> {
  let batch = "";
  for await (const line of lines) {
    batch += `${line}\n`;
    if (batch.length < WRITE_LENGTH) continue;
    yield batch;
    batch = "";
  }
  yield batch;
}

/** Whatever is at `path` stays as it is unless every line has been written. Resolves with the size in bytes. */
export const writeLines = (path: string, lines: AsyncIterable<string>): Promise<number> =>
  replaceFile(path, (file) => pipeline(batched(lines), createGzip(), file));

/** Writes a temporary file and renames it, so that a failure leaves `path` as it was. Only its owner can read it. */
export async function replaceFile(path: string, write: (file: WriteStream) => Promise<void>): Promise<number> {
  const existing = await stat(path).catch(() => undefined);
  if (existing && !existing.isFile()) throw new UserError(`cannot write ${path}: it is not a regular file`);
  const target = existing ? await realpath(path) : path;
  const temporary = join(dirname(target), `.matchyard-${randomUUID()}.part`);
  const discard = () => rmSync(temporary, { force: true });
  process.once("exit", discard);
  const file = createWriteStream(temporary, { flags: "wx", mode: 0o600, flush: true });
  const closed = new Promise<void>((resolve) => file.once("close", resolve));
  try {
    await write(file);
    await rename(temporary, target);
    return file.bytesWritten;
  } catch (error) {
    // The file may still be being opened.
    await closed;
    if (await stat(temporary).catch(() => undefined)) discard();
    throw fileError("write", path, error);
  } finally {
    process.off("exit", discard);
  }
}
