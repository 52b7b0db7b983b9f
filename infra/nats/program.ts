// Which nats-server Matchyard ships with, and which it accepts.
import { execFile } from "node:child_process";
import { promisify } from "node:util";

/** The version that the chart and Compose run, and the suite of Debian that has it. That build runs on Debian 12 too. */
export const SHIPPED = { version: "2.15.1", debianSuite: "forky" };
/** The first release with `sync_interval`, which makes NATS fsync each write. */
export const OLDEST_VERSION = "2.10";

const RUN_TIMEOUT_MS = 180_000;

/** Resolves with a program's output, or rejects with the last line of its errors. */
export async function run(program: string, args: string[], options: { cwd?: string; signal?: AbortSignal }) {
  try {
    const { stdout } = await promisify(execFile)(program, args, { ...options, timeout: RUN_TIMEOUT_MS });
    return stdout;
  } catch (error) {
    const { code, signal, stderr } = error as { code?: string | number; signal?: string; stderr?: string };
    if (code === "ENOENT") throw new Error(`there is no ${program}`);
    const lastLine = stderr?.trim().split("\n").at(-1);
    throw new Error(`${program} failed: ${lastLine || (code ?? signal)}`);
  }
}

/** Rejects unless `path` runs here and is new enough. */
export async function checkVersion(path: string, signal?: AbortSignal): Promise<void> {
  const output = await run(path, ["--version"], { signal });
  const version = /\d+\.\d+\.\d+/.exec(output)?.[0];
  if (!version) throw new Error(`${path} does not tell its version`);
  const isTooOld = version.localeCompare(OLDEST_VERSION, "en", { numeric: true }) < 0;
  if (isTooOld) throw new Error(`${path} is ${version}, older than ${OLDEST_VERSION}`);
}
