// The disk that nats-server stores on: whether it has space, and whether NATS has found it full.

import { createReadStream, existsSync, readdirSync, rmSync, statfsSync, statSync, writeFileSync } from "node:fs";
import { stat } from "node:fs/promises";
import { constants } from "node:os";
import { dirname, join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { UserError } from "../../shared/support/errors.ts";

/** Enough for the small files of a start. NATS's own log is among them, and it tells when the server is ready. */
const BYTES_TO_START = 256 * 1024;
/** Other programs write to the disk too. */
const SHARE_OF_FREE_SPACE = 0.75;
const FULL_DISK = /\[ERR\].*(no space left on device|dis[ck] quota exceeded)/;

/** Finds out by writing a file, since a quota does not show in the free space. */
export function hasFreeSpace(directory: string, bytes: number): boolean {
  const probe = join(directory, `.room-${process.pid}`);
  try {
    writeFileSync(probe, Buffer.alloc(bytes), { mode: 0o600 });
    return true;
  } catch (error) {
    // Node has no name for EDQUOT, only its number.
    const { code, errno = 0 } = error as NodeJS.ErrnoException;
    if (code !== "ENOSPC" && -errno !== constants.errno.EDQUOT) throw error;
    return false;
  } finally {
    rmSync(probe, { force: true });
  }
}

export function requireFreeSpace(directory: string): void {
  if (hasFreeSpace(directory, BYTES_TO_START)) return;
  throw new UserError(`the disk of ${directory} is full; make room, and delete nothing in that folder`);
}

/** What a NATS in this folder may store: what it holds, and a share of the free space. The folder need not exist. */
export function storageLimitFor(directory: string): number {
  let existing = resolve(directory);
  while (!existsSync(existing)) existing = dirname(existing);
  const { bavail, bsize } = statfsSync(existing);
  const allowedGrowth = Math.floor(bavail * bsize * SHARE_OF_FREE_SPACE);
  const names = existsSync(directory) ? readdirSync(directory, { recursive: true, encoding: "utf8" }) : [];
  const sizes = names.map((name) => statSync(join(directory, name), { throwIfNoEntry: false })?.size ?? 0);
  const usedBytes = sizes.reduce((sum, size) => sum + size, 0);
  return usedBytes + allowedGrowth;
}

/**
 * Returns a function that tells whether NATS has logged a full disk since the byte `start` of its log. The first such
 * line may be lost, as the log is on that disk too, but NATS repeats it for each write that it refuses.
 */
export function watchForFullDisk(logPath: string, start: number): () => Promise<boolean> {
  let readBytes = start;
  let wasFull = false;
  return async () => {
    const { size } = await stat(logPath);
    // Someone may have emptied the log, to make room.
    if (size < readBytes) readBytes = 0;
    if (wasFull || size === readBytes) return wasFull;
    const newLines = await text(createReadStream(logPath, { start: readBytes, end: size - 1 }));
    wasFull = FULL_DISK.test(newLines);
    readBytes = size;
    return wasFull;
  };
}
