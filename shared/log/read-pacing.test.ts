// The real reader and writer on a virtual clock, beside an allocator that never pauses.
import { expect, test, vi } from "vitest";
import { VirtualClock } from "../../test/simulation/virtual-clock.ts";
import { MemoryLog } from "../../test/support/memory-log.ts";
import { silentLogger as logger } from "../../test/support/services.ts";
import { givenEvents, readyServer, START_MS } from "../../test/support/world.ts";
import { sleep } from "../support/clock.ts";
import { BURST_ALLOCATIONS, BURST_GAP_MS, PAUSE_MS, STAYS_PROMPT_MS } from "./read-pacing.ts";
import { Reader } from "./reader.ts";
import { Writer } from "./writer.ts";

const entity = "gs/default/a";
const allocations = (count) => Array.from({ length: count }, () => ({ type: "Allocated", entity, via: "allocator" }));
const label = (value) => [{ type: "MetadataChanged", entity, labels: { value } }];

async function start() {
  const clock = new VirtualClock(START_MS);
  const log = new MemoryLog(clock);
  const pass = (ms) => clock.runFor(ms, () => {});
  async function join(mayPause) {
    const reader = new Reader({ log, clock, logger, mayPause });
    await reader.start();
    return { reader, writer: new Writer({ reader, by: "test", clock, logger }) };
  }
  const allocator = await join(false);
  async function given(events, thenMs = 10) {
    void allocator.writer.commit(givenEvents, events);
    await pass(thenMs);
  }
  await given(readyServer("a"));
  const { reader, writer } = await join(true);
  await pass(STAYS_PROMPT_MS);
  const unread = () => allocator.reader.state.position - reader.state.position;
  /** Leaves one record unread, if the reader pauses. */
  async function burst() {
    await given(allocations(BURST_ALLOCATIONS));
    await given(label("unread"));
  }
  return { clock, log, reader, writer, pass, given, unread, burst, join };
}

test.each([
  ["a few allocations", allocations(1), BURST_ALLOCATIONS - 1, 1],
  ["allocations with gaps between them", allocations(1), 50, BURST_GAP_MS],
  ["other events, however many", label("x"), 50, 1],
])("%s are each read at once", async (_what, events, count, gapMs) => {
  const { reader, given, unread } = await start();
  for (let number = 0; number < count; number++) {
    await given(events, gapMs);
    expect([unread(), reader.isPaused]).toEqual([0, false]);
  }
});

test("a long burst is read in whole batches, and what follows it at once", async () => {
  const { reader, pass, given, unread } = await start();
  const gapMs = 10;
  const unreadCounts = [];
  for (let number = 0; number < 350; number++) {
    await given(allocations(1), gapMs);
    unreadCounts.push(unread());
  }
  expect(Math.max(...unreadCounts)).toBeLessThanOrEqual(PAUSE_MS / gapMs);
  expect(unreadCounts.slice(BURST_ALLOCATIONS).filter((count) => count === 0).length).toBeLessThan(10);
  expect([reader.isPaused, reader.current]).toEqual([true, true]);

  await pass(PAUSE_MS);
  await given(label("later"));
  expect([unread(), reader.isPaused]).toEqual([0, false]);
});

test.each([
  ["catchUp", ({ reader }) => reader.catchUp()],
  ["reach", ({ reader }) => reader.reach(reader.state.position + 1)],
  ["a commit", ({ writer }) => writer.commit(givenEvents, label("own"))],
])("%s ends a pause at once, and for a while there is no other", async (_what, waitForLog) => {
  const stack = await start();
  const { pass, unread, burst } = stack;
  await burst();
  expect(unread()).toBe(1);
  const done = vi.fn();
  waitForLog(stack).then(done);
  await pass(10);
  expect(done).toHaveBeenCalled();
  await burst();
  expect(unread()).toBe(0);
  await pass(STAYS_PROMPT_MS);
  await burst();
  expect(unread()).toBe(1);
});

test("once it has read that a server is starting, it follows each further step at once, burst or not", async () => {
  const { pass, given, unread, burst } = await start();
  await burst();
  const [applied, ...steps] = readyServer("b");
  await given([applied]);
  expect(unread()).toBe(2);
  await pass(PAUSE_MS);
  for (const step of steps) {
    await burst();
    await given([step]);
    expect(unread()).toBe(0);
    await pass(STAYS_PROMPT_MS / 2);
  }
});

test("nothing is decided on a state that a pause has left behind, though the records are slow to come", async () => {
  const { clock, log, pass, burst, join } = await start();
  const follow = log.follow.bind(log);
  log.follow = async function* (...args) {
    for await (const record of follow(...args)) {
      await sleep(clock, 3);
      yield record;
    }
  };
  const [{ writer }] = await Promise.all([join(true), pass(10)]);
  // A writer's first call reads up to the head in any case, to compare the clocks.
  void writer.commit(givenEvents, label("first"));
  await pass(2 * STAYS_PROMPT_MS);
  await burst();
  const seen = [];
  const noting = {
    ...givenEvents,
    decide(state, ...rest) {
      seen.push(state.server(entity).labels.value);
      return givenEvents.decide(state, ...rest);
    },
  };
  void writer.commit(noting, label("own"));
  await pass(20);
  expect(seen).toEqual(["unread"]);
});

test("a log that does not say where the batch ends is still read, and a later burst pauses again", async () => {
  const { log, reader, pass, unread, burst } = await start();
  await burst();
  vi.spyOn(log, "head").mockRejectedValueOnce(new Error("no leader"));
  await pass(PAUSE_MS);
  expect([unread(), reader.isPaused]).toEqual([0, false]);
  await burst();
  expect(unread()).toBe(1);
});

test("a paused reader stops at once", async () => {
  const { reader, burst } = await start();
  await burst();
  await reader.stop();
  expect(reader.current).toBe(false);
});
