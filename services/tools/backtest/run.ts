// Runs the candidates side by side in worker threads, and shows their progress on a terminal.
import { availableParallelism } from "node:os";
import { Presets, SingleBar } from "cli-progress";
import { Tinypool } from "tinypool";
import type { Candidate } from "./candidates.ts";
import type { Scenario } from "./engine/simulate.ts";
import type { Outcome } from "./results.ts";
import type { Task } from "./worker.ts";

/** Each has its own copy of the rules and of the demand. */
const MAX_THREADS = 8;
/** Nearly all that the rules make is garbage at once, and this much room for it saves collections. */
const RESOURCE_LIMITS = { maxYoungGenerationSizeMb: 96 };
const PROGRESS_INTERVAL_MS = 200;

/** The outcomes are in the order of the candidates. */
export async function runCandidates(candidates: readonly Candidate[], scenario: Scenario): Promise<Outcome[]> {
  const threads = Math.min(availableParallelism(), MAX_THREADS, candidates.length);
  const filename = new URL("./worker.js", import.meta.url).href;
  const pool = new Tinypool({ filename, minThreads: threads, maxThreads: threads, resourceLimits: RESOURCE_LIMITS });
  const tasks = candidates.map(
    (candidate): Task => ({ candidate, scenario, progress: new Int32Array(new SharedArrayBuffer(4)) }),
  );

  // The bar writes to standard error, and only if that is a terminal. With `linewrap`, it leaves the terminal's mode
  // alone, so an interrupt has nothing to restore.
  const format = "Back-testing {bar} {percentage}%, {eta_formatted} left";
  const bar = new SingleBar({ format, clearOnComplete: true, linewrap: true, etaBuffer: 50 }, Presets.shades_classic);
  const played = () => tasks.reduce((sum, { progress }) => sum + (progress[0] ?? 0), 0);
  bar.start(tasks.length * scenario.requests.timesMs.length, 0);
  const timer = setInterval(() => bar.update(played()), PROGRESS_INTERVAL_MS);
  try {
    return await Promise.all(tasks.map((task): Promise<Outcome> => pool.run(task)));
  } finally {
    clearInterval(timer);
    bar.stop();
    await pool.destroy();
  }
}
