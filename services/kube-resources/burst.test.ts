import { expect, test } from "vitest";
import { BURST_ALLOCATIONS, BURST_GAP_MS } from "../../shared/log/read-pacing.ts";
import { VirtualClock } from "../../test/simulation/virtual-clock.ts";
import { BurstDebouncer, LONGEST_HOLD_MS, QUIET_MS } from "./burst.ts";

const every = (gapMs, count, fromMs = 0) => Array.from({ length: count }, (_, n) => fromMs + n * gapMs);

/** How long each change is held, if one comes at each of these times. */
async function waitsFor(timesMs, isAllocation = true, pausedUntilMs = 0) {
  const clock = new VirtualClock(0);
  const waitsMs = {};
  const pass = (key) => (waitsMs[key] = clock.now() - Number(key));
  const burst = new BurstDebouncer(clock, pass, () => clock.now() < pausedUntilMs);
  for (const ms of timesMs) {
    clock.after(ms, () => {
      if (isAllocation) burst.countAllocation();
      if (!burst.holds(`${ms}`)) pass(`${ms}`);
    });
  }
  await clock.runFor(timesMs.at(-1) + 10_000, () => {});
  return timesMs.map((ms) => waitsMs[ms]);
}

test.each([
  ["a few allocations", every(1, BURST_ALLOCATIONS - 1), true],
  ["allocations with pauses between them", every(BURST_GAP_MS, 50), true],
  ["counters that change all the time", every(1, 200), false],
])("%s are not held", async (_what, timesMs, isAllocation) => {
  expect(new Set(await waitsFor(timesMs, isAllocation))).toEqual(new Set([0]));
});

test("a burst is held until it has ended, and a later allocation is not", async () => {
  const waitsMs = await waitsFor([...every(10, BURST_ALLOCATIONS + 2), 5_000]);
  expect(waitsMs.slice(BURST_ALLOCATIONS - 2)).toEqual([0, 20 + QUIET_MS, 10 + QUIET_MS, QUIET_MS, 0]);
});

test("a burst is held while the reader has paused, but no longer than any other", async () => {
  const burst = every(0, BURST_ALLOCATIONS);
  expect((await waitsFor(burst, true, 2.5 * QUIET_MS)).at(-1)).toBe(3 * QUIET_MS);
  expect((await waitsFor(burst, true, Infinity)).at(-1)).toBe(LONGEST_HOLD_MS);
});

test("under steady load the first hold is the longest, and afterwards most changes are not held at all", async () => {
  const waitsMs = await waitsFor(every(20, 3_000));
  expect(Math.max(...waitsMs)).toBe(LONGEST_HOLD_MS);
  const later = waitsMs.slice(500);
  expect(Math.max(...later)).toBeLessThan(1_100);
  expect(later.filter((ms) => ms > 0).length / later.length).toBeLessThan(0.22);
});

test("after a quiet time, a long burst is held in full again", async () => {
  const waitsMs = await waitsFor([...every(20, 300), ...every(20, 300, 30_000)]);
  expect(Math.max(...waitsMs.slice(300))).toBe(LONGEST_HOLD_MS);
});
