// Keeps the heap small during a long fold. Left alone, V8 lets it grow to four times the live state, and a million events
// peak above 400 MB. A V8 flag could prevent that too, but would go on slowing a service that has caught up.
import { Session } from "node:inspector/promises";
import { getHeapStatistics } from "node:v8";

const CHECK_INTERVAL_MS = 25;
const ALLOWED_GROWTH = 1.75;
/** A heap below this size is not worth a collection, so a short fold pays for none. */
const SMALL_HEAP_BYTES = 80 * 1024 * 1024;

const heapLimit = (): number => Math.max(SMALL_HEAP_BYTES, getHeapStatistics().used_heap_size * ALLOWED_GROWTH);

/** Unlike `gc()`, the inspector needs no flag. A session is a call within this process, and opens no port. */
const inspector = new Session();
inspector.connect();

/** Runs `work`, and collects garbage each time that the heap has outgrown its limit meanwhile. */
export async function withSmallHeap<Result>(work: () => Promise<Result>): Promise<Result> {
  let limitBytes = heapLimit();
  const timer = setInterval(async () => {
    if (getHeapStatistics().used_heap_size < limitBytes) return;
    // One collection at a time.
    limitBytes = Infinity;
    await inspector.post("HeapProfiler.collectGarbage");
    limitBytes = heapLimit();
  }, CHECK_INTERVAL_MS).unref();
  try {
    return await work();
  } finally {
    clearInterval(timer);
  }
}
