import { randomInt } from "node:crypto";
import { readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { UserError } from "../../../../shared/support/errors.ts";
import { processTable } from "../../../local-runtime/process-table.ts";
import { layoutOf } from "./folder.ts";

const LONGEST_BACK_OFF_MS = 100;
const ATTEMPTS = 100;

const claimOf = (pid: number): string => `${pid}_${encodeURIComponent(processTable.find(pid)?.started ?? "")}`;

/** The live claims of others. A dead one can be removed by anyone, since no later process has its name. */
function rivalsIn(folder: string, mine: string): { pid: number; holds: boolean }[] {
  return readdirSync(folder).flatMap((name) => {
    const pid = Number(/^(\d+)_./.exec(name)?.[1]);
    if (!pid || name === mine) return [];
    const path = join(folder, name);
    if (name === claimOf(pid)) return [{ pid, holds: Boolean(statSync(path, { throwIfNoEntry: false })?.size) }];
    rmSync(path, { force: true });
    return [];
  });
}

/**
 * Takes the data folder, and resolves with a function that gives it back. Each contender first leaves a claim and then
 * looks for others, so of two that start together at least one sees the other, and steps back.
 */
export async function lockFolder(data: string): Promise<() => void> {
  const folder = layoutOf(data).lock;
  const mine = claimOf(process.pid);
  const release = () => rmSync(join(folder, mine), { force: true });
  for (let attempt = 1; ; attempt++) {
    writeFileSync(join(folder, mine), "");
    const rivals = rivalsIn(folder, mine);
    if (rivals.length === 0) {
      writeFileSync(join(folder, mine), "held\n");
      return release;
    }
    release();
    const holder = rivals.find(({ holds }) => holds || attempt === ATTEMPTS);
    if (holder) {
      throw new UserError(
        `another \`matchyard up\` (process ${holder.pid}) is already running in ${data}; stop it, or name another folder with --data`,
      );
    }
    await delay(randomInt(LONGEST_BACK_OFF_MS));
  }
}
