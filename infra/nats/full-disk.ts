import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { text } from "node:stream/consumers";

const FULL_DISK = /\[ERR\].*(no space left on device|dis[ck] quota exceeded)/;

/**
 * Returns what tells whether NATS's log has spoken of a full disk since the byte `start`. The first complaint may be
 * lost, as the log is on that disk too, but NATS repeats it for each write that it refuses.
 */
export function watchForFullDisk(logPath: string, start: number): () => Promise<boolean> {
  let readBytes = start;
  let hasSpoken = false;
  return async () => {
    const { size } = await stat(logPath);
    // Someone may have emptied the log, to make room.
    if (size < readBytes) readBytes = 0;
    if (hasSpoken || size === readBytes) return hasSpoken;
    hasSpoken = FULL_DISK.test(await text(createReadStream(logPath, { start: readBytes, end: size - 1 })));
    readBytes = size;
    return hasSpoken;
  };
}
