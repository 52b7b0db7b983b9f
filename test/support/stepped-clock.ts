import { VirtualClock } from "../simulation/virtual-clock.ts";
import { START_MS } from "./world.ts";

/** An hour forward, and an hour back. */
export const STEPS_MS = [3_600_000, -3_600_000];

/** A virtual clock whose wall time can be set. Its monotonic time starts at 0, as a process's does. */
export function steppedClock() {
  const virtual = new VirtualClock(0);
  let offsetMs = START_MS;
  return {
    now: () => virtual.now() + offsetMs,
    monotonic: () => virtual.now(),
    after: virtual.after,
    runFor: (durationMs) => virtual.runFor(durationMs, () => {}),
    step(byMs) {
      offsetMs += byMs;
    },
  };
}
