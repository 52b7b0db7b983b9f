// What a cluster does by chance while its servers come and go, made to happen every time.
import { expect, onTestFinished, test, vi } from "vitest";
import { LogDamagedError } from "../../shared/log/errors.ts";
import { readBatch } from "../../shared/log/history.ts";
import { MemoryLog } from "../../shared/log/memory-log.ts";
import { STREAM } from "../../shared/log/nats-log.ts";
import { Reader } from "../../shared/log/reader.ts";
import { openLog } from "../../shared/service/connect.ts";
import { systemClock } from "../../shared/support/clock.ts";
import { startNatsCluster } from "../support/nats-cluster.ts";
import { silentLogger as logger } from "../support/services.ts";

test("a feed from a server that is still catching up starts where it was asked to", async () => {
  const log = await openLog((await startNatsCluster(["only"])).settings, logger);
  onTestFinished(() => log.connection.close());
  const manager = await log.connection.jetstreamManager();
  const feed = log.follow(4, new AbortController().signal)[Symbol.asyncIterator]();
  const first = feed.next();
  await expect.poll(async () => (await manager.streams.info(STREAM)).state.consumer_count).toBe(1);
  for (const id of ["a", "b", "c", "d"]) await log.append(id, Buffer.from(id));
  expect((await first).value.position).toBe(4);
  await feed.return();
});

test("every new feed on three servers delivers at once, and leaves no consumer behind", async () => {
  const log = await openLog((await startNatsCluster()).settings, logger);
  onTestFinished(() => log.connection.close());
  const manager = await log.connection.jetstreamManager();
  await expect.poll(() => log.append("a", Buffer.from("a"))).toBe(1);
  // A few first pulls in a hundred are answered with "no responders".
  for (let feed = 0; feed < 200; feed++) expect(await readBatch(log, 1, () => true)).toHaveLength(1);
  await expect.poll(() => manager.consumers.list(STREAM).next()).toEqual([]);
});

test("two odd answers with an outage between them are not damage that has lasted", async () => {
  const log = new MemoryLog(systemClock);
  const odd = new LogDamagedError("the stream does not exist");
  let nowMs = 0;
  vi.spyOn(log, "head")
    .mockRejectedValueOnce(odd)
    .mockImplementationOnce(async () => {
      nowMs += 60_000;
      throw new Error("the stream has no leader");
    })
    .mockRejectedValueOnce(odd);
  const reader = new Reader({ log, logger, clock: { ...systemClock, now: () => nowMs } });
  onTestFinished(() => reader.stop());
  await reader.start();
  expect(reader.current).toBe(true);
});
