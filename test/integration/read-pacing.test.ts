// Readers that pause during a burst of allocations, on a real NATS.
import { expect, onTestFinished, test } from "vitest";
import { start as allocator } from "../../services/allocator/service.ts";
import { STREAM } from "../../shared/log/nats-log.ts";
import { BURST_ALLOCATIONS, RECORDS_AHEAD, STAYS_PROMPT_MS } from "../../shared/log/read-pacing.ts";
import { Reader } from "../../shared/log/reader.ts";
import { VirtualClock } from "../simulation/virtual-clock.ts";
import { grpcAllocator, NO_CAPACITY } from "../support/allocation.ts";
import { startNats } from "../support/nats.ts";
import { joinLog, silentLogger } from "../support/services.ts";
import { readyServer } from "../support/world.ts";

const names = (prefix, count) => Array.from({ length: count }, (_, number) => `${prefix}${number}`);
const allocated = (name) => ({ type: "Allocated", entity: `gs/default/${name}`, via: "allocator" });
const inPool = (pool) => ({ gameServerSelectors: [{ matchLabels: { pool } }] });
const serversIn = (pool, count) => names(pool, count).flatMap((name) => readyServer(name, { labels: { pool } }));

test("NATS sends a paused reader only a few records, and the rest when it is asked to catch up", async () => {
  const log = await joinLog(await startNats());
  const natsLog = log.reader.log;
  await log.given(serversIn("a", BURST_ALLOCATIONS));
  const clock = new VirtualClock(Date.now());
  const reader = new Reader({ log: natsLog, clock, logger: silentLogger, mayPause: true });
  await reader.start();
  onTestFinished(() => reader.stop());

  // From here on its clock stands still, so the pause lasts until something ends it.
  await clock.runFor(STAYS_PROMPT_MS, () => {});
  await log.given(names("a", BURST_ALLOCATIONS).map(allocated));
  const pausedAt = log.state.position;
  for (const name of names("b", 3 * RECORDS_AHEAD)) await log.given(readyServer(name));
  await expect.poll(() => reader.isPaused).toBe(true);
  expect(reader.state.position).toBe(pausedAt);
  const { consumers } = await natsLog.connection.jetstreamManager();
  const sentThrough = (await consumers.list(STREAM).next()).map(({ delivered }) => delivered.stream_seq);
  expect(Math.min(...sentThrough)).toBeLessThanOrEqual(pausedAt + RECORDS_AHEAD);

  await reader.catchUp();
  expect([...reader.state.all("gs")]).toEqual([...log.state.all("gs")]);
});

/** An allocator whose reader may pause, and a log on which bursts can be made beside it. */
async function idleAllocator() {
  const nats = await startNats();
  const log = await joinLog(nats);
  await log.given(serversIn("a", 2), readyServer("busy"));
  const { reader, start } = await joinLog(nats, onTestFinished, { mayPause: true });
  const allocate = grpcAllocator((await start("allocator", allocator)).endpoints);
  const burst = () => log.given(Array(BURST_ALLOCATIONS).fill(allocated("busy")));
  return { log, reader, allocate, burst };
}

test("an allocator that has paused takes only what is left, and loses no race for it", async () => {
  const { log, reader, allocate, burst } = await idleAllocator();
  const voided = [];
  log.reader.onRecord.add(({ commits }) => voided.push(...commits.filter(({ counted }) => !counted)));
  await expect.poll(() => burst().then(() => reader.isPaused)).toBe(true);
  await log.given(allocated("a0"));

  expect((await allocate(inPool("a"))).reply.gameServerName).toBe("a1");
  expect((await allocate(inPool("a"))).code).toBe(NO_CAPACITY);
  await log.reader.catchUp();
  expect(voided).toEqual([]);
});

test("an allocator does not pause while a request waits for capacity", async () => {
  const { log, reader, allocate, burst } = await idleAllocator();
  const waiting = allocate(inPool("b"), { headers: { "matchyard-wait-seconds": "120" } });
  // One connection keeps the order, so once this is answered, the request before it is waiting.
  expect((await allocate(inPool("none"))).code).toBe(NO_CAPACITY);

  // The bursts outlast the time for which those calls themselves keep it prompt.
  const untilMs = performance.now() + 1.5 * STAYS_PROMPT_MS;
  while (performance.now() < untilMs) {
    await burst();
    expect(reader.isPaused).toBe(false);
  }
  await log.given(serversIn("b", 1));
  expect((await waiting).reply.gameServerName).toBe("b0");
});
