// Readers that pause during a burst of allocations, on a real NATS.
import { expect, onTestFinished, test } from "vitest";
import { STREAM } from "../../shared/log/nats-log.ts";
import { BURST_ALLOCATIONS, RECORDS_AHEAD } from "../../shared/log/read-pacing.ts";
import { Reader } from "../../shared/log/reader.ts";
import { systemClock } from "../../shared/support/clock.ts";
import { grpcAllocator, NO_CAPACITY } from "../support/allocation.ts";
import { startNats } from "../support/nats.ts";
import { joinLog, serve, silentLogger } from "../support/services.ts";
import { readyServer } from "../support/world.ts";

const names = (prefix, count) => Array.from({ length: count }, (_, number) => `${prefix}${number}`);
const allocated = (name) => ({ type: "Allocated", entity: `gs/default/${name}`, via: "allocator" });
const inPool = (pool) => ({ gameServerSelectors: [{ matchLabels: { pool } }] });
const serversIn = (pool, count) => names(pool, count).flatMap((name) => readyServer(name, { labels: { pool } }));

test("NATS sends a paused reader only a few records, and the rest when it is asked to catch up", async () => {
  const log = await joinLog(await startNats());
  const natsLog = log.reader.log;
  // With no timers, the pause lasts until something ends it.
  const clock = { ...systemClock, after: () => () => {} };
  const reader = new Reader({ log: natsLog, clock, logger: silentLogger, mayPause: true });
  await reader.start();
  onTestFinished(() => reader.stop());

  await log.given(serversIn("a", BURST_ALLOCATIONS), names("a", BURST_ALLOCATIONS).map(allocated));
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

test("an allocator that has sat out a burst takes only what is left, and loses no race for it", async () => {
  const nats = await startNats();
  const log = await joinLog(nats);
  const running = await Promise.all([serve("allocator", nats), serve("allocator", nats)]);
  const [busy, idle] = running.map(({ endpoints }) => grpcAllocator(endpoints));
  const count = 4 * BURST_ALLOCATIONS;
  await log.given(serversIn("a", count + 1));
  const voided = [];
  log.reader.onRecord.add(({ commits }) => voided.push(...commits.filter(({ counted }) => !counted)));

  const answers = [];
  for (let round = 0; round < 2; round++) {
    answers.push(...(await Promise.all(Array.from({ length: count / 2 }, () => busy(inPool("a"))))));
  }
  answers.push(await idle(inPool("a")));
  expect(answers.map(({ reply }) => reply.gameServerName).sort()).toEqual(names("a", count + 1).sort());
  expect((await idle(inPool("a"))).code).toBe(NO_CAPACITY);
  await log.reader.catchUp();
  expect(voided).toEqual([]);
});
