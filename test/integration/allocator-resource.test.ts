// The aggregated API, called as an API server would call it. test/cluster/allocation.test.ts has the real one.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { parse } from "yaml";
import { start } from "../../services/allocator/service.ts";
import { start as api } from "../../services/api/service.ts";
import { parseJson } from "../../shared/support/json.ts";
import { authority, mountPair } from "../support/certificates.ts";
import { temporaryFolder } from "../support/folders.ts";
import { callHttps, statusOf } from "../support/https.ts";
import { startNats } from "../support/nats.ts";
import { joinLog } from "../support/services.ts";
import { readyServer } from "../support/world.ts";

const ROOT = "/apis/allocation.agones.dev/v1";
const COLLECTION = `${ROOT}/namespaces/default/gameserverallocations`;
const MAX = 2n ** 63n - 1n;

/** Serves the one ConfigMap, or fails while `data` is unset. */
async function configMapServer(folder, ca) {
  const source = { data: undefined, failures: 0, kubeconfig: join(folder, "kubeconfig") };
  const server = createServer(await ca.issue(), (_request, response) => {
    if (!source.data) source.failures += 1;
    response.writeHead(source.data ? 200 : 503).end(JSON.stringify({ data: source.data }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const cluster = { server: `https://127.0.0.1:${server.address().port}`, "certificate-authority-data": btoa(ca.cert) };
  const contexts = [{ name: "a", context: { cluster: "a", user: "a" } }];
  const config = { clusters: [{ name: "a", cluster }], users: [{ name: "a", user: {} }], contexts };
  writeFileSync(source.kubeconfig, JSON.stringify({ ...config, "current-context": "a" }));
  return source;
}

async function aggregatedApi({ isKnown = true } = {}) {
  const [nats, cluster, proxies] = await Promise.all([startNats(), authority("cluster"), authority("proxies")]);
  const log = await joinLog(nats);
  const proxy = await proxies.issue("front-proxy");
  const folder = temporaryFolder();
  const source = await configMapServer(folder, cluster);
  const trust = (...authorities) => {
    source.data = {
      "client-ca-file": cluster.cert,
      "requestheader-client-ca-file": authorities.map(({ cert }) => cert).join("\n"),
      "requestheader-allowed-names": '["front-proxy"]',
    };
  };
  if (isKnown) trust(proxies);
  let commit;
  const spied = (context) => {
    commit = vi.spyOn(context.writer, "commit");
    return start(context);
  };
  const service = await log.start("allocator", spied, {
    "kube.config": source.kubeconfig,
    "allocator.extensionTlsDirectory": mountPair(join(folder, "tls"), await cluster.issue()),
  });
  if (isKnown) await expect.poll(service.notReadyReason).toBeUndefined();
  const call = (path, options = {}) =>
    callHttps(service.endpoints.allocatorExtension + path, { ca: cluster.cert, ...proxy, ...options });
  const post = (object, { query = "", ...options } = {}) =>
    call(COLLECTION + query, {
      body: typeof object === "string" ? object : JSON.stringify(object),
      headers: { "content-type": "application/json" },
      ...options,
    });
  return { nats, log, cluster, proxies, source, trust, service, commit, call, post };
}

test("a GameServerAllocation is answered as Agones answers it", async () => {
  const { log, call, post } = await aggregatedApi();
  const spec = { counters: { rooms: { count: "0", capacity: String(MAX) } } };
  await log.given(readyServer("a", { spec }), readyServer("b", { spec }));

  expect(JSON.parse((await call(ROOT)).body).resources).toMatchObject([{ shortNames: ["gsa"], verbs: ["create"] }]);
  const paths = ["/apis", "/openapi/v2", "/openapi/v3?hash=1", COLLECTION, `${COLLECTION}/a`];
  expect(await Promise.all(paths.map((path) => statusOf(call(path))))).toEqual([406, 200, 200, 405, 404]);
  const unreadable = [post("{"), post("[]"), post(""), post({}, { headers: {} })];
  expect(await Promise.all(unreadable.map(statusOf))).toEqual([500, 500, 500, 500]);
  expect((await post({}, { query: "?dryRun=All" })).status).toBe(400);
  for (const [faulty, field] of [
    [{ scheduling: "Tight" }, "spec.scheduling"],
    [{ selectors: [{ matchLabels: { mode: null } }] }, "spec.selectors[0].matchLabels.mode"],
    [{ selectors: Array(257).fill({}) }, "spec.selectors"],
  ]) {
    const { status, body } = await post({ spec: faulty });
    expect([status, JSON.parse(body)]).toMatchObject([422, { reason: "Invalid", details: { causes: [{ field }] } }]);
  }

  // As a Go client writes it, with a field of some other version.
  const metadata = { namespace: "elsewhere", creationTimestamp: null };
  const first = await post({ metadata, spec: { required: {}, scheduling: "", "é\n": 1 }, status: { state: "" } });
  expect([first.status, first.headers.warning]).toEqual([201, expect.stringContaining("unknown field")]);
  expect(parseJson(first.body)).toMatchObject({
    kind: "GameServerAllocation",
    metadata: { name: "a", namespace: "default" },
    spec: { required: {}, scheduling: "Packed", selectors: [{ gameServerState: "Ready" }] },
    status: { state: "Allocated", gameServerName: "a", counters: { rooms: { count: 0, capacity: MAX } } },
  });
  const headers = { "content-type": "application/yaml", accept: "application/yaml, */*" };
  const second = await post('spec: {metadata: {labels: {ranked: "yes"}}}', { headers });
  expect(second.headers["content-type"]).toBe("application/yaml");
  expect(parse(second.body, { version: "1.1", intAsBigInt: true }).status).toMatchObject({
    gameServerName: "b",
    metadata: { labels: { ranked: "yes" } },
    counters: { rooms: { capacity: MAX } },
  });
  const none = await post({});
  expect([none.status, JSON.parse(none.body).status.state]).toEqual([201, "UnAllocated"]);
});

test("only the front proxy is let in, through an outage and a rotation of its CA", async () => {
  const { cluster, proxies, source, trust, service, call } = await aggregatedApi({ isKnown: false });
  const as = (client) => statusOf(call(ROOT, client));
  expect([service.notReadyReason(), await as({})]).toEqual([expect.stringContaining("front-proxy CA"), "refused"]);
  trust(proxies);
  await expect.poll(() => as({})).toBe(200);
  expect(await as({ cert: undefined, key: undefined })).toBe("refused");
  expect(await as(await cluster.issue("front-proxy"))).toBe("refused");
  expect(await as(await proxies.issue("someone-else"))).toBe(401);

  Object.assign(source, { data: undefined, failures: 0 });
  await expect.poll(() => source.failures).toBeGreaterThan(0);
  expect([service.notReadyReason(), await as({})]).toEqual([undefined, 200]);

  const next = await authority("next");
  const nextProxy = await next.issue("front-proxy");
  trust(await authority("spare"), next);
  await expect.poll(() => as(nextProxy), { interval: 300 }).toBe(200);
  expect(await as({})).toBe("refused");
});

test("a caller who leaves takes no server, whether it came by the API server or by the api", async () => {
  const { log, commit, post, service } = await aggregatedApi();
  await log.given(readyServer("a"));
  const { endpoints } = await log.start("api", api, { "api.token": "token" });
  const viaApi = (signal = undefined) =>
    fetch(`${endpoints.api}/v1/gameserverallocation`, {
      method: "POST",
      headers: { authorization: "Bearer token" },
      body: '{"namespace":"default"}',
      signal,
    });
  // Each call is held until its caller has gone.
  const real = Object.getPrototypeOf(log.writer).commit;
  commit.mockImplementation(async function (rule, input, options) {
    await once(options.signal, "abort");
    return real.call(this, rule, input, options);
  });
  const leaving = new AbortController();
  const calls = Promise.allSettled([post({}, { signal: leaving.signal }), viaApi(leaving.signal)]);
  await expect.poll(() => commit.mock.calls.length).toBe(2);
  leaving.abort();
  await calls;
  for (const { value } of commit.mock.results) await expect(value).rejects.toThrow("the call was cancelled");
  expect(log.state.server("gs/default/a").state).toBe("Ready");

  await service.stop();
  const unanswered = await viaApi();
  expect([unanswered.status, await unanswered.text()]).toEqual([503, expect.stringContaining("no allocator")]);
});

test("a GameServerAllocation's own annotations carry options, and say why it got nothing", async () => {
  const { log, post } = await aggregatedApi();
  const send = async (annotations) => parseJson((await post({ metadata: { annotations } })).body);
  expect((await send({})).metadata.annotations["matchyard.dev/why-unallocated"]).toContain("has no servers");
  await log.given(readyServer("a"), readyServer("b"));
  const options = { "matchyard.dev/idempotency-key": "k", "matchyard.dev/return-metadata": "none" };
  const { status } = await send(options);
  expect(status.metadata.annotations).toEqual({ "matchyard.dev/cluster": "local" });
  expect((await send(options)).status).toEqual(status);
  const { details } = await send({ "matchyard.dev/wait-seconds": "soon" });
  expect(details.causes[0].field).toBe("metadata.annotations[matchyard.dev/wait-seconds]");
});
