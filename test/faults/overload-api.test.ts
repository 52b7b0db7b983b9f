import { Agent, request } from "node:http";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { MAX_RELAYED_ALLOCATIONS, MAX_WAITING_READS } from "../../services/api/limit.ts";
import { start as startApi } from "../../services/api/service.ts";
import { NatsLog } from "../../shared/log/nats-log.ts";
import { serveRelay } from "../../shared/rpc/relay.ts";
import { deferred } from "../../shared/support/async.ts";
import { fleetManifest } from "../support/manifests.ts";
import { startNats } from "../support/nats.ts";
import { joinLog } from "../support/services.ts";
import { readyServer } from "../support/world.ts";
import { API_TOKEN } from "./chaos-stack.ts";

const BATCH = 250;

const READ_TOKEN = "read-only";

/** Gives a function that calls it. */
async function apiOn(log) {
  const { api } = (await log.start("api", startApi, { "api.token": API_TOKEN, "api.readToken": READ_TOKEN })).endpoints;
  const agent = new Agent();
  onTestFinished(() => agent.destroy());
  return async (method, path, body, token = API_TOKEN) => {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    const response = await new Promise((resolve, reject) => {
      request(
        `${api}/v1/${path}`,
        { method, headers: body ? headers : { authorization: headers.authorization }, agent },
        resolve,
      )
        .on("error", reject)
        .end(body && JSON.stringify(body));
    });
    return { status: response.statusCode, retryAfter: response.headers["retry-after"], ...(await json(response)) };
  };
}

/** In batches that the listener's backlog can hold. */
async function fill(count, send, arrived) {
  const sent = [];
  while (sent.length < count) {
    sent.push(...Array.from({ length: Math.min(BATCH, count - sent.length) }, send));
    await expect.poll(arrived, { interval: 10 }).toBe(sent.length);
  }
  return sent;
}

const statuses = async (answers) => new Set((await Promise.all(answers)).map(({ status }) => status));

test("reads and relayed allocations that get no answer are bounded, each on their own", async () => {
  const log = await joinLog(await startNats());
  const call = await apiOn(log);
  const { connection } = log.reader.log;
  const refused = { retryable: true, retryAfter: "1" };

  // Held here, since a paused NATS would let the first time out before a slow machine had sent the last.
  const head = await log.reader.log.head();
  const answering = deferred();
  const asked = vi.spyOn(log.reader.log, "head").mockImplementation(() => answering.promise.then(() => head));
  const reads = [];
  // Those of the read-only token leave all of the operator's places free.
  for (const token of [READ_TOKEN, API_TOKEN]) {
    const read = () => call("GET", "fleets", undefined, token);
    reads.push(...(await fill(MAX_WAITING_READS, read, () => asked.mock.calls.length - reads.length)));
    expect(await read()).toMatchObject({ status: 429, reason: "Overloaded", ...refused });
  }
  const waiting = asked.mock.calls.length;
  const history = call("GET", "events?since=1m%20ago&until=1h%20ago");
  await expect.poll(() => asked.mock.calls.length, { message: "history has places of its own" }).toBe(waiting + 1);
  for (const read of [
    ["GET", "fleets/a"],
    ["POST", "gs/a/sidecar-token"],
    ["POST", "nodes/a/replace"],
    ["POST", "apply?dryRun=true", fleetManifest()],
  ]) {
    expect(await call(...read), read[1]).toMatchObject({ status: 429, reason: "Overloaded", ...refused });
  }
  const allocate = () => call("POST", "gameserverallocation", {});
  expect(await allocate()).toMatchObject({ message: "no allocator is running" });
  answering.resolve();
  expect(await statuses(reads)).toEqual(new Set([200]));
  expect(await history).toMatchObject({ message: "since is later than until" });
  asked.mockRestore();

  const allocating = deferred();
  const allocator = vi.fn(() => allocating.promise);
  serveRelay(connection, allocator, expect.unreachable);
  const allocations = await fill(MAX_RELAYED_ALLOCATIONS, allocate, () => allocator.mock.calls.length);
  const message = `${MAX_RELAYED_ALLOCATIONS} allocations are waiting`;
  expect(await allocate()).toMatchObject({ status: 503, message, ...refused });
  expect(await call("GET", "fleets")).toMatchObject({ status: 200 });
  allocating.resolve({ status: 200, body: Buffer.from("{}") });
  expect(await statuses(allocations)).toEqual(new Set([200]));
  expect(await allocate()).toMatchObject({ status: 200 });
  expect(allocator).toHaveBeenCalledTimes(MAX_RELAYED_ALLOCATIONS + 1);
});

test("an api that lags gives no answer from its old state", async () => {
  const nats = await startNats();
  const ahead = await joinLog(nats);
  const callAhead = await apiOn(ahead);
  let held;
  const { follow } = NatsLog.prototype;
  const lagging = vi.spyOn(NatsLog.prototype, "follow").mockImplementation(async function* (...range) {
    for await (const record of follow.apply(this, range)) yield (await held?.promise) ?? record;
  });
  onTestFinished(() => lagging.mockRestore());
  const behind = await joinLog(nats);
  const call = await apiOn(behind);
  const heads = vi.spyOn(behind.reader.log, "head");
  /** Makes a change that the api has not read, and lets it read on once it has answered or asked for the head. */
  async function after(change, ...asking) {
    await behind.reader.catchUp();
    held = deferred();
    await change();
    heads.mockClear();
    const answered = vi.fn((answer) => answer);
    const answer = call(...asking).then(answered);
    await expect.poll(() => heads.mock.calls.length + answered.mock.calls.length, { interval: 10 }).toBeGreaterThan(0);
    held.resolve();
    return answer;
  }
  const fleet = (name, replicas = 1) => fleetManifest({ replicas }, { name });
  const applying =
    (...given) =>
    () =>
      callAhead("POST", "apply", fleet(...given));
  // A writer's first call catches up in any case, to check its clock.
  await call("POST", "apply", fleet("a"));

  expect(await after(applying("b"), "GET", "fleets/b")).toMatchObject({ metadata: { name: "b" } });
  expect((await after(applying("c"), "GET", "fleets")).items).toHaveLength(3);
  expect(await after(applying("d"), "DELETE", "fleets/d")).toMatchObject({ status: 200 });
  expect(await after(applying("e"), "PUT", "fleets/e/scale", { replicas: 2 })).toMatchObject({ status: 200 });
  const configured = { applied: [{ action: "configured" }] };
  expect(await after(applying("a", 2), "POST", "apply", fleet("a"))).toMatchObject(configured);
  expect(await after(applying("a", 3), "POST", "apply?dryRun=true", fleet("a"))).toMatchObject(configured);
  await after(applying("a", 4), "PUT", "fleets/a/scale", { replicas: 3 });
  expect(behind.state.fleet("fleet/default/a").spec.replicas).toBe(3);
  const token = await after(() => ahead.given(readyServer("s")), "POST", "gs/s/sidecar-token");
  expect(token.message).toContain("not a dev server");
});
