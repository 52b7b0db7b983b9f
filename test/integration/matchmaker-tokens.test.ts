// What a matchmaker's token opens, and what it does not.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { WebSocket } from "ws";
import { start as startAllocator } from "../../services/allocator/service.ts";
import { MAX_MATCHMAKER_ALLOCATIONS } from "../../services/api/limit.ts";
import { MAX_FOLLOWERS } from "../../services/api/streams.ts";
import { serveRelay } from "../../shared/rpc/relay.ts";
import { deferred } from "../../shared/support/async.ts";
import { startApi, TOKENS } from "../support/api.ts";
import { temporaryFolder } from "../support/folders.ts";
import { startNats } from "../support/nats.ts";
import { joinLog } from "../support/services.ts";
import { readyServer } from "../support/world.ts";

const MATCHMAKERS = {
  any: {},
  eu: { namespaces: ["eu"] },
  watcher: { namespaces: ["eu", "asia"], readMatches: true },
  rival: { readMatches: true, multiCluster: true },
};
const tokenOf = (name) => `the-token-of-matchmaker-${name}`;

async function setUp() {
  const directory = temporaryFolder();
  for (const name of Object.keys(MATCHMAKERS)) {
    writeFileSync(join(directory, name), `${tokenOf(name)}\n${tokenOf(name)}-next\n`);
  }
  const log = await joinLog(await startNats());
  const settings = { "api.matchmakers": MATCHMAKERS, "api.matchmakerDirectory": directory, "gateway.secret": "secret" };
  const api = await startApi(log, settings);
  const as = (name, path, init) => api.call(`/v1/${path}`, { token: tokenOf(name), ...init });
  async function allocate(name, request, headers = {}) {
    const body = typeof request === "string" ? request : JSON.stringify(request);
    const response = await as(name, "gameserverallocation", { method: "POST", body, headers });
    return { status: response.status, ...(await response.json()) };
  }
  return { log, api, as, allocate };
}

test("of all the api's routes, it opens allocation, and matches only with that right", async () => {
  const { api } = await setUp();
  const { paths } = await (await api.call("/v1/openapi.json")).json();
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, { operationId, security }]) => ({ path, method, operationId, security })),
  );
  const guarded = routes.filter(({ path }) => path.startsWith("/v1/"));
  expect(guarded.map(({ operationId }) => operationId)).toEqual(expect.arrayContaining(["apply", "deleteObject"]));
  async function openTo(name) {
    const open = new Set();
    for (const { path, method, operationId } of guarded) {
      const query = operationId === "listEvents" ? "?type=MatchEnded" : "";
      const url = path.replace("{kind}", "gs").replace(/{\w+}/g, "a") + query;
      for (const verb of method === "get" ? ["GET", "HEAD"] : [method.toUpperCase()]) {
        const response = await api.call(url, { method: verb, token: tokenOf(name) });
        await response.body?.cancel();
        if (response.status !== 403) open.add(operationId);
      }
    }
    return [...open].sort();
  }
  expect(await openTo("any")).toEqual(["allocate"]);
  expect(await openTo("rival")).toEqual(["allocate", "listEvents", "listMatches"]);
  const documented = routes.filter(({ security }) => security.some((scheme) => scheme.matchmakerToken));
  expect(documented.map(({ operationId }) => operationId).sort()).toEqual(["allocate", "listEvents", "listMatches"]);

  const sidecar = new WebSocket(`${api.url}/v1/sidecar`, { headers: { authorization: `Bearer ${tokenOf("rival")}` } });
  expect((await new Promise((resolve) => sidecar.on("error", resolve))).message).toContain("401");
});

test("it allocates, and sees matches end, only in its namespaces, and sets no reserved key", async () => {
  const { log, api, as, allocate } = await setUp();
  await log.start("allocator", startAllocator);
  const namespaces = ["default", "eu", "asia", "us"];
  await log.given(namespaces.flatMap((namespace) => readyServer(`in-${namespace}`, { namespace })));
  const policy = {
    apiVersion: "multicluster.agones.dev/v1",
    kind: "GameServerAllocationPolicy",
    metadata: { name: "onward", namespace: "eu" },
    spec: { priority: 1, weight: 1, connectionInfo: { clusterName: "here", namespace: "us" } },
  };
  expect((await api.call("/v1/apply", { method: "POST", body: JSON.stringify(policy) })).status).toBe(200);
  const inEu = { namespace: "eu" };
  const onward = { ...inEu, multiClusterSetting: { enabled: true } };
  const key = { "idempotency-key": "shared" };
  expect(await allocate("rival", onward, key)).toMatchObject({ gameServerName: "in-us" });
  expect(await allocate("any", { namespace: "asia" }, key)).toMatchObject({ gameServerName: "in-asia" });

  for (const [request, status, cause] of [
    [{ namespace: "asia" }, 403, 'may not use namespace "asia"; it is limited to eu'],
    [{}, 403, "must name a namespace"],
    ["", 403, "must name a namespace"],
    ['{"namespace":"eu","n\\u0061mespace":"default"}', 403, 'namespace "default"'],
    ['{"namespace":"eu"}{"namespace":"default"}', 400, "JSON"],
    [{ ...inEu, Namespace: "default" }, 400, "Namespace"],
    [onward, 403, "multiCluster"],
    [{ ...inEu, multi_cluster_setting: { enabled: true } }, 400, "multi_cluster_setting"],
    [inEu, 400, "used for a different request"],
    [{ ...inEu, metadata: { labels: { "agones.dev/fleet": "other" } } }, 403, "agones.dev/fleet"],
    [{ ...inEu, metaPatch: { labels: { "agones.dev/gameserverset": "other" } } }, 403, "reserved"],
    ...[
      "matchyard.dev/public-address",
      "agones.dev/dev-address",
      "agones.dev/sdk-version",
      "cluster-autoscaler.kubernetes.io/safe-to-evict",
    ].map((name) => [{ ...inEu, metadata: { annotations: { [name]: "x" } } }, 403, name]),
    [{ ...inEu, metadata: { annotations: { big: "x".repeat(300_000) } } }, 413, "bytes at most"],
  ]) {
    expect(await allocate("eu", request, key), cause).toMatchObject({
      status,
      message: expect.stringContaining(cause),
    });
  }
  const labels = { match: "1", "agones.dev/sdk-ready": "false", "example.com/mode": "duel" };
  const metadata = { labels, annotations: { "matchyard.dev/wait-seconds": "1" } };
  expect(await allocate("eu-next", { ...inEu, metadata })).toMatchObject({ metadata: { labels } });
  expect(await allocate("any", { namespace: "default" })).toMatchObject({ status: 200 });

  const seen = async (query) =>
    (await (await as("watcher", `matches${query}`)).json()).items.map(({ server }) => server);
  expect((await seen("")).sort()).toEqual(["in-asia", "in-eu"]);
  for (const namespace of namespaces) {
    const entity = `gs/${namespace}/in-${namespace}`;
    await log.given({ type: "MarkedUnhealthy", entity, reason: "GameCrashed", message: "" });
  }
  expect(await seen("?namespace=")).toEqual(["in-asia", "in-eu"]);
  expect(await seen("?server=in-us")).toEqual([]);
  const ended = async (query) =>
    (await (await as("watcher", `events?type=MatchEnded${query}`)).text()).match(/in-\w+(?=","by)/g);
  expect(await ended("")).toEqual(["in-eu", "in-asia"]);
  expect(await ended("&entity=gs/us/in-us")).toBe(null);
  const live = (await as("watcher", "events?type=MatchEnded&after=0")).body.pipeThrough(new TextDecoderStream());
  let streamed = "";
  for await (const text of live) {
    streamed += text;
    if (streamed.includes("in-asia")) break;
  }
  expect(streamed).not.toContain("in-default");
  for (const path of [
    "matches?namespace=us",
    "events",
    "events?after=0",
    "events?type=MatchEnded&namespace=us",
    "events?type=MatchEnded,GameServerApplied",
    "events?type=MatchEnded&type=Allocated&after=0",
  ]) {
    expect((await as("watcher", path)).status, path).toBe(403);
  }
});

test("one that uses up its share leaves the others theirs", async () => {
  const { log, api, as, allocate } = await setUp();
  const leaving = new AbortController();
  onTestFinished(() => leaving.abort());
  const path = "events?type=MatchEnded&follow=true";
  const follow = (name) => as(name, path, { signal: leaving.signal });
  const followers = await Promise.all(Array.from({ length: MAX_FOLLOWERS }, () => follow("watcher")));
  expect([(await follow("watcher-next")).status, (await follow("rival")).status]).toEqual([429, 200]);
  expect((await api.call(`/v1/${path}`, { token: TOKENS["api.readToken"], signal: leaving.signal })).status).toBe(200);
  expect(followers.filter(({ ok }) => !ok)).toEqual([]);

  const answering = deferred();
  const answer = { status: 200, body: Buffer.from("{}") };
  // Only the requests for one namespace are held.
  const allocator = vi.fn(async (body) => (Buffer.from(body).includes("eu") ? answering.promise : answer));
  serveRelay(log.reader.log.connection, allocator, expect.unreachable);
  const held = Array.from({ length: MAX_MATCHMAKER_ALLOCATIONS }, () => allocate("eu", { namespace: "eu" }));
  await expect.poll(() => allocator.mock.calls.length).toBe(MAX_MATCHMAKER_ALLOCATIONS);
  expect(await allocate("eu", { namespace: "eu" })).toMatchObject({ status: 503, retryable: true });
  expect(await allocate("any", { namespace: "us" })).toMatchObject({ status: 200 });
  expect((await api.call("/v1/gameserverallocation", { method: "POST", body: "{}" })).status).toBe(200);
  answering.resolve(answer);
  await Promise.all(held);
});
