import { rmSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import { UserError } from "../../shared/support/errors.ts";

/** For the small files of a start. The lines that NATS logs are among them, and they tell when it is ready. */
const NEEDED_BYTES = 256 * 1024;

/** By trying, since a quota does not show in the free space. */
export function requireRoom(directory: string): void {
  const probe = join(directory, `.room-${process.pid}`);
  try {
    writeFileSync(probe, Buffer.alloc(NEEDED_BYTES), { mode: 0o600 });
  } catch (error) {
    // Node has no name for EDQUOT, only its number.
    const { code, errno = 0 } = error as NodeJS.ErrnoException;
    if (code !== "ENOSPC" && -errno !== constants.errno.EDQUOT) throw error;
    throw new UserError(`the disk of ${directory} is full; make room, and delete nothing in that folder`);
  } finally {
    rmSync(probe, { force: true });
  }
}
