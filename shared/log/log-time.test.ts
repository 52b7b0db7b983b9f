// The real reader, writer and lifecycle rule, on a virtual clock from which the stream's and the service's can jump.
import { describe, expect, test } from "vitest";
import { lifecycle } from "../../services/lifecycle/rules/lifecycle.ts";
import { VirtualClock } from "../../test/simulation/virtual-clock.ts";
import { MemoryLog } from "../../test/support/memory-log.ts";
import { silentLogger as logger } from "../../test/support/services.ts";
import { givenEvents, readyServer, START_MS } from "../../test/support/world.ts";
import { raiseFormat } from "../domain/raise-format.ts";
import { runControllers } from "../service/reconcile.ts";
import { OutcomeUnknownError } from "./errors.ts";
import { Reader } from "./reader.ts";
import { encodeRecord } from "./record.ts";
import { Writer } from "./writer.ts";

const HOUR_MS = 3_600_000;
const entity = "gs/default/a";
const label = (value) => [{ type: "MetadataChanged", entity, labels: { value } }];

async function start(level) {
  const time = new VirtualClock(START_MS);
  const ahead = { stream: 0, service: 0 };
  const clockOf = (who) => ({ now: () => time.now() + ahead[who], monotonic: time.monotonic, after: time.after });
  const log = new MemoryLog(clockOf("stream"));
  await log.append("first", encodeRecord({ format: level, log: "memory", id: "first", now: START_MS }, []));
  const clock = clockOf("service");
  const reader = new Reader({ log, clock, logger });
  await reader.start();
  const writer = new Writer({ reader, by: "test", clock, logger });
  runControllers({ reader, writer, clock, logger }, [lifecycle]);
  const pass = (ms) => time.runFor(ms, () => {});
  /** Its `outcome` is set once the call has ended. */
  async function call(events, rule = givenEvents, options = {}) {
    const made = { outcome: undefined };
    const note = (outcome) => Object.assign(made, { outcome });
    writer.commit(rule, events, options).then(note, note);
    await pass(1_000);
    return made;
  }
  /** Only the next record is stamped wrongly. */
  function misstampOnce(byMs) {
    log.append = (id, data) => {
      delete log.append;
      ahead.stream = byMs;
      const appended = log.append(id, data);
      ahead.stream = 0;
      return appended;
    };
  }
  async function expectReservationToLast(seconds, meanwhile) {
    const untilMs = time.now() + seconds * 1000;
    await call([{ type: "Reserved", entity, untilMs }]);
    await meanwhile?.();
    await pass(untilMs - time.now() - 1);
    expect(server().state).toBe("Reserved");
    await pass(1_000);
    expect(server().state).toBe("Ready");
  }
  const server = () => reader.state.server(entity);
  await call(readyServer("a"));
  return { time, ahead, log, reader, writer, pass, call, server, misstampOnce, expectReservationToLast };
}

describe.each([HOUR_MS, -HOUR_MS])("a jump of %i ms", (jumpMs) => {
  test.each([1, 2])("in one stamp, at level %i, neither fires a deadline nor freezes a later one", async (level) => {
    const { call, server, misstampOnce, expectReservationToLast } = await start(level);
    await expectReservationToLast(600, async () => {
      misstampOnce(jumpMs);
      await call(label("kept"));
    });
    expect(server().labels.value).toBe("kept");
    await expectReservationToLast(5);
  });

  test("in one stamp leaves the log's time right at level 2", async () => {
    const { time, reader, call, misstampOnce } = await start(2);
    misstampOnce(jumpMs);
    await call(label("kept"));
    expect(reader.state.timeMs).toBe(time.now() - 1_000);
  });

  test("of the stream's clock that lasts, and its end, stop nothing at level 2", async () => {
    const { time, ahead, reader, writer, call, expectReservationToLast } = await start(2);
    for (const streamMs of [jumpMs, 0]) {
      await expectReservationToLast(600, async () => {
        ahead.stream = streamMs;
        expect((await call(label(String(streamMs)))).outcome.changes).toHaveLength(1);
        expect(reader.state.timeMs).toBe(time.now() - 1_000);
      });
      expect(writer.notReadyReason).toBeUndefined();
    }
  });

  test("of the stream's clock that lasts stops a writer at level 1, which names the command", async () => {
    const { ahead, writer, call, pass } = await start(1);
    ahead.stream = jumpMs;
    await pass(10_000);
    await call(label("a"));
    const waiting = await call(label("b"));
    expect([waiting.outcome, writer.notReadyReason]).toEqual([
      undefined,
      expect.stringMatching(/level 2.*format raise/),
    ]);
    ahead.stream = 0;
    await pass(1_000);
    expect(waiting.outcome.changes).toHaveLength(1);
  });

  test.each([1, 2])("of the service's own clock lets it write nothing, at level %i", async (level) => {
    const { ahead, reader, writer, call, pass, expectReservationToLast } = await start(level);
    await expectReservationToLast(600, async () => {
      const { position } = reader.state;
      ahead.service = jumpMs;
      await call(label("a"));
      expect([reader.state.position, writer.notReadyReason]).toEqual([
        position,
        expect.stringContaining("this machine's"),
      ]);
      ahead.service = 0;
      await pass(1_000);
    });
  });
});

test("a log's time that ran ahead at level 1 is set back by raising the level", async () => {
  const { time, reader, call, misstampOnce } = await start(1);
  misstampOnce(HOUR_MS);
  await call(label("a"));
  expect(reader.state.timeMs).toBeGreaterThan(START_MS + HOUR_MS);
  await call(2, raiseFormat);
  expect([reader.state.level, reader.state.timeMs]).toEqual([2, time.now() - 1_000]);
});

test("clocks that drift apart are not taken for a jump", async () => {
  const { ahead, writer, call, pass } = await start(2);
  await pass(24 * HOUR_MS);
  ahead.stream = 20_000;
  await call(label("a"));
  expect(writer.notReadyReason).toContain("clock is far from the log's");
});

test("a rule that needs a higher level says so, and works once that is raised", async () => {
  const { call } = await start(1);
  const later = { ...givenEvents, name: "later", level: 2 };
  expect((await call(label("a"), later)).outcome.message).toMatch(
    /^later needs format level 2.*matchyard format raise/,
  );
  await call(2, raiseFormat);
  expect((await call(label("a"), later)).outcome.changes).toHaveLength(1);
});

describe("a record that does not get through", () => {
  /** Resolves with what ends the outage, and gives the first record that was sent during it. */
  function cutOff(log) {
    const sent = [];
    log.append = async (id, data) => {
      sent.push({ id, data });
      throw new Error("timeout");
    };
    return () => {
      delete log.append;
      return sent[0];
    };
  }

  test.each([1, 2])(
    "is withdrawn once its caller has been told that the outcome is unknown, at level %i",
    async (level) => {
      const { log, reader, call, pass, server } = await start(level);
      const heal = cutOff(log);
      const made = await call(label("late"));
      await pass(10_000);
      expect(made.outcome).toBeInstanceOf(OutcomeUnknownError);
      const { id, data } = heal();
      await pass(1_000);
      await log.append(id, data);
      await pass(1_000);
      expect([reader.state.recordId, server().labels.value]).toEqual([id, undefined]);
    },
  );

  test("is void if the network delivers it late after all", async () => {
    const { log, reader, call, pass, server } = await start(2);
    const heal = cutOff(log);
    await call(label("late"));
    await pass(14_001);
    const { id, data } = heal();
    await log.append(id, data);
    await pass(1_000);
    expect([reader.state.recordId, server().labels.value]).toEqual([id, undefined]);
  });

  test("is decided again for a caller who still waits", async () => {
    const { log, call, pass } = await start(2);
    const heal = cutOff(log);
    const made = await call(label("patient"), givenEvents, { timeoutMs: Infinity });
    await pass(60_000);
    heal();
    await pass(1_000);
    expect(made.outcome.changes).toHaveLength(1);
  });

  test("counts once if a wrong stamp voids one copy and another comes after it", async () => {
    const { log, reader, call, pass, misstampOnce } = await start(2);
    const counted = [];
    reader.onRecord.add(({ commits }) => counted.push(...commits.map((commit) => commit.counted)));
    const heal = cutOff(log);
    const made = await call(label("once"));
    const { data } = heal();
    misstampOnce(HOUR_MS);
    await pass(1_000);
    await log.append("not known as a duplicate", data);
    await pass(30_000);
    expect([counted, made.outcome.changes.length]).toEqual([[false, true], 1]);
  });
});
