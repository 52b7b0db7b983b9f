// Keeps a second `up`, or a recovery, out of a data folder that is in use.
import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { lockHolder, tryLock } from "../../../../shared/local/lock.ts";
import { processTable } from "../../../../shared/local/process-table.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { dataPathsOf } from "./data-folder.ts";

function alreadyRunning(data: string, pid: number | undefined): UserError {
  const which = pid === undefined ? "" : ` (process ${pid})`;
  return new UserError(
    `another \`matchyard up\`${which} is already running in ${data}; stop it, or name another folder with --data`,
  );
}

/** Release 0.1 does not know the lock. It announces itself by a file of this name, and looks for those of others. */
const markerNameOf = (pid: number): string => `${pid}_${encodeURIComponent(processTable.find(pid)?.started ?? "")}`;

/** The pid of another live process with a marker in `folder`. The markers of dead processes are removed. */
function otherMarkedProcess(folder: string): number | undefined {
  for (const name of readdirSync(folder)) {
    const pid = Number(/^(\d+)_./.exec(name)?.[1]);
    if (!pid) continue;
    if (name !== markerNameOf(pid)) rmSync(join(folder, name), { force: true });
    else if (pid !== process.pid) return pid;
  }
  return undefined;
}

/** Takes the data folder, and resolves with a function that gives it back. */
export async function lockDataFolder(data: string): Promise<() => void> {
  const lock = tryLock(data);
  if (!lock) throw alreadyRunning(data, lockHolder(data));

  const folder = dataPathsOf(data).lock;
  const marker = join(folder, markerNameOf(process.pid));
  const release = () => {
    rmSync(marker, { force: true });
    lock.release();
  };
  // Both releases write before they look, so of two that start together at least one sees the other.
  writeFileSync(marker, "held\n");
  const otherPid = otherMarkedProcess(folder);
  if (otherPid === undefined) return release;
  release();
  throw alreadyRunning(data, otherPid);
}
