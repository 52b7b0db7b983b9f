import { expect, test } from "vitest";
import { VirtualClock } from "../../test/simulation/virtual-clock.ts";
import { BURST_THRESHOLD, BurstDebouncer, LONGEST_HOLD_MS, QUIET_MS } from "./burst.ts";

/** When each change is let through, if one comes at each of these times and finds so many objects waiting. */
async function passedAt(timesMs, waiting) {
  const clock = new VirtualClock(0);
  const passed = {};
  const pass = (key) => (passed[key] = clock.now());
  const burst = new BurstDebouncer(clock, pass);
  for (const ms of timesMs) clock.after(ms, () => burst.holds(`${ms}`, waiting(ms)) || pass(`${ms}`));
  await clock.runFor(10_000, () => {});
  return timesMs.map((ms) => passed[ms]);
}

test("a change is not held while the API server keeps up", async () => {
  expect(await passedAt([0, 10, 20], () => BURST_THRESHOLD - 1)).toEqual([0, 10, 20]);
});

test("a burst is held until it has ended, although the queue drains meanwhile", async () => {
  const endMs = 120 + QUIET_MS;
  expect(await passedAt([0, 60, 120, 500], (ms) => (ms === 0 ? BURST_THRESHOLD : 0))).toEqual([
    endMs,
    endMs,
    endMs,
    500,
  ]);
});

test("under steady load, no change is held for longer than the limit", async () => {
  const timesMs = Array.from({ length: 100 }, (_, n) => n * 30);
  const waitsMs = (await passedAt(timesMs, () => BURST_THRESHOLD)).map((ms, n) => ms - timesMs[n]);
  expect(Math.max(...waitsMs)).toBe(LONGEST_HOLD_MS);
});
