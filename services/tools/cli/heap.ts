import { setFlagsFromString } from "node:v8";

/**
 * For a fold of much history. Left alone, V8 lets the heap grow to four times the live state before it collects. The
 * price is more collections, which a service at work should not pay.
 */
export async function withTightHeap<Result>(work: () => Promise<Result>): Promise<Result> {
  setFlagsFromString("--heap-growing-percent=50");
  try {
    return await work();
  } finally {
    setFlagsFromString("--heap-growing-percent=0");
  }
}
