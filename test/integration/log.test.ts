// One contract, held against the log in memory and the log on a real nats-server.
import { describe, expect, onTestFinished, test } from "vitest";
import { emit, nothing } from "../../shared/domain/rule.ts";
import { decide } from "../../shared/log/decide.ts";
import {
  CommitTooLargeError,
  OutcomeUnknownError,
  OverloadedError,
  UnavailableError,
} from "../../shared/log/errors.ts";
import { STREAM } from "../../shared/log/nats-log.ts";
import { Reader } from "../../shared/log/reader.ts";
import { encodeRecord } from "../../shared/log/record.ts";
import { MAX_WAITING_CALLS, Writer } from "../../shared/log/writer.ts";
import { openLog } from "../../shared/service/connect.ts";
import { deferred } from "../../shared/support/async.ts";
import { sleep, systemClock } from "../../shared/support/clock.ts";
import { MemoryLog } from "../support/memory-log.ts";
import { startNats } from "../support/nats.ts";
import { silentLogger as logger } from "../support/services.ts";
import { givenEvents, readyServer } from "../support/world.ts";

const entity = "gs/default/a";
const server = readyServer("a", { spec: { counters: { n: { count: "0", capacity: "9223372036854775807" } } } });
const countOf = (state) => state.server(entity).counters.n.count;

const increment = {
  name: "increment",
  version: 1,
  decide(state, by = 1n) {
    const { count, capacity } = state.server(entity).counters.n;
    const next = String(BigInt(count) + by);
    return { events: [{ type: "CounterChanged", entity, name: "n", count: next, capacity }], result: next };
  },
};
const look = { name: "look", version: 1, decide: (state) => ({ events: [], result: countOf(state) }) };
const allocate = {
  name: "allocate",
  version: 1,
  decide: (state) =>
    state.server(entity).state === "Ready" ? emit({ type: "Allocated", entity, via: "allocator" }) : nothing,
};

async function natsLog(nats) {
  const log = await openLog({ ...nats.settings, "nats.replicas": 1 }, logger);
  onTestFinished(() => log.connection.close());
  return log;
}

/** The same log, with some of its methods replaced. */
const altered = (log, overrides) => ({
  maxRecordBytes: log.maxRecordBytes,
  head: () => log.head(),
  append: (id, data) => log.append(id, data),
  follow: (from, signal) => log.follow(from, signal),
  ...overrides,
});

async function join(log, clock = systemClock) {
  const reader = new Reader({ log, clock, logger });
  const writer = new Writer({ reader, by: "test", clock, logger });
  const records = [];
  reader.onRecord.add((record) => records.push(record));
  onTestFinished(async () => {
    await writer.stop(0);
    await reader.stop();
  });
  await reader.start();
  return { reader, writer, records };
}

async function take(log, from, count) {
  const records = [];
  for await (const { position, data } of log.follow(from, new AbortController().signal)) {
    if (records.push([position, Buffer.from(data).toString()]) === count) break;
  }
  return records;
}

const commitOf = (state, rule, id, input) =>
  JSON.stringify(decide(state, rule, input, { id, by: "test", now: 0 }).commit);

describe.each([
  ["in memory", async () => new MemoryLog()],
  ["on NATS", async () => natsLog(await startNats())],
])("the log %s", (_name, open) => {
  async function seeded() {
    const log = await open();
    const first = await join(log);
    await first.writer.commit(givenEvents, server);
    return { log, ...first };
  }

  test("orders records, stores a resend once, and trims only a prefix", async () => {
    const log = await open();
    expect(await log.head()).toMatchObject({ first: 1, position: 0 });
    const positions = [];
    for (const id of ["a", "b", "a", "c"]) positions.push(await log.append(id, Buffer.from(id)));
    expect(positions).toEqual([1, 2, 1, 3]);
    await log.trim(1);
    expect(await take(log, 1, 3)).toEqual([
      [1, "a"],
      [2, "b"],
      [3, "c"],
    ]);
    await log.trim(3);
    expect(await log.head()).toMatchObject({ first: 3, position: 3 });
    expect(await take(log, 1, 1)).toEqual([[3, "c"]]);
  });

  test("delivers records of the largest size back to back, and refuses a larger one", async () => {
    const log = await open();
    for (const id of ["a", "b", "c", "d"]) await log.append(id, Buffer.alloc(log.maxRecordBytes, id));
    expect((await take(log, 1, 4)).map(([, text]) => text.length)).toEqual(Array(4).fill(log.maxRecordBytes));
    await expect(log.append("e", Buffer.alloc(log.maxRecordBytes + 2048))).rejects.toThrow();
  });

  test("calls made together share a record, and each sees the one before", async () => {
    const { writer, records } = await seeded();
    const outcomes = await Promise.all(Array.from({ length: 100 }, () => writer.commit(increment)));
    expect(outcomes.map(({ result }) => result)).toEqual(Array.from({ length: 100 }, (_, index) => String(index + 1)));
    expect(records.map(({ commits }) => commits.length)).toEqual([1, 100]);
  });

  test("of two writers that race, one is void and decides again", async () => {
    const { log } = await seeded();
    const bothDecided = deferred();
    let sent = 0;
    const append = async (id, data) => {
      if (++sent === 2) bothDecided.resolve();
      await bothDecided.promise;
      return log.append(id, data);
    };
    const one = await join(altered(log, { append }));
    const two = await join(altered(log, { append }));
    const outcomes = await Promise.all([one, two].map(({ writer }) => writer.commit(allocate)));
    expect(outcomes.map(({ changes }) => changes.length).sort()).toEqual([0, 1]);
    const sums = await Promise.all(
      [one, two].flatMap(({ writer }) => Array.from({ length: 50 }, () => writer.commit(increment))),
    );
    expect(new Set(sums.map(({ result }) => result)).size).toBe(100);
    await one.reader.catchUp();
    expect(one.records.some(({ commits }) => commits.some(({ counted }) => !counted))).toBe(true);
    expect(countOf((await join(log)).reader.state)).toBe("100");
  });

  test("a verdict does not starve behind a busy counter", async () => {
    const { log, writer } = await seeded();
    // Always a little behind, as a writer on a slower link is.
    const slow = await join(
      altered(log, { append: (id, data) => sleep(systemClock, 10).then(() => log.append(id, data)) }),
    );
    let landed = false;
    const flood = Array.from({ length: 4 }, async () => {
      for (let calls = 0; !landed && calls < 5_000; calls++) await writer.commit(increment);
      return landed;
    });
    await slow.writer.commit(allocate);
    landed = true;
    expect(await Promise.all(flood)).toEqual([true, true, true, true]);
  });

  test("a record that was lost is resent with the same bytes", async () => {
    const { log } = await seeded();
    const sent = [];
    const append = async (id, data) => {
      if (sent.push([id, Buffer.from(data).toString()]) === 1) throw new Error("timeout");
      return log.append(id, data);
    };
    const { writer } = await join(altered(log, { append }));
    expect((await writer.commit(increment)).result).toBe("1");
    expect(sent).toEqual([sent[0], sent[0]]);
  });

  test("a record that lands twice, its acknowledgement lost, counts once", async () => {
    const { log, reader, records } = await seeded();
    const append = async (id, data) => {
      await log.append(id, data);
      await log.append(`${id} after the duplicate window`, data);
      throw new Error("timeout");
    };
    const { writer } = await join(altered(log, { append }));
    await Promise.all([writer.commit(increment), writer.commit(increment)]);
    await reader.reach(3);
    expect(records.slice(1).map(({ commits }) => commits.map(({ counted }) => counted))).toEqual([
      [true, true],
      [false, false],
    ]);
    expect(countOf(reader.state)).toBe("2");
  });

  test("an answer that commits nothing waits for the head", async () => {
    const { log, writer } = await seeded();
    const released = deferred();
    async function* follow(from, signal) {
      for await (const record of log.follow(from, signal)) {
        if (record.position > 1) await released.promise;
        yield record;
      }
    }
    const lagging = await join(altered(log, { follow }));
    await lagging.writer.commit(look);
    await writer.commit(increment, 2n ** 63n - 1n);
    const stale = lagging.writer.commit(look, undefined, { catchUp: false });
    const fresh = lagging.writer.commit(look);
    expect((await stale).result).toBe("0");
    released.resolve();
    expect((await fresh).result).toBe("9223372036854775807");
  });

  test("a paused writer cannot bring back what was deleted behind the horizon", async () => {
    const log = await open();
    const { reader, writer } = await join(log);
    const paused = commitOf(reader.state, givenEvents, "paused", server);
    await writer.commit(givenEvents, [...server, { type: "GameServerDeleted", entity }]);
    await writer.commit(givenEvents, [{ type: "HorizonMoved", entity: "log/horizon", position: 2 }]);
    expect(reader.state.versionOf(entity)).toBeNull();
    await reader.reach(
      await log.append("late", encodeRecord({ format: 1, log: reader.state.logId, id: "late" }, [paused])),
    );
    expect(reader.state.server(entity)).toBeUndefined();
  });

  test("a refused, cancelled or faulty call commits nothing and spoils no other", async () => {
    const { log, writer, reader } = await seeded();
    const cancel = new AbortController();
    const huge = { type: "MetadataChanged", entity, annotations: { a: "x".repeat(log.maxRecordBytes) } };
    const calls = [
      writer.commit(increment, 1n, { signal: cancel.signal }),
      writer.commit(givenEvents, [huge]),
      writer.commit(increment, 2n ** 63n),
      writer.commit(increment),
    ];
    cancel.abort();
    const [cancelled, tooLarge, invalid, good] = await Promise.allSettled(calls);
    expect(cancelled.reason).toBeInstanceOf(UnavailableError);
    expect(tooLarge.reason).toBeInstanceOf(CommitTooLargeError);
    expect(invalid.reason.message).toContain("not an int64");
    expect([good.value.result, countOf(reader.state)]).toEqual(["1", "1"]);
  });

  test("a call beyond the queue's limit is refused at once", async () => {
    const { writer } = await seeded();
    const waiting = Array.from({ length: MAX_WAITING_CALLS }, () =>
      writer.commit(look, undefined, { timeoutMs: 120_000 }),
    );
    await expect(writer.commit(look)).rejects.toBeInstanceOf(OverloadedError);
    await Promise.all(waiting);
  });

  test("a call that is given up in flight says that its outcome is unknown", async () => {
    const { log } = await seeded();
    const cancel = new AbortController();
    const { writer } = await join(altered(log, { append: async () => cancel.abort() }));
    await expect(writer.commit(increment, 1n, { signal: cancel.signal })).rejects.toBeInstanceOf(OutcomeUnknownError);
  });

  test("a writer whose clock is far off decides nothing until it is right", async () => {
    const { log, reader } = await seeded();
    let skewMs = 60_000;
    const { writer } = await join(log, { ...systemClock, now: () => Date.now() + skewMs });
    const call = writer.commit(increment, 1n, { timeoutMs: 120_000 });
    await expect.poll(() => writer.notReadyReason).toContain("clock");
    await reader.catchUp();
    expect(countOf(reader.state)).toBe("0");
    skewMs = 0;
    expect((await call).result).toBe("1");
  });
});

describe("when NATS goes wrong", () => {
  test("calls wait out a restart, and what was acknowledged is still there", async () => {
    const nats = await startNats();
    const { reader, writer } = await join(await natsLog(nats));
    await writer.commit(givenEvents, server);
    await writer.commit(increment);
    await nats.stop();
    await expect.poll(() => reader.current).toBe(false);
    await expect(writer.commit(increment, 1n, { timeoutMs: 50 })).rejects.toBeInstanceOf(UnavailableError);
    const call = writer.commit(increment, 1n, { timeoutMs: 120_000 });
    await nats.start();
    expect((await call).result).toBe("2");
  });

  test("a wrong credential is named, not waited for", async () => {
    const nats = await startNats();
    await expect(natsLog({ settings: { ...nats.settings, "nats.token": "wrong" } })).rejects.toThrow(
      "check nats.token",
    );
  });

  test("a gap, a malformed record and a replaced stream each stop a reader for good", async () => {
    const damaged = async (harm) => {
      const log = await natsLog(await startNats());
      const first = await join(log);
      for (const name of ["a", "b", "c"]) await first.writer.commit(givenEvents, readyServer(name));
      const manager = await log.connection.jetstreamManager();
      const { reader, writer } = (await harm(log, manager.streams)) ?? first;
      await expect.poll(() => reader.damage).toBeDefined();
      await expect(writer.commit(increment)).rejects.toThrow("the log is damaged");
      return reader.damage.message;
    };
    const messages = await Promise.all([
      damaged(async (log, streams) => {
        await streams.deleteMessage(STREAM, 2);
        const reader = new Reader({ log, clock: systemClock, logger });
        await expect(reader.start()).rejects.toThrow("gap");
        return { reader, writer: new Writer({ reader, by: "test", clock: systemClock, logger }) };
      }),
      damaged(async (log) => void (await log.append("new", Buffer.from('{"format":2}')))),
      damaged(async (log, streams) => {
        await streams.delete(STREAM);
        await log.create(1);
      }),
    ]);
    expect(messages).toEqual([
      expect.stringMatching(/^the log has a gap: position 3 follows 1.*matchyard recover/),
      expect.stringContaining("position 4 is malformed"),
      expect.stringContaining("the log was replaced"),
    ]);
  });
});
