import type { Clock } from "./clock.ts";

/**
 * What the wall clock, as it is set now, shows at a time of the monotonic clock. A work queue takes wall-clock times,
 * so convert at the last moment: the result is wrong once the wall clock steps.
 */
export const wallTimeOf = (clock: Clock, monotonicMs: number): number =>
  clock.now() + Math.ceil(monotonicMs - clock.monotonic());
