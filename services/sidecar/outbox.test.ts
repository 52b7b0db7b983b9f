import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { MAX_LABELS } from "../../shared/domain/sdk-call.ts";
import { Listeners } from "../../shared/support/async.ts";
import { systemClock as clock } from "../../shared/support/clock.ts";
import { GIVE_UP_MS, MAX_QUEUED_BYTES, Outbox, SILENCE_TIMEOUT_MS } from "./outbox.ts";
import { PredictedState } from "./predicted-state.ts";
import { Store } from "./store.ts";

const logger = pino({ level: "silent" });
const label = (value) => ({ kind: "label", key: "k", value });
let directory;

beforeEach(() => {
  vi.useFakeTimers();
  directory = mkdtempSync(join(tmpdir(), "matchyard-outbox-"));
  onTestFinished(() => {
    vi.useRealTimers();
    rmSync(directory, { recursive: true, force: true });
  });
});

/** One run of a sidecar on the test's directory. */
function run(state, prediction = { predictResult: () => ({}), include() {} }) {
  const sent = [];
  const gateway = { state, send: (call) => sent.push(call), onState: new Listeners(), onMessage: new Listeners() };
  const outbox = new Outbox({
    prediction,
    gateway,
    store: new Store(directory, "gs/default/game", logger),
    clock,
    logger,
  });
  const deliverAll = () => {
    sent.length = 0;
    gateway.state = "up";
    gateway.onState.emit("up");
    for (const { number } of sent) gateway.onMessage.emit({ type: "answer", number, answer: {} });
    return sent;
  };
  return { outbox, gateway, deliverAll };
}

const settled = (promise) => Promise.race([promise.then(() => true), vi.advanceTimersByTimeAsync(1).then(never)]);
const never = () => false;

test("a probe's report is dropped in an outage, and never delivered late", async () => {
  const { outbox, gateway, deliverAll } = run("up");
  const report = { kind: "probe", empty: { forMs: 60_000, hadPlayers: true } };
  const sent = outbox.submit(report, 0);
  gateway.state = "away";
  gateway.onState.emit("away");
  await expect(sent).rejects.toThrow();
  await expect(outbox.submit(report, 0)).rejects.toThrow();
  expect(deliverAll()).toEqual([]);
});

test("a silent gateway holds a call for a while, then it is safe on disk; Allocate goes on waiting", async () => {
  const { outbox } = run("up");
  const labelling = outbox.submit(label("a"), 0);
  const allocating = outbox.submit({ kind: "allocate" }, 0);
  expect(await settled(labelling)).toBe(false);
  await vi.advanceTimersByTimeAsync(SILENCE_TIMEOUT_MS);
  expect([await settled(labelling), await settled(allocating)]).toEqual([true, false]);
  expect(run("away").deliverAll()).toMatchObject([{ request: label("a") }]);
  expect(readdirSync(directory)).toEqual(["session.json"]);
});

test.each([
  ["away", 14],
  ["up", 4],
])(
  "Allocate fails in bounded time if a gateway that is %s never answers, and is not sent later",
  async (state, code) => {
    const { outbox, deliverAll } = run(state);
    const failure = outbox.submit({ kind: "allocate" }, 0).catch((error) => error);
    outbox.submit(label("a"), 0);
    await vi.advanceTimersByTimeAsync(GIVE_UP_MS - 10);
    expect(await settled(failure)).toBe(false);
    await vi.advanceTimersByTimeAsync(SILENCE_TIMEOUT_MS + 10);
    expect(await failure).toMatchObject({ code });
    expect(deliverAll()).toMatchObject([{ request: label("a") }]);
  },
);

test("a late answer to a call that was given up lets the next one go out", async () => {
  const { outbox, gateway } = run("up");
  const numbers = [];
  gateway.send = ({ number }) => numbers.push(number);
  const failure = outbox.submit({ kind: "reserve", seconds: 5 }, 0).catch((error) => error);
  await vi.advanceTimersByTimeAsync(SILENCE_TIMEOUT_MS + GIVE_UP_MS);
  expect(await failure).toMatchObject({ code: 4 });
  outbox.submit(label("a"), 0);
  expect(numbers).toHaveLength(1);
  gateway.onMessage.emit({ type: "answer", number: numbers[0], answer: {} });
  expect(numbers).toHaveLength(2);
});

test("a gateway that says that a call is waiting is not silent", async () => {
  const { outbox, gateway } = run("up");
  const labelling = outbox.submit(label("a"), 0);
  for (let second = 0; second < 15; second++) {
    await vi.advanceTimersByTimeAsync(1_000);
    gateway.onMessage.emit({ type: "waiting" });
  }
  expect(await settled(labelling)).toBe(false);
  await vi.advanceTimersByTimeAsync(SILENCE_TIMEOUT_MS);
  expect(await settled(labelling)).toBe(true);
});

test("numbers grow across restarts within one session, and a damaged file blocks nothing", async () => {
  const values = Array.from({ length: 24 }, (_, index) => String(index));
  for (const batch of [values.slice(0, 12), values.slice(12)]) {
    const { outbox } = run("away");
    for (const value of batch) await outbox.submit(label(value), 0);
  }
  writeFileSync(join(directory, "call-99.json"), "{");
  const sent = run("away").deliverAll();
  expect(sent.map(({ request }) => request.value)).toEqual(values);
  expect(sent.slice(1).every(({ number }, index) => number > sent[index].number)).toBe(true);
  expect(new Set(sent.map(({ session }) => session)).size).toBe(1);
});

test("a full queue refuses all but Shutdown", async () => {
  const { outbox, deliverAll } = run("away");
  const empty = JSON.stringify({ session: "123456789012", number: 1, allocations: 0, request: label("") });
  await outbox.submit(label("x".repeat(MAX_QUEUED_BYTES - empty.length)), 0);
  await expect(outbox.submit({ kind: "ready" }, 0)).rejects.toMatchObject({ code: 8 });
  await outbox.submit({ kind: "shutdown" }, 0);
  await outbox.submit({ kind: "shutdown" }, 0);
  expect(deliverAll().map(({ request }) => request.kind)).toEqual(["label", "shutdown"]);
});

test("a Reserve that the game gave up on is not sent later", async () => {
  const { outbox, deliverAll } = run("away");
  const caller = new AbortController();
  const reserving = outbox.submit({ kind: "reserve", seconds: "5" }, 0, caller.signal);
  caller.abort();
  await expect(reserving).rejects.toMatchObject({ code: 1 });
  expect(deliverAll()).toEqual([]);
});

test("a call that the disk will not take is not acknowledged before the gateway has it", async () => {
  const { outbox, deliverAll } = run("away");
  rmSync(directory, { recursive: true });
  const labelling = outbox.submit(label("a"), 0);
  expect(await settled(labelling)).toBe(false);
  deliverAll();
  expect(await labelling).toEqual({});
});

test("a directory tells a restart, and serves one server only", () => {
  const open = (server) => new Store(directory, server, logger);
  expect([open("gs/default/game").restarted, open("gs/default/game").restarted]).toEqual([false, true]);
  expect(() => open("gs/default/other")).toThrow("it belongs to gs/default/game");
});

test("a label without room in the cache is left to a gateway that has it, and is refused while there is none", async () => {
  const labels = Object.fromEntries(Array.from({ length: MAX_LABELS - 1 }, (_, index) => [`k${index}`, ""]));
  const prediction = new PredictedState(
    () => ({ gameServer: { objectMeta: { labels } } }),
    () => outbox.acknowledgedCalls(),
  );
  const { outbox, gateway } = run("away", prediction);
  expect(await outbox.submit(label("last"), 0)).toEqual({});
  const another = { ...label("more"), key: "another" };
  expect(await outbox.submit(another, 0)).toEqual({ refusal: expect.stringContaining("which is the limit") });

  labels["agones.dev/sdk-k"] = "last";
  const sent = [];
  gateway.send = (call) => sent.push(call.number);
  gateway.state = "up";
  gateway.onState.emit("up");
  const answerLast = () => gateway.onMessage.emit({ type: "answer", number: sent.at(-1), answer: {} });
  answerLast();
  const asked = outbox.submit(another, 0);
  await vi.advanceTimersByTimeAsync(SILENCE_TIMEOUT_MS);
  expect(await settled(asked), "it is neither acknowledged nor refused").toBe(false);
  answerLast();
  expect(await asked).toEqual({});
});
