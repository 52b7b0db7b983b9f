// Keeps the heap small during a long fold. Left alone, V8 lets it grow to four times the live state, and a million events
// peak above 400 MB. The limit is lifted afterwards, since it would go on slowing a service that has caught up.
import { setFlagsFromString } from "node:v8";

const ALLOWED_GROWTH_PERCENT = 50;
/** With this value, V8 chooses for itself again. */
const AUTOMATIC = 0;

let runningCount = 0;

const allowGrowth = (percent: number): void => setFlagsFromString(`--heap-growing-percent=${percent}`);

/** Runs `work`, and has V8 collect garbage each time that the heap has grown by half meanwhile. */
export async function withSmallHeap<Result>(work: () => Promise<Result>): Promise<Result> {
  runningCount += 1;
  allowGrowth(ALLOWED_GROWTH_PERCENT);
  try {
    return await work();
  } finally {
    runningCount -= 1;
    if (runningCount === 0) allowGrowth(AUTOMATIC);
  }
}
