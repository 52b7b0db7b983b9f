// The main thread of a module's process. The module runs in another thread, so this one can watch it even if it loops.
import { Worker } from "node:worker_threads";
import type { ModuleRequest, ModuleResponse } from "./wasm.ts";

const MEMORY_CHECK_INTERVAL_MS = 25;
/** What the process needs besides the module's memory: Node itself, and the compiled code of the largest module. */
const OVERHEAD_MEGABYTES = 256;

const megabytes = Number(process.argv[2]);
const thread = new Worker(new URL("./wasm-thread.js", import.meta.url), { execArgv: [] });
let memoryTimer: NodeJS.Timeout | undefined;

function respond(response: ModuleResponse): void {
  clearInterval(memoryTimer);
  process.send?.(response);
}

/** V8 limits the module's own memory. This also limits what the module allocates through Extism. */
function checkMemory(): void {
  if (process.memoryUsage.rss() > (megabytes + OVERHEAD_MEGABYTES) * 2 ** 20) {
    respond({ error: `the module used more than ${megabytes} MiB`, mustRestart: true });
  }
}

// An orderly exit would wait for a thread that sleeps in WASI.
const killProcess = () => process.kill(process.pid, "SIGKILL");

thread.on("message", respond).on("error", killProcess).on("exit", killProcess);
process.on("disconnect", killProcess).on("message", (request: ModuleRequest) => {
  memoryTimer = setInterval(checkMemory, MEMORY_CHECK_INTERVAL_MS);
  thread.postMessage(request);
});
