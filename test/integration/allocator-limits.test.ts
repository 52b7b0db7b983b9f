import { expect, test, vi } from "vitest";
import { MAX_REQUEST_BYTES } from "../../services/allocator/call.ts";
import { start } from "../../services/allocator/service.ts";
import { systemClock } from "../../shared/support/clock.ts";
import { fromFleet, grpcAllocator, NO_CAPACITY, restAllocator } from "../support/allocation.ts";
import { startNats } from "../support/nats.ts";
import { joinLog } from "../support/services.ts";
import { readyServer } from "../support/world.ts";

const member = (fleet, n) => readyServer(`${fleet}-${n}`, { labels: { "agones.dev/fleet": fleet } });
const waiting = (seconds) => ({ headers: { "matchyard-wait-seconds": String(seconds) } });

async function inProcess(settings, replaced = {}) {
  const log = await joinLog(await startNats());
  let commit;
  const spied = (context) => {
    commit = vi.spyOn(context.writer, "commit");
    return start({ ...context, ...replaced });
  };
  const service = await log.start("allocator", spied, settings);
  /** Resolves once the request has been tried, and so has its place. */
  const queued = async (send) => {
    const before = commit.mock.settledResults.length;
    const answer = send();
    await expect.poll(() => commit.mock.settledResults[before]?.type, { interval: 5 }).toBe("fulfilled");
    return { answer };
  };
  return {
    log,
    service,
    commit,
    queued,
    rest: restAllocator(service.endpoints),
    grpc: grpcAllocator(service.endpoints),
  };
}

test("racing newcomers pass no waiter, and a wait ends with its deadline or the allocator", async () => {
  const { log, rest, grpc, queued, commit, service } = await inProcess({ "allocator.maxWaiting": 5 });
  const other = await queued(() => rest(fromFleet("other"), waiting(60)));
  const leaving = new AbortController();
  const left = await queued(() => grpc(fromFleet("a"), { ...waiting(60), signal: leaving.signal }));
  const first = await queued(() => rest(fromFleet("a"), waiting(60)));
  const second = await queued(() => grpc({ gameServerSelectors: [{}] }, waiting(60)));
  const third = await queued(() => grpc(fromFleet("a"), waiting(60)));
  expect(await rest(fromFleet("a"), waiting(60))).toMatchObject({
    status: 503,
    message: "5 requests are waiting for capacity already",
  });
  leaving.abort();
  await left.answer;
  await expect.poll(() => commit.mock.settledResults.some(({ type }) => type === "rejected")).toBe(true);

  for (const [n, { answer }] of [first, second, third].entries()) {
    let isServed = false;
    const newcomer = async () => {
      for (let tries = 0; !isServed && tries < 5_000; tries++)
        expect((await rest(fromFleet("a"))).code).toBe(NO_CAPACITY);
    };
    const newcomers = Promise.all(Array.from({ length: 6 }, newcomer));
    await log.given(member("a", n));
    expect((await answer).reply.gameServerName).toBe(`a-${n}`);
    isServed = true;
    await newcomers;
  }

  commit.mockClear();
  await log.given(member("b", 0));
  expect((await rest(fromFleet("b"))).code).toBe(0);
  expect(commit).toHaveBeenCalledTimes(1);
  expect((await rest(fromFleet("a"), waiting(0.05))).code).toBe(NO_CAPACITY);
  expect((await grpc(fromFleet("a"), { ...waiting(60), deadline: Date.now() + 800 })).code).toBe(NO_CAPACITY);
  await service.stop();
  expect(await other.answer).toMatchObject({ status: 503, message: "the allocator is stopping; no server was taken" });
});

test("bad options and an oversize request are refused with the cause", async () => {
  const { grpc, rest, service } = await inProcess();
  for (const [name, value] of [
    ["idempotency-key", "k".repeat(256)],
    ["matchyard-wait-seconds", "241"],
    ["matchyard-claim-seconds", "-1"],
    ["matchyard-all-or-nothing", "constructor"],
    ["matchyard-return-metadata", "a,,b"],
  ]) {
    expect(await grpc({}, { headers: { [name]: value } })).toEqual({
      code: 422,
      message: expect.stringContaining(`header ${name}: must be`),
    });
  }
  expect(await grpc({ namespace: "x".repeat(MAX_REQUEST_BYTES) })).toEqual({
    code: 3,
    message: `the request is larger than ${MAX_REQUEST_BYTES} bytes`,
  });
  const manyValues = { gameServerSelectors: Array(256).fill({ matchExpressions: Array(181).fill({ key: "k" }) }) };
  const compressed = grpcAllocator(service.endpoints, undefined, { "grpc.default_compression_algorithm": 2 });
  for (const client of [grpc, compressed, rest]) {
    expect(await client(manyValues)).toMatchObject({ code: 3, message: expect.stringContaining("than 30000 values") });
  }
});

test("long searches are answered rightly, also with a key or after a wait, and an ordinary request passes them", async () => {
  const { log, rest, grpc, commit } = await inProcess();
  const values = Array.from({ length: 200 }, (_, n) => `p${n}`);
  const holding = (name, player) =>
    readyServer(name, { spec: { lists: { players: { capacity: "999", values: [...values, player] } } } });
  await log.given(...Array.from({ length: 200 }, (_, n) => holding(`s${n}`, `own${n}`)), member("a", 0));
  const seeking = (player) => ({
    gameServerSelectors: [...Array(255).fill("nobody"), player].map((containsValue) => ({
      lists: { players: { containsValue } },
    })),
  });
  const keyed = { headers: { "idempotency-key": "k" } };
  let answered = 0;
  const long = Promise.all(
    [
      rest(seeking("own7")),
      grpc(seeking("own8"), keyed),
      grpc(seeking("own8"), keyed),
      grpc(seeking("p0")),
      rest(seeking("nobody")),
    ].map((answer) => answer.finally(() => answered++)),
  );
  const waiter = rest(seeking("late"), waiting(60));
  const results = () => commit.mock.settledResults.map(({ value }) => value?.result.is);
  await expect.poll(results, { interval: 2 }).toContain("tooLong");
  expect((await rest(fromFleet("a"))).reply.gameServerName).toBe("a-0");
  expect(answered).toBe(0);
  expect((await long).map(({ reply, code }) => reply?.gameServerName ?? code)).toEqual([
    "s7",
    "s8",
    "s8",
    "s0",
    NO_CAPACITY,
  ]);
  await log.given(holding("new", "late"));
  expect((await waiter).reply.gameServerName).toBe("new");
});

test.each([3_600_000, -3_600_000])("a wait keeps its length under a wall clock that steps by %i ms", async (stepMs) => {
  let offsetMs = 0;
  const now = () => {
    offsetMs += stepMs;
    return Date.now() + offsetMs;
  };
  const { rest } = await inProcess({}, { clock: { ...systemClock, now } });
  const beganMs = performance.now();
  expect((await rest(fromFleet("a"), waiting(0.3))).code).toBe(NO_CAPACITY);
  expect(performance.now() - beganMs).toBeGreaterThan(290);
});
