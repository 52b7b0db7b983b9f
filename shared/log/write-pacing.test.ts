import { pino } from "pino";
import { expect, test } from "vitest";
import { VirtualClock } from "../../test/simulation/virtual-clock.ts";
import { MemoryLog } from "../../test/support/memory-log.ts";
import { givenEvents, START_MS, serverApplied } from "../../test/support/world.ts";
import { Reader } from "./reader.ts";
import { BACKGROUND_RECORDS_PER_SECOND, BATCH_WINDOW_MS, ENOUGH_EVENTS } from "./write-pacing.ts";
import { Writer } from "./writer.ts";

/** When each record was written and how many commits it has, if one call is made at each of these times. */
async function recordsFor(timesMs, isBackground = (_ms) => false) {
  const clock = new VirtualClock(START_MS);
  const logger = pino({ level: "silent" });
  const records = [];
  const reader = new Reader({ log: new MemoryLog(clock), clock, logger });
  await reader.start();
  reader.onRecord.add(({ timeMs, commits }) => records.push([timeMs - START_MS, commits.length]));
  const writer = new Writer({ reader, by: "test", clock, logger });
  for (const [n, ms] of timesMs.entries()) {
    clock.after(ms, () => writer.commit(givenEvents, [serverApplied(`s${n}`)], { isBackground: isBackground(ms) }));
  }
  await clock.runFor(1_000, () => {});
  await reader.stop();
  return Object.fromEntries(records);
}

test("a lone caller never waits", async () => {
  expect(await recordsFor([0, 1, 2])).toEqual({ 0: 1, 1: 1, 2: 1 });
});

test("callers who shared a record share the next, as soon as all are back", async () => {
  expect(await recordsFor([0, 0, 0, 1, 2, 3])).toEqual({ 0: 3, 3: 3 });
});

test("those who do not come back are waited for only a moment", async () => {
  expect(await recordsFor([0, 0, 0, 1])).toEqual({ 0: 3, [BATCH_WINDOW_MS]: 1 });
  expect(await recordsFor([0, 0, 0, 100])).toEqual({ 0: 3, 100: 1 });
});

const atOnce = Array.from({ length: BACKGROUND_RECORDS_PER_SECOND + 1 }, (_, n) => n * 10);
const recordsAfter = async (timesMs, isBackground) => {
  const records = Object.entries(await recordsFor([...atOnce, ...timesMs], isBackground));
  expect(records.slice(0, atOnce.length)).toEqual(atOnce.map((ms) => [String(ms), 1]));
  return Object.fromEntries(records.slice(atOnce.length));
};

test("background calls go at once at first, and then share ten records a second", async () => {
  expect(await recordsAfter([110, 150, 190, 230, 270, 900], () => true)).toEqual({ 110: 1, 200: 2, 300: 2, 900: 1 });
});

test("a client's call does not wait for that pace, and takes the background calls with it", async () => {
  expect(await recordsAfter([110, 120, 130], (ms) => ms !== 130)).toEqual({ 110: 1, 130: 2 });
});

test("background calls that fill a record do not wait", async () => {
  const many = Array.from({ length: ENOUGH_EVENTS }, () => 120);
  expect(await recordsAfter([110, ...many], () => true)).toEqual({ 110: 1, 120: ENOUGH_EVENTS });
});
