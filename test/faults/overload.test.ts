import { spawn } from "node:child_process";
import { once } from "node:events";
import { get } from "node:http";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test, vi } from "vitest";
import { start as startAllocator } from "../../services/allocator/service.ts";
import { MAX_BYTES_BEHIND } from "../../services/api/feed.ts";
import { start as startApi } from "../../services/api/service.ts";
import { start as startGateway } from "../../services/sdk-gateway/service.ts";
import { MAX_WAITING_CALLS } from "../../shared/log/writer.ts";
import { Code } from "../../shared/rpc/errors.ts";
import { openLog } from "../../shared/service/connect.ts";
import { grpcAllocator, NO_CAPACITY, restAllocator } from "../support/allocation.ts";
import { fleetManifest } from "../support/manifests.ts";
import { seriesOf } from "../support/metrics.ts";
import { startNatsCluster } from "../support/nats-cluster.ts";
import { joinLog, MAIN, serve, silentLogger } from "../support/services.ts";
import { GATEWAY_SECRET, startSidecar } from "../support/sidecar.ts";
import { givenEvents, readyServer } from "../support/world.ts";
import { API_TOKEN, callApi } from "./chaos-stack.ts";

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

test("with NATS paused, calls beyond the bound are refused at once as retryable, and all is well afterwards", async () => {
  const room = 10;
  const flood = 100;
  const nats = await startNatsCluster(["only"]);
  const log = await joinLog(nats);
  await log.given(times(flood, (index) => readyServer(`s${index}`)).flat());
  const writers = [];
  const noting = (start) => (context) => {
    writers.push(context.writer);
    return start(context);
  };
  const { endpoints } = await log.start("allocator", noting(startAllocator));
  const { api } = (await log.start("api", noting(startApi), { "api.token": API_TOKEN })).endpoints;
  const grpc = grpcAllocator(endpoints);
  const rest = restAllocator(endpoints);
  async function apply(name) {
    const response = await callApi(api, "POST", "apply", fleetManifest({}, { name }));
    return { name, status: response.status, ...(await response.json()) };
  }

  nats.servers.only.pause();
  // A request waits only so long, and a slow machine could not send enough in that time. These fill all but `room`.
  const fillers = writers.flatMap((writer) =>
    times(MAX_WAITING_CALLS - room, () => writer.commit(givenEvents, [], { timeoutMs: 600_000 })),
  );
  const allocations = [];
  const applies = [];
  const requests = times(flood, (index) => [
    (index % 2 ? grpc : rest)().then((answer) => allocations.push(answer)),
    apply(`f${index}`).then((answer) => applies.push(answer)),
  ]).flat();
  await expect.poll(() => Math.min(allocations.length, applies.length)).toBeGreaterThanOrEqual(flood - room);

  // This message is given only on arrival, never after a wait.
  const message = `${MAX_WAITING_CALLS} calls are waiting`;
  expect(allocations).toContainEqual({ code: Code.Unavailable, message });
  expect(allocations).toContainEqual({ code: Code.Unavailable, status: 503, message });
  expect(applies[0]).toMatchObject({ status: 429, reason: "Overloaded", retryable: true, message });
  expect(allocations.filter(({ code }) => code === 0 || code === NO_CAPACITY)).toEqual([]);

  nats.servers.only.resume();
  await Promise.all([...fillers, ...requests]);
  await expect.poll(async () => (await apply("afterwards")).status).toBe(200);
  expect(applies.filter(({ name, retryable }) => retryable && log.state.fleet(`fleet/default/${name}`))).toEqual([]);
  // No refusal cost a server: each can still be had, once, and only then is there no capacity.
  const again = await Promise.all(times(flood + 1, () => grpc()));
  const names = [...allocations, ...again].flatMap(({ reply }) => reply?.gameServerName ?? []);
  const unknown = allocations.filter(({ code }) => code === Code.DeadlineExceeded);
  expect(new Set(names).size).toBe(names.length);
  expect(names.length).toBeGreaterThanOrEqual(flood - unknown.length);
  expect(new Set(again.map(({ code }) => code))).toEqual(new Set([0, NO_CAPACITY]));
});

test("a writer's backlog shows in its metrics", async () => {
  const nats = await startNatsCluster(["only"]);
  const { api, health } = (await serve("api", nats, { "api.token": API_TOKEN })).endpoints;
  const backlog = async () =>
    seriesOf(await (await fetch(`${health}/metrics`)).text())["matchyard_writer_backlog{writer=api}"];
  expect(await backlog()).toBe(0);
  await nats.kill();
  const applies = times(3, (index) => callApi(api, "POST", "apply", fleetManifest({}, { name: `f${index}` })));
  await expect.poll(backlog).toBe(3);
  await nats.start();
  await Promise.all(applies);
  expect(await backlog()).toBe(0);
});

/** Asks, and then reads nothing until the function that it resolves with is called. That gives the lines, parsed. */
async function stall(url) {
  const request = get(url, { headers: { authorization: `Bearer ${API_TOKEN}` } }).on("error", () => {});
  onTestFinished(() => void request.destroy());
  const [response] = await once(request, "response");
  expect(response.statusCode).toBe(200);
  return async (isLast = (_line) => false) => {
    const lines = [];
    for await (const line of createInterface(response).on("error", () => {})) {
      if (line && isLast(lines[lines.push(JSON.parse(line)) - 1])) break;
    }
    return lines;
  };
}

test("readers that stall are skipped ahead, cut off or held back, and hold nobody else up", async () => {
  // Together far more than sockets and backlogs hold.
  const large = 100;
  const padding = "x".repeat(200_000);
  const nats = await startNatsCluster(["only"]);
  const log = await joinLog(nats);
  await log.given(readyServer("a", { spec: { health: { disabled: true } } }));
  const { api } = (await log.start("api", startApi, { "api.token": API_TOKEN })).endpoints;
  const unslowed = { "gateway.secret": GATEWAY_SECRET, "gateway.bytesPerSecond": 1e9 };
  const { gateway } = (await log.start("sdk-gateway", startGateway, unslowed)).endpoints;
  const sidecar = await startSidecar("a", gateway);
  await sidecar.gameServer();
  const watcher = await stall(`${sidecar.endpoints.http}/watch/gameserver`);
  const follower = await stall(`${api}/v1/events?follow=true`);
  const env = { ...process.env, MATCHYARD_SERVER: api, MATCHYARD_TOKEN: API_TOKEN };
  const choosy = await stall(`${api}/v1/events?follow=true&type=Allocated`);
  const command = spawn(process.execPath, [MAIN, "events", "--follow", "-o", "json"], { env });
  onTestFinished(() => void command.kill("SIGKILL"));
  await once(command.stdout, "readable");

  for (let turn = 1; turn <= large; turn++) {
    const { status } = await sidecar.rest("PUT", "/metadata/annotation", { key: "turn", value: `${turn} ${padding}` });
    expect(status).toBe(200);
  }
  const turnOf = ({ result }) => Number.parseInt(result.object_meta.annotations["agones.dev/sdk-turn"] ?? "0", 10);
  const turns = (await watcher((line) => turnOf(line) === large)).map(turnOf);
  expect(turns.length, "the SDK watcher skips").toBeLessThan(large * 0.75);
  expect(turns).toEqual(turns.toSorted((a, b) => a - b));
  expect(turns.at(-1)).toBe(large);
  const followed = await follower();
  const cutOff = { reason: "Overloaded", retryable: true };
  expect(followed.at(-1).error, "the follower is cut off by bytes, after few records").toMatchObject(cutOff);
  expect(JSON.stringify(followed).length).toBeGreaterThan(MAX_BYTES_BEHIND - padding.length);
  expect((await sidecar.rest("POST", "/allocate", {})).status).toBe(200);
  expect(await choosy(() => true), "what a filter drops is not kept").toMatchObject([{ type: "Allocated" }]);
  await sidecar.stop("SIGKILL");

  // The pace is set by a whole download that starts later: unchecked, the stalled one would be done before it.
  // Feeds are not counted, since the stalled command opens some too. It never gets as far as the last record.
  const head = await log.reader.catchUp();
  const follow = log.reader.log.follow.bind(log.reader.log);
  let readsOfLastRecord = 0;
  const counting = vi.spyOn(log.reader.log, "follow").mockImplementation(async function* (...args) {
    for await (const record of follow(...args)) {
      if (record.position === head.position) readsOfLastRecord += 1;
      yield record;
    }
  });
  const archive = await stall(`${api}/v1/archive`);
  const whole = await (await stall(`${api}/v1/archive`))();
  expect(readsOfLastRecord, "the download is held back").toBe(1);
  expect(await archive()).toHaveLength(whole.length);
  expect(readsOfLastRecord).toBe(2);
  counting.mockRestore();

  const entity = "gs/default/a";
  await log.given({ type: "MetadataChanged", entity, annotations: { "agones.dev/sdk-turn": "" } });
  // Many more than a feed from NATS reads ahead.
  for (let turn = 1; turn <= 600; turn++) {
    await log.given({ type: "MetadataChanged", entity, labels: { turn: String(turn) } });
  }
  const { position } = log.state;
  const printed = [];
  for await (const line of createInterface(command.stdout)) {
    if (printed[printed.push(JSON.parse(line).position) - 1] === position) break;
  }
  expect([...new Set(printed)], "the command resumes, missing nothing").toEqual(times(position, (index) => index + 1));

  const slow = await openLog(nats.settings, silentLogger);
  onTestFinished(() => slow.connection.close());
  const { signal } = new AbortController();
  const feed = slow.follow(large, signal)[Symbol.asyncIterator]();
  await feed.next();
  for await (const record of log.reader.log.follow(1, signal)) if (record.position === position) break;
  await slow.connection.flush();
  expect(slow.connection.stats().inMsgs, "NATS holds back from a feed").toBeLessThan(250);
  await feed.return();
});
