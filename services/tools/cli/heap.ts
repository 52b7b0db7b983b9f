import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";

/**
 * Makes V8 collect garbage sooner. Left alone, it lets the heap grow to four times the live state, and folding a million
 * events peaks above 400 MB instead of at 250 MB. The image's ENTRYPOINT passes this flag too.
 */
export const HEAP_FLAG = "--heap-growing-percent=50";

export const hasHeapFlag = (): boolean => process.execArgv.includes(HEAP_FLAG);

/** Runs this command again under the flag. NODE_OPTIONS cannot carry it, nor can a portable `#!` line. */
export async function rerunWithHeapFlag(): Promise<void> {
  const args = [...process.execArgv, HEAP_FLAG, ...process.argv.slice(1)];
  const child = spawn(process.execPath, args, { stdio: "inherit" });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) process.on(signal, () => child.kill(signal));
  const [code, signal] = await once(child, "exit");
  process.exitCode = code ?? 128 + constants.signals[signal as NodeJS.Signals];
}
