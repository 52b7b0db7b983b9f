import { execFile } from "node:child_process";
import { promisify } from "node:util";

/** `sync_interval` came with this release. */
const OLDEST = { major: 2, minor: 10 };
const LONGEST_RUN_MS = 180_000;

/** The version that the chart and Compose run, and the suite of Debian that has it. That build runs on Debian 12 too. */
export const SHIPPED = { version: "2.15.1", debianSuite: "forky" };

export const OLDEST_VERSION = `${OLDEST.major}.${OLDEST.minor}`;

export interface RunOptions {
  cwd?: string;
  signal?: AbortSignal;
}

/** Resolves with a program's output, or rejects with its last complaint. */
export async function run(program: string, args: string[], options: RunOptions = {}): Promise<string> {
  try {
    return (await promisify(execFile)(program, args, { ...options, timeout: LONGEST_RUN_MS })).stdout;
  } catch (error) {
    const { code, signal, stderr } = error as { code?: string | number; signal?: string; stderr?: string };
    if (code === "ENOENT") throw new Error(`there is no ${program}`);
    throw new Error(`${program} failed: ${stderr?.trim().split("\n").at(-1) || (code ?? signal)}`);
  }
}

/** Rejects unless `path` runs here and is a nats-server that can fsync each write. */
export async function checkProgram(path: string, signal?: AbortSignal): Promise<void> {
  const [version, major, minor] = /(\d+)\.(\d+)\.\d+/.exec(await run(path, ["--version"], { signal })) ?? [];
  if (!version) throw new Error(`${path} does not tell its version`);
  if ((Number(major) - OLDEST.major || Number(minor) - OLDEST.minor) < 0) {
    throw new Error(`${path} is ${version}, older than ${OLDEST_VERSION}`);
  }
}

/** Somewhere to get nats-server from. */
export interface Source {
  name: string;
  /** Puts the program somewhere in an empty folder, and resolves with its path. */
  fetch(folder: string, signal?: AbortSignal): Promise<string>;
}
