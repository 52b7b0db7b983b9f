import type { CancelSignal } from "./async.ts";

/** The source of time and timers for code that does I/O. A simulation supplies its own. */
export interface Clock {
  /** The wall clock, for times that are logged or shown. It can step in either direction. */
  now(): number;
  /** Milliseconds from no particular start, which never step. Every duration is measured on this. */
  monotonic(): number;
  /** Returns a function that cancels the timer. A delay of 0 means after the I/O that is already waiting. */
  after(delayMs: number, action: () => void): () => void;
}

/** Node fires a longer timer at once. Whoever waits for a deadline looks at the time again on waking. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  after(delayMs, action) {
    if (delayMs <= 0) {
      const immediate = setImmediate(action);
      return () => clearImmediate(immediate);
    }
    const timer = setTimeout(action, Math.min(delayMs, LONGEST_TIMER_MS));
    return () => clearTimeout(timer);
  },
};

/** The wall clock's lead over the monotonic one. It changes only when the wall clock steps. */
export const wallOffsetOf = (clock: Clock): number => clock.now() - clock.monotonic();

/** Resolves after the delay, or as soon as `signal` aborts. */
export function sleep(clock: Clock, delayMs: number, signal?: CancelSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const wake = () => {
      cancel();
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const cancel = clock.after(delayMs, wake);
    signal?.addEventListener("abort", wake);
  });
}

/**
 * What the wall clock, as it is set now, shows at a time of the monotonic clock. A work queue takes wall-clock times,
 * so convert at the last moment: the result is wrong once the wall clock steps.
 */
export const wallTimeOf = (clock: Clock, monotonicMs: number): number =>
  clock.now() + Math.ceil(monotonicMs - clock.monotonic());
