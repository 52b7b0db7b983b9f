import { once } from "node:events";
import { request } from "node:http";
import { compressionAlgorithms } from "@grpc/grpc-js";
import { expect, test, vi } from "vitest";
import { MAX_REQUEST_BYTES } from "../../services/allocator/call.ts";
import { start } from "../../services/allocator/service.ts";
import { MAX_ANNOTATION_BYTES } from "../../shared/agones/metadata.ts";
import { fromFleet, grpcAllocator, NO_CAPACITY, restAllocator } from "../support/allocation.ts";
import { startNats } from "../support/nats.ts";
import { joinLog, serve } from "../support/services.ts";
import { readyServer } from "../support/world.ts";

const fleetOf = (fleet, size) =>
  Array.from({ length: size }, (_, n) =>
    readyServer(`${fleet}-${n}`, { labels: { "agones.dev/fleet": fleet }, node: `node-${n % 5}` }),
  ).flat();
const winnersOf = (answers) => answers.flatMap(({ reply }) => reply?.gameServerName ?? []);

async function allocatorInProcess() {
  const nats = await startNats();
  const log = await joinLog(nats);
  let commit;
  const { endpoints } = await log.start("allocator", (context) => {
    commit = vi.spyOn(context.writer, "commit");
    return start(context);
  });
  return { nats, log, endpoints, commit, clients: [restAllocator(endpoints), grpcAllocator(endpoints)] };
}

test("two allocator processes hand each server out once", async () => {
  const nats = await startNats();
  const log = await joinLog(nats);
  await log.given(fleetOf("burst", 50), fleetOf("steady", 400));
  const allocators = await Promise.all([serve("allocator", nats), serve("allocator", nats)]);
  const clients = allocators.flatMap(({ endpoints }) => [restAllocator(endpoints), grpcAllocator(endpoints)]);
  // Connected first, so that the requests really meet.
  await Promise.all(clients.map((client) => client(fromFleet("none"))));

  const answers = await Promise.all(Array.from({ length: 200 }, (_, n) => clients[n % 4](fromFleet("burst"))));
  expect(answers.map(({ code }) => code).sort()).toEqual([...Array(50).fill(0), ...Array(150).fill(NO_CAPACITY)]);
  expect(new Set(winnersOf(answers)).size).toBe(50);

  let voids = 0;
  log.reader.onRecord.add(({ commits }) => {
    voids += commits.filter(({ counted }) => !counted).length;
  });
  const caller = async (client) => {
    const mine = [];
    while (mine.length < 20) mine.push(await client(fromFleet("steady")));
    return mine;
  };
  const steady = (await Promise.all(Array.from({ length: 12 }, (_, n) => caller(clients[n % 4])))).flat();
  expect(new Set(winnersOf(steady)).size).toBe(240);
  // Allocators that kept choosing the same servers would lose nearly every other commit.
  expect(voids).toBeLessThan(60);

  await log.reader.catchUp();
  const logged = log.events.filter(({ type }) => type === "Allocated").map(({ entity }) => entity.split("/")[2]);
  expect(logged.sort()).toEqual(winnersOf([...answers, ...steady]).sort());
  expect(await Promise.all(allocators.map(({ stop }) => stop()))).toEqual([0, 0]);
});

test("the reply holds the whole server after the patch, over both protocols", async () => {
  const { log, clients } = await allocatorInProcess();
  const counters = { rooms: { count: "9007199254740993", capacity: "9223372036854775807" } };
  const lists = { players: { capacity: "10", values: ["p1"] } };
  for (const [n, client] of clients.entries()) {
    await log.given(readyServer(`s${n}`, { labels: { kept: "1", mode: "idle" }, spec: { counters, lists } }));
    // Exactly the limit, of a character that JSON has to escape.
    const annotations = { big: '"'.repeat(MAX_ANNOTATION_BYTES - 3) };
    expect((await client({ metadata: { labels: { mode: "duel" }, annotations } })).reply).toEqual({
      gameServerName: `s${n}`,
      ports: [{ name: "default", port: 7000 }],
      address: "203.0.113.1",
      nodeName: "node-1",
      source: "local",
      metadata: {
        labels: { kept: "1", mode: "duel" },
        annotations: {
          ...annotations,
          "matchyard.dev/cluster": "local",
          "agones.dev/last-allocated": expect.stringMatching(/^\d{4}-.*Z$/),
        },
      },
      addresses: [
        { type: "ExternalIP", address: "203.0.113.1" },
        { type: "PodIP", address: "10.244.0.5" },
      ],
      counters,
      lists,
    });
    const again = { gameServerSelectors: [{ gameServerState: "ALLOCATED" }] };
    expect(await client({ ...again, metadata: { annotations: { one: "more" } } })).toMatchObject({ code: 422 });
    const turns = await Promise.all(
      ["1", "2", "3"].map((turn) => client({ ...again, metadata: { labels: { turn } } })),
    );
    expect(turns.map(({ reply }) => reply.metadata.labels.turn)).toEqual(["1", "2", "3"]);
  }
});

test("refusals carry Agones's codes, and take no server", async () => {
  const { log, endpoints, clients } = await allocatorInProcess();
  await log.given(readyServer("a"));
  const annotated = (bytes) => ({ metadata: { annotations: { a: "x".repeat(bytes) } } });
  const [rest, grpc] = clients;
  for (const [body, code, status] of [
    [fromFleet("none"), NO_CAPACITY, 429],
    [{ namespace: "" }, NO_CAPACITY, 429],
    [annotated(MAX_ANNOTATION_BYTES), 422, 500],
    [{ priorities: [{ key: "" }] }, 422, 500],
  ]) {
    const answer = await rest(body);
    expect(answer).toMatchObject({ code, status });
    expect(await grpc(body)).toEqual({ code, message: answer.message });
  }
  expect(await rest(annotated(MAX_REQUEST_BYTES))).toMatchObject({ code: 3, status: 413 });
  expect((await grpc(annotated(MAX_REQUEST_BYTES))).message).toContain(String(MAX_REQUEST_BYTES));

  const url = `${endpoints.allocatorHttp}/gameserverallocation`;
  const post = { method: "POST", body: '{"namespace":"default"}' };
  for (const [target, options, code, status] of [
    [url, { ...post, body: "{" }, 3, 400],
    [url, { ...post, body: Buffer.from([0x22, 0xff, 0x22]) }, 3, 400],
    [url, { ...post, headers: { origin: "https://example.com" } }, 7, 403],
    [url, {}, 12, 501],
    [`${url}s`, post, 5, 404],
  ]) {
    const response = await fetch(target, options);
    expect([response.status, await response.json()]).toEqual([
      status,
      { code, message: expect.any(String), details: [] },
    ]);
  }

  // Neither body ever ends, so only a refusal made at once can answer it.
  for (const [headers, sent] of [
    [{ "content-length": MAX_REQUEST_BYTES + 1 }, 1],
    [{}, MAX_REQUEST_BYTES + 1],
  ]) {
    const unfinished = request(url, { method: "POST", headers });
    unfinished.write(" ".repeat(sent));
    const [response] = await once(unfinished, "response");
    unfinished.destroy();
    expect(response.statusCode).toBe(413);
  }
  expect(log.state.server("gs/default/a").state).toBe("Ready");
});

test("a compressed gRPC request is answered as a plain one is", async () => {
  const { log, endpoints, clients } = await allocatorInProcess();
  const [, plain] = clients;
  const gzipped = grpcAllocator(endpoints, undefined, {
    "grpc.default_compression_algorithm": compressionAlgorithms.gzip,
  });
  await log.given(readyServer("a"), readyServer("b"));
  const request = { metadata: { annotations: { big: "x".repeat(100_000) } } };
  const keyed = { headers: { "idempotency-key": "k" } };
  const first = await gzipped(request, keyed);
  expect(first.reply).toMatchObject({ gameServerName: "a", ...request });
  expect(await plain(request, keyed)).toEqual(first);

  for (const [refused, code] of [
    [fromFleet("none"), NO_CAPACITY],
    [{ priorities: [{ key: "" }] }, 422],
    // Small on the wire, and over the limit once unpacked.
    [{ namespace: "x".repeat(MAX_REQUEST_BYTES) }, 3],
  ]) {
    expect(await gzipped(refused)).toEqual({ code, message: (await plain(refused)).message });
  }
  expect(log.state.server("gs/default/b").state).toBe("Ready");
});

test("a caller who leaves while NATS is away takes no server", async () => {
  const { nats, log, commit, clients } = await allocatorInProcess();
  await log.given(readyServer("a"));
  await nats.stop();
  await expect.poll(() => log.reader.current).toBe(false);
  const leaving = new AbortController();
  const calls = Promise.allSettled(clients.map((client) => client({}, leaving)));
  await expect.poll(() => commit.mock.calls.length).toBe(2);
  leaving.abort();
  await calls;
  for (const { value } of commit.mock.results) await expect(value).rejects.toThrow("the call was cancelled");
  await nats.start();
  await expect.poll(() => log.reader.current).toBe(true);
  expect((await clients[0]()).reply.gameServerName).toBe("a");
});
