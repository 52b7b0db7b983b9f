// The process of one module. The module has a thread of its own, so that this one can watch it even while it loops.
import { Worker } from "node:worker_threads";
import type { Order, Report } from "./wasm-messages.ts";

const WATCH_MS = 25;
/** For Node, and for the compiled code of the largest module. */
const OVERHEAD_MEGABYTES = 256;

const megabytes = Number(process.argv[2]);
const thread = new Worker(new URL("./wasm-thread.js", import.meta.url), { execArgv: [] });
let watch: NodeJS.Timeout | undefined;

function answer(report: Report): void {
  clearInterval(watch);
  process.send?.(report);
}

/** V8 bounds the module's own memory. This bounds what it takes through Extism, too. */
function checkMemory(): void {
  if (process.memoryUsage.rss() > (megabytes + OVERHEAD_MEGABYTES) * 2 ** 20)
    answer({ error: `the module used more than ${megabytes} MiB`, isSpent: true });
}

// An orderly exit would wait for a thread that sleeps in WASI.
const die = () => process.kill(process.pid, "SIGKILL");

thread.on("message", answer).on("error", die).on("exit", die);
process.on("disconnect", die).on("message", (order: Order) => {
  watch = setInterval(checkMemory, WATCH_MS);
  thread.postMessage(order);
});
