import { setFlagsFromString } from "node:v8";

/**
 * Makes V8 collect garbage sooner while `work` folds a long history. Left alone, V8 lets the heap grow to four times
 * the live state, and a service that folds a million events peaks at 445 MB instead of 250 MB.
 *
 * The flag is not passed at the start, because it would then hold for a service's whole life. The extra collections
 * would cost an allocation about 12% more CPU.
 */
export async function withTightHeap<Result>(work: () => Promise<Result>): Promise<Result> {
  setFlagsFromString("--heap-growing-percent=50");
  try {
    return await work();
  } finally {
    // 0 gives the choice back to V8.
    setFlagsFromString("--heap-growing-percent=0");
  }
}
