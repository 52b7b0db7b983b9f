// Reads a file that a container appends to, a chunk at a time.
import type { FileHandle } from "node:fs/promises";
import { MAX_CHUNK_BYTES } from "../../shared/service/output-protocol.ts";

const LINE_FEED = 0x0a;

async function readChunk(file: FileHandle, from: number, to: number): Promise<Buffer> {
  const buffer = Buffer.alloc(Math.min(to - from, MAX_CHUNK_BYTES));
  const { bytesRead } = await file.read(buffer, 0, buffer.length, from);
  return buffer.subarray(0, bytesRead);
}

/** Where the last `lines` lines of the first `size` bytes begin. A last line without a line break counts. */
export async function startOfLastLines(file: FileHandle, size: number, lines: number): Promise<number> {
  if (lines === 0) return size;
  let left = lines;
  // The last byte belongs to the last line, whatever it is.
  for (let end = size - 1; end > 0; end -= MAX_CHUNK_BYTES) {
    const start = Math.max(0, end - MAX_CHUNK_BYTES);
    const chunk = await readChunk(file, start, end);
    for (let index = chunk.length - 1; index >= 0; index--) {
      if (chunk[index] === LINE_FEED && --left === 0) return start + index + 1;
    }
  }
  return 0;
}

/** The file from `start` to `size`, and then whatever it has gained each time that `waitForMore` resolves with true. */
export async function* readGrowing(
  file: FileHandle,
  start: number,
  size: number,
  waitForMore: () => Promise<boolean>,
): AsyncGenerator<Buffer> {
  let offset = start;
  let end = size;
  for (;;) {
    while (offset < end) {
      const chunk = await readChunk(file, offset, end);
      if (chunk.length === 0) break;
      offset += chunk.length;
      yield chunk;
    }
    if (!(await waitForMore())) return;
    end = (await file.stat()).size;
    // Someone has emptied the file, to save space.
    if (end < offset) offset = 0;
  }
}
