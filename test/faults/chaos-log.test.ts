// What a cluster does by chance while its servers come and go, made to happen every time.
import { expect, onTestFinished, test, vi } from "vitest";
import { findNatsServer } from "../../infra/nats/find.ts";
import { LogDamagedError } from "../../shared/log/errors.ts";
import { readBatch } from "../../shared/log/history.ts";
import { STREAM } from "../../shared/log/nats-log.ts";
import { Reader } from "../../shared/log/reader.ts";
import { openLog } from "../../shared/service/connect.ts";
import { systemClock } from "../../shared/support/clock.ts";
import { MemoryLog } from "../support/memory-log.ts";
import { startNatsCluster } from "../support/nats-cluster.ts";
import { findReleasedNats } from "../support/released.ts";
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

test.each([
  ["the shipped NATS", findNatsServer],
  ["NATS 2.10, which places consumers on a dead server for minutes", findReleasedNats],
])("every new feed delivers, also with a server dead, and an election moves no client: %s", async (_name, find) => {
  const nats = await startNatsCluster(undefined, { program: await find() });
  const warn = vi.fn();
  const log = await openLog(nats.settings, { warn });
  onTestFinished(() => log.connection.close());
  const manager = await log.connection.jetstreamManager();
  const consumers = async () => {
    const answer = await log.connection.request(`$JS.API.CONSUMER.NAMES.${STREAM}`);
    return answer.json().consumers;
  };
  await expect.poll(() => log.append("a", Buffer.from("a"))).toBe(1);
  const read = async () => expect(await readBatch(log, 1, () => true)).toHaveLength(1);
  // A few first pulls in a hundred are answered with "no responders".
  for (let feed = 0; feed < 100; feed++) await read();
  await expect.poll(consumers).toEqual([]);

  const { leader } = (await manager.streams.info(STREAM)).cluster;
  const attachedTo = () => log.connection.info?.server_name ?? leader;
  await expect.poll(() => attachedTo() !== leader || log.connection.reconnect(), { interval: 500 }).toBe(true);
  const server = attachedTo();
  // Like a machine that has died, it closes no connection, so its peers go on counting on it.
  nats.servers[leader].pause();
  const tookMs = [];
  for (let feed = 0; feed < 20; feed++) {
    const startedMs = performance.now();
    await read();
    tookMs.push(Math.round(performance.now() - startedMs));
  }
  console.log(`Milliseconds for each read with a server dead: ${tookMs.join(" ")}`);
  await expect.poll(() => log.append("b", Buffer.from("b"))).toBe(2);
  await expect.poll(consumers).toEqual([]);
  expect(attachedTo()).toBe(server);
  expect(warn).not.toHaveBeenCalledWith(expect.anything(), expect.stringContaining("moving"));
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
  const reader = new Reader({ log, logger, clock: { ...systemClock, monotonic: () => nowMs } });
  onTestFinished(() => reader.stop());
  await reader.start();
  expect(reader.current).toBe(true);
});
