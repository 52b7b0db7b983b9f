// One runtime works on a folder at a time. Each holder creates the next numbered file, which only one can do, so the
// lock of a killed holder is taken over without first being removed.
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

/** Undefined while another runtime holds it. */
export function tryLock(directory: string): Lock | undefined {
  const folder = join(directory, "lock");
  mkdirSync(folder, PRIVATE_FOLDER);
  const fileOf = (turn: number) => join(folder, String(turn));
  const turns = () => readdirSync(folder).map(Number).filter(Number.isInteger);
  const last = Math.max(0, ...turns());
  const holder = readJson(fileOf(last), holderSchema);
  if (holder && isRunning(holder)) return undefined;
  const mine = last + 1;
  const draft = join(folder, `draft-${randomUUID()}`);
  writeFileSync(draft, JSON.stringify(processTable.find(process.pid)));
  try {
    linkSync(draft, fileOf(mine));
  } catch (error) {
    if (hasCode(error, "EEXIST")) return undefined;
    throw error;
  } finally {
    rmSync(draft);
  }
  // A runtime that was paused may have claimed a number that others have since passed and cleared away.
  if (turns().some((turn) => turn > mine)) return undefined;
  for (const turn of turns()) if (turn < mine) rmSync(fileOf(turn), { force: true });
  return { release: () => unlessMissing(() => truncateSync(fileOf(mine))) };
}
