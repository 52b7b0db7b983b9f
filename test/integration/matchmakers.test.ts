import { expect, test } from "vitest";
import { grpcAllocator, NO_CAPACITY, restAllocator } from "../support/allocation.ts";
import { startNats } from "../support/nats.ts";
import { lastingPort } from "../support/ports.ts";
import { joinLog, MAIN, serve } from "../support/services.ts";
import { runProgram } from "../support/stack.ts";
import { readyServer } from "../support/world.ts";

const seats = (count, capacity) => ({ spec: { counters: { seats: { count, capacity } } } });
const take = (amount) => ({ counters: { seats: { action: "Increment", amount } } });
const inPool = (pool) => ({ gameServerSelectors: [{ matchLabels: { pool } }] });
const allocated = (log) => log.events.filter(({ type }) => type === "Allocated");

async function allocators(count, settings = {}) {
  const nats = await startNats();
  const log = await joinLog(nats);
  const running = await Promise.all(Array.from({ length: count }, () => serve("allocator", nats, settings)));
  return {
    nats,
    log,
    running,
    rest: restAllocator(running[0].endpoints),
    grpc: grpcAllocator(running.at(-1).endpoints),
  };
}

test("a key gives one allocation and one answer, across replicas, protocols and a restart", async () => {
  const { nats, log, running, rest, grpc } = await allocators(2);
  const headers = { "idempotency-key": "match/7 of 9" };
  const request = { ...take("1"), metadata: { labels: { a: "1", b: "2" } } };
  expect((await rest(request, { headers })).code).toBe(NO_CAPACITY);
  await log.given(readyServer("a", seats("0", "9")), readyServer("b", seats("0", "9")));

  const answers = await Promise.all(Array.from({ length: 20 }, (_, n) => (n % 2 ? rest : grpc)(request, { headers })));
  const [{ reply }] = answers;
  expect(reply.counters.seats.count).toBe("1");
  expect(answers.map((answer) => answer.reply)).toEqual(Array(20).fill(reply));

  await log.given({
    type: "CounterChanged",
    entity: `gs/default/${reply.gameServerName}`,
    name: "seats",
    count: "5",
    capacity: "9",
  });
  await Promise.all(running.map(({ stop }) => stop("SIGKILL")));
  const again = restAllocator((await serve("allocator", nats)).endpoints);
  const annotations = { "matchyard.dev/idempotency-key": headers["idempotency-key"] };
  expect((await again({ ...take("1"), metadata: { labels: { b: "2", a: "1" }, annotations } })).reply).toEqual(reply);
  expect(await again({ ...request, ...take("2") }, { headers })).toMatchObject({
    code: 3,
    message: expect.stringContaining("different request"),
  });
  await log.reader.catchUp();
  expect(allocated(log)).toHaveLength(1);
});

test("waiters are served in order, a cancelled one takes nothing, and one for another pool blocks nobody", async () => {
  const { log, grpc } = await allocators(1, { "allocator.maxWaiting": 4 });
  const wait = (pool, signal = undefined) =>
    grpc(inPool(pool), { headers: { "matchyard-wait-seconds": "120" }, signal });
  // One connection keeps the order, so once this is answered, the requests before it are waiting.
  const arrived = async () => expect((await grpc(inPool("none"))).code).toBe(NO_CAPACITY);
  await arrived();
  const cancel = new AbortController();
  const other = wait("other");
  const cancelled = wait("x", cancel.signal);
  const first = wait("x");
  const second = wait("x");
  await arrived();
  expect(await wait("x")).toMatchObject({ code: 14, message: expect.stringContaining("4 requests are waiting") });
  cancel.abort();
  await cancelled;
  await arrived();

  const supply = (name, pool) => log.given(readyServer(name, { labels: { pool } }));
  await supply("s1", "x");
  expect((await grpc(inPool("x"))).code).toBe(NO_CAPACITY);
  expect((await first).reply.gameServerName).toBe("s1");
  await supply("s2", "x");
  expect((await second).reply.gameServerName).toBe("s2");
  await supply("s3", "other");
  expect((await other).reply.gameServerName).toBe("s3");
  expect((await grpc(inPool("x"), { headers: { "matchyard-wait-seconds": "0.2" } })).code).toBe(NO_CAPACITY);
});

test("a reply names its cluster, gives the public address, and holds only the metadata asked for", async () => {
  const { log, rest } = await allocators(1, { "allocator.clusterName": "east" });
  const annotations = { "matchyard.dev/public-address": "play.example", "game/map": "pier", ticket: "secret" };
  await log.given(readyServer("a", { labels: { "game/mode": "duel", pool: "x" }, annotations }));
  const ask = async (which) => {
    const gameServerSelectors = [{ gameServerState: "ALLOCATED" }, {}];
    return rest({ gameServerSelectors }, { headers: which && { "matchyard-return-metadata": which } });
  };
  const cluster = { "matchyard.dev/cluster": "east" };
  expect((await ask()).reply).toMatchObject({
    source: "local",
    address: "play.example",
    metadata: { annotations: { ...annotations, ...cluster } },
  });
  expect((await ask("none")).reply.metadata).toEqual({ labels: {}, annotations: cluster });
  expect((await ask("game/")).reply.metadata).toEqual({
    labels: { "game/mode": "duel" },
    annotations: { "game/map": "pier", ...cluster },
  });
  expect((await ask("a b")).message).toContain("header matchyard-return-metadata: must be all, none");
  await log.reader.catchUp();
  expect(log.state.server("gs/default/a").placement.advertised.address).toBe("203.0.113.1");
});

test("all or nothing passes over a server that would clip, and the refusal says where each fell; also through the api", async () => {
  const { nats, log, rest } = await allocators(1, { "allocator.httpUnallocatedStatusCode": 404 });
  await log.given(readyServer("a", seats("8", "9")), readyServer("b", seats("0", "9")));
  const whole = { headers: { "matchyard-all-or-nothing": "true" } };
  expect((await rest(take("4"), whole)).reply).toMatchObject({
    gameServerName: "b",
    counters: { seats: { count: "4" } },
  });
  const refused = await rest(take("4"), whole);
  expect([refused.status, refused.message]).toEqual([
    404,
    expect.stringMatching(/^there is no available GameServer to allocate: .*lost 1 at state, 1 at all-or-nothing/),
  ]);

  const { endpoints } = await serve("api", nats, { "api.token": "token" });
  const env = { ...process.env, MATCHYARD_SERVER: endpoints.api, MATCHYARD_TOKEN: "token" };
  const cli = (...args) => runProgram(process.execPath, [MAIN, "allocate", ...args], { env });
  const keyed = () => cli("--idempotency-key", "k", "--claim-within", "30", "-o", "name");
  expect([(await keyed()).stdout, (await keyed()).stdout]).toEqual(Array(2).fill(expect.stringMatching(/\/a\n$/)));
  expect(await cli()).toMatchObject({ code: 1, stderr: expect.stringContaining("selector") });
  await log.reader.catchUp();
  expect(log.state.server("gs/default/a").claimWithinMs).toBe(30_000);
});

test("a repeated key says when its match is over", async () => {
  const { log, rest } = await allocators(1);
  await log.given(readyServer("a"));
  const headers = { "idempotency-key": "k", "matchyard-return-metadata": "none" };
  const ended = async () => {
    const { reply } = await rest({}, { headers });
    expect(reply.gameServerName).toBe("a");
    return reply.metadata.annotations["matchyard.dev/match-ended"];
  };
  expect([await ended(), await ended()]).toEqual([undefined, undefined]);
  const entity = "gs/default/a";
  await log.given({ type: "Readied", entity });
  expect(await ended()).toBe("the server is Ready");
  await rest({});
  expect(await ended()).toBe("the server has gone on to another match");
  await log.given({ type: "MarkedUnhealthy", entity, reason: "Test", message: "" });
  expect(await ended()).toBe("the server is Unhealthy");
});

test("one port for both protocols without TLS serves REST, as in Agones", async () => {
  const port = await lastingPort();
  const nats = await startNats();
  await (await joinLog(nats)).given(readyServer("a"));
  const { endpoints } = await serve("allocator", nats, { "allocator.grpcPort": port, "allocator.httpPort": port });
  expect((await restAllocator(endpoints)()).reply.gameServerName).toBe("a");
});
