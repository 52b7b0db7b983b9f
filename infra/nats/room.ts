import { existsSync, readdirSync, rmSync, statfsSync, statSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import { dirname, join, resolve } from "node:path";
import { UserError } from "../../shared/support/errors.ts";

/** For the small files of a start. The lines that NATS logs are among them, and they tell when it is ready. */
const NEEDED_BYTES = 256 * 1024;
/** Others write to the disk too. */
const SHARE_OF_FREE_SPACE = 0.75;

/** By trying, since a quota does not show in the free space. */
export function hasRoom(directory: string, bytes: number): boolean {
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

export function requireRoom(directory: string): void {
  if (hasRoom(directory, NEEDED_BYTES)) return;
  throw new UserError(`the disk of ${directory} is full; make room, and delete nothing in that folder`);
}

/** What a NATS in this folder may store: what it holds, and a share of the free space. The folder need not exist. */
export function storeBytesIn(directory: string): number {
  let existing = resolve(directory);
  while (!existsSync(existing)) existing = dirname(existing);
  const { bavail, bsize } = statfsSync(existing);
  const names = existsSync(directory) ? readdirSync(directory, { recursive: true, encoding: "utf8" }) : [];
  const sizes = names.map((name) => statSync(join(directory, name), { throwIfNoEntry: false })?.size ?? 0);
  return sizes.reduce((sum, size) => sum + size, Math.floor(bavail * bsize * SHARE_OF_FREE_SPACE));
}
