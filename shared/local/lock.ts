// A lock on a folder, which is free as soon as its holder dies, however it dies.
//
// The folder `lock` holds numbered files, and the one with the highest number names the holder. To take the lock, a
// process creates the next number, which only one can do. So a dead holder's file need not be removed first, and that
// is the step at which simpler locks race. The holder is checked by its pid, so all who share a folder must see each
// other's processes.
//
// Node has no flock. The libraries either need a native build, or free a dead holder's lock only after a time-out.
import { randomUUID } from "node:crypto";
import { linkSync, mkdirSync, readdirSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { hasCode, PRIVATE_FOLDER, readJson, unlessMissing } from "./files.ts";
import { isRunning, processTable } from "./process-table.ts";

const holderSchema = z.object({ pid: z.int(), started: z.string() });

export interface Lock {
  release(): void;
}

const generationsIn = (folder: string): number[] => readdirSync(folder).map(Number).filter(Number.isInteger);
const newestGenerationIn = (folder: string): number => Math.max(0, ...generationsIn(folder));
const fileOf = (folder: string, generation: number): string => join(folder, String(generation));

function liveHolderOf(file: string): number | undefined {
  const holder = readJson(file, holderSchema);
  return holder && isRunning(holder) ? holder.pid : undefined;
}

/** False if the file exists already. It is made by a link, so nobody can see it without its content. */
function createNamingThisProcess(folder: string, file: string): boolean {
  const draft = join(folder, `draft-${randomUUID()}`);
  writeFileSync(draft, JSON.stringify(processTable.find(process.pid)));
  try {
    linkSync(draft, file);
    return true;
  } catch (error) {
    if (hasCode(error, "EEXIST")) return false;
    throw error;
  } finally {
    rmSync(draft);
  }
}

/** Undefined if the lock is held, or if another process has just won it. */
export function tryLock(directory: string): Lock | undefined {
  const folder = join(directory, "lock");
  mkdirSync(folder, PRIVATE_FOLDER);
  const previous = newestGenerationIn(folder);
  if (liveHolderOf(fileOf(folder, previous)) !== undefined) return undefined;

  const generation = previous + 1;
  const file = fileOf(folder, generation);
  if (!createNamingThisProcess(folder, file)) return undefined;
  // A process that was paused may have claimed a number that others have since passed and cleared away.
  if (newestGenerationIn(folder) > generation) return undefined;
  for (const older of generationsIn(folder)) {
    if (older < generation) rmSync(fileOf(folder, older), { force: true });
  }
  // The file is emptied and not removed, so that the numbers keep rising.
  return { release: () => unlessMissing(() => truncateSync(file)) };
}

/** The pid of the process that holds the lock, for a message after `tryLock` has failed. */
export function lockHolder(directory: string): number | undefined {
  const folder = join(directory, "lock");
  return liveHolderOf(fileOf(folder, newestGenerationIn(folder)));
}
