// Copies a container's output from the engine to a file.
import { appendFileSync, statSync } from "node:fs";
import { PRIVATE_FILE, unlessMissing } from "../../../shared/local/files.ts";

const HEADER_BYTES = 8;
const LENGTH_OFFSET = 4;

/** Strips the headers by which the engine tells standard output from standard error. */
export async function* withoutHeaders(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let pending: Buffer = Buffer.alloc(0);
  for await (const chunk of chunks) {
    pending = Buffer.concat([pending, chunk]);
    const payloads: Buffer[] = [];
    while (pending.length >= HEADER_BYTES) {
      const end = HEADER_BYTES + pending.readUInt32BE(LENGTH_OFFSET);
      if (pending.length < end) break;
      // The kinds above 2 are the engine's own complaints, which a second reading would not repeat.
      if (pending.readUInt8(0) <= 2) payloads.push(pending.subarray(HEADER_BYTES, end));
      pending = pending.subarray(end);
    }
    yield Buffer.concat(payloads);
  }
}

/**
 * Appends what the file lacks of `output`, which must begin at the container's start. The file's length is the only
 * record of what has been copied, so no crash can lose or repeat a byte.
 */
export async function completeFile(path: string, output: AsyncIterable<Buffer>, signal: AbortSignal): Promise<void> {
  let toSkip = unlessMissing(() => statSync(path).size) ?? 0;
  for await (const chunk of output) {
    signal.throwIfAborted();
    const fresh = chunk.subarray(toSkip);
    toSkip = Math.max(0, toSkip - chunk.length);
    try {
      if (fresh.length > 0) appendFileSync(path, fresh, { mode: PRIVATE_FILE });
    } catch {
      // A full disk must not hide the container's end. Writing on would leave a gap, so the rest waits for the next copy.
      toSkip = Number.POSITIVE_INFINITY;
    }
  }
}
