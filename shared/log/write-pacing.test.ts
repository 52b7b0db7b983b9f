import { pino } from "pino";
import { expect, test } from "vitest";
import { VirtualClock } from "../../test/simulation/virtual-clock.ts";
import { MemoryLog } from "../../test/support/memory-log.ts";
import { givenEvents, START_MS, serverApplied } from "../../test/support/world.ts";
import { Reader } from "./reader.ts";
import { BATCH_WINDOW_MS } from "./write-pacing.ts";
import { Writer } from "./writer.ts";

/** When each record was written and how many commits it has, if one call is made at each of these times. */
async function recordsFor(timesMs) {
  const clock = new VirtualClock(START_MS);
  const logger = pino({ level: "silent" });
  const records = [];
  const reader = new Reader({ log: new MemoryLog(clock), clock, logger });
  await reader.start();
  reader.onRecord.add(({ timeMs, commits }) => records.push([timeMs - START_MS, commits.length]));
  const writer = new Writer({ reader, by: "test", clock, logger });
  for (const [n, ms] of timesMs.entries()) {
    clock.after(ms, () => writer.commit(givenEvents, [serverApplied(`s${n}`)]));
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
