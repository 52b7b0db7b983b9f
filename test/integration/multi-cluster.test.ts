import { once } from "node:events";
import { connect, createServer } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { start } from "../../services/allocator/service.ts";
import { Reader } from "../../shared/log/reader.ts";
import { Writer } from "../../shared/log/writer.ts";
import { deferred } from "../../shared/support/async.ts";
import { systemClock } from "../../shared/support/clock.ts";
import { NO_CAPACITY } from "../support/allocation.ts";
import { agonesStandIn, policyApplied, trust, via } from "../support/clusters.ts";
import { startNats } from "../support/nats.ts";
import { lastingPort } from "../support/ports.ts";
import { joinLog, serve, silentLogger } from "../support/services.ts";
import { readyServer } from "../support/world.ts";

const UNKNOWN_OUTCOME = 4;
const MISCONFIGURED = 9;
const UNAVAILABLE = 14;
const IMPATIENT = { "multiCluster.callTimeoutMs": 1_500, "multiCluster.passes": 1 };

const servers = (prefix, count, options = {}) =>
  Array.from({ length: count }, (_, index) => readyServer(`${prefix}-${index}`, options)).flat();
const taken = (log) => log.events.filter(({ type }) => type === "Allocated").length;
const keyed = (key) => ({ "idempotency-key": key });
const clusterOf = (reply) => reply.metadata?.annotations["matchyard.dev/cluster"];

const caller =
  ({ endpoints }) =>
  async (request, headers = {}, signal = undefined) => {
    const body = JSON.stringify({ namespace: "default", ...request });
    return (
      await fetch(`${endpoints.allocatorHttp}/gameserverallocation`, { method: "POST", body, headers, signal })
    ).json();
  };

async function listening(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `127.0.0.1:${server.address().port}`;
}

/** While it holds, an allocator's commits reach the log but are not read back, so it allocates and cannot answer. */
async function withValve(nats) {
  const links = [];
  const valve = createServer((near) => {
    const far = connect(Number(new URL(nats.url).port), new URL(nats.url).hostname);
    near
      .on("error", () => {})
      .on("close", () => far.destroy())
      .pipe(far);
    links.push(far.on("error", () => {}).on("data", (data) => near.write(data)));
  });
  return {
    settings: { ...nats.settings, "nats.url": `nats://${await listening(valve)}` },
    hold: () => links.map((link) => link.pause()),
    release: () => links.map((link) => link.resume()),
  };
}

async function twoClusters(farSettings = {}) {
  const [homeNats, farNats, pki] = await Promise.all([startNats(), startNats(), trust()]);
  const [home, far, valve] = await Promise.all([joinLog(homeNats), joinLog(farNats), withValve(farNats)]);
  const [homeAllocator, farAllocator] = await Promise.all([
    serve("allocator", homeNats, { ...pki.calling, "allocator.clusterName": "home", "multiCluster.secretCacheMs": 0 }),
    serve("allocator", valve, { ...pki.called, ...farSettings }),
  ]);
  await Promise.all([home.given(servers("home", 12)), far.given(servers("far", 12, { namespace: "games" }))]);
  const endpoint = farAllocator.endpoints.allocatorGrpc;
  const there = { allocationEndpoints: [endpoint], namespace: "games" };
  /** The other cluster first, and then this one. */
  async function route(name, connection = {}) {
    await home.given(policyApplied(name, "east", 1, { ...there, ...connection }), policyApplied(name, "here", 2));
    return via(name);
  }
  return { home, far, pki, valve, homeAllocator, endpoint, there, route, allocate: caller(homeAllocator) };
}

test("two clusters: priority, failover, and errors that name their cause", async () => {
  const { home, far, pki, homeAllocator, endpoint, there, route, allocate } = await twoClusters();
  const reply = await allocate(await route("plain"));
  expect([reply.gameServerName, reply.source, clusterOf(reply)]).toEqual([
    expect.stringMatching(/^far-/),
    endpoint,
    "east",
  ]);
  await home.given(policyApplied("near", "east", 2, there), policyApplied("near", "here", 1));
  const near = await allocate(via("near"));
  expect([near.source, clusterOf(near)]).toEqual(["local", "home"]);

  const dead = `127.0.0.1:${await lastingPort()}`;
  const serverCa = Buffer.from(pki.servers.cert).toString("base64");
  expect((await allocate(await route("spare", { allocationEndpoints: [dead, endpoint] }))).source).toBe(endpoint);
  expect((await allocate(await route("inline", { secretName: "no-ca", serverCa }))).source).toBe(endpoint);

  const faults = {
    full: [{ namespace: "empty", allocationEndpoints: [endpoint, dead] }, NO_CAPACITY, /no available GameServer/],
    dead: [{ allocationEndpoints: [dead] }, UNAVAILABLE, /ECONNREFUSED/],
    stranger: [{ secretName: "stranger" }, UNAVAILABLE, /certificate|unknown ca|ECONNRESET/],
    untrusted: [{ secretName: "no-ca" }, UNAVAILABLE, /certificate/],
    absent: [{ secretName: "absent" }, MISCONFIGURED, /"default\/absent": found no tls.crt/],
    escaping: [{ secretName: "../default/good" }, MISCONFIGURED, /not a valid name/],
  };
  for (const [name, [connection, code, message]] of Object.entries(faults)) {
    // Keyed, since such a request goes on only if the cluster certainly took nothing.
    expect(await allocate(await route(name, connection), keyed(name)), name).toMatchObject({ source: "local" });
    await home.given(policyApplied(`only-${name}`, "east", 1, { ...there, ...connection }));
    expect(await allocate(via(`only-${name}`))).toMatchObject({ code, message: expect.stringMatching(message) });
  }
  await expect.poll(() => [taken(home), taken(far)]).toEqual([7, 3]);

  pki.writeSecret("stranger", await pki.clients.issue(), pki.servers.cert);
  expect((await allocate(via("stranger"))).source).toBe(endpoint);
  expect(JSON.stringify(homeAllocator.logs)).not.toContain("BEGIN");

  await home.given(policyApplied("drained", "here", 1, { weight: "0" }));
  expect(await allocate(via("drained"))).toMatchObject({
    code: MISCONFIGURED,
    message: expect.stringMatching(/weight 0/),
  });
  expect(await allocate(via("none"))).toMatchObject({
    code: MISCONFIGURED,
    message: expect.stringMatching(/^no GameS/),
  });
});

test("two clusters: a key takes one server, through repeats, races and a time-out", async () => {
  const { home, far, pki, valve, route, allocate } = await twoClusters({ "allocator.clusterName": "frankfurt" });
  const request = await route("plain");
  const replica = caller(await home.start("replica", start, pki.calling));
  const impatient = caller(await home.start("impatient", start, { ...pki.calling, ...IMPATIENT }));
  const first = await allocate(request, keyed("once"));
  expect(clusterOf(first)).toBe("frankfurt");
  expect(await replica(request, keyed("once"))).toEqual(first);
  expect(await replica({ ...request, scheduling: "Distributed" }, keyed("once"))).toMatchObject({ code: 3 });
  await far.given({ type: "MarkedUnhealthy", entity: `gs/games/${first.gameServerName}`, reason: "Test", message: "" });
  expect(await replica(request, keyed("once"))).toMatchObject({
    gameServerName: first.gameServerName,
    metadata: { annotations: { "matchyard.dev/match-ended": "the server is Unhealthy" } },
  });

  const raced = await Promise.all([allocate, replica, allocate, replica].map((call) => call(request, keyed("race"))));
  expect(raced).toEqual(Array(4).fill({ ...raced[0], gameServerName: expect.stringMatching(/^far-/) }));
  expect(new Set(raced.map(({ gameServerName }) => gameServerName)).size).toBe(1);

  valve.hold();
  expect(await impatient(request, keyed("slow"))).toMatchObject({
    code: UNKNOWN_OUTCOME,
    message: expect.stringContaining('"east" may have allocated'),
  });
  await expect.poll(() => [taken(home), taken(far)]).toEqual([0, 3]);
  const lost = far.events.findLast(({ type }) => type === "Allocated").entity;
  expect((await impatient(request)).source).toBe("local");
  valve.release();

  // The repeat goes to the pinned cluster even though this one now comes first.
  await home.given(policyApplied("plain", "here", 0));
  expect(`gs/games/${(await allocate(request, keyed("slow"))).gameServerName}`).toBe(lost);
  await home.given(
    policyApplied("moved", "here", 0, { namespace: "other" }),
    servers("other", 2, { namespace: "other" }),
  );
  const local = await allocate(via("moved"), keyed("local"));
  expect(local.gameServerName).toMatch(/^other-/);
  await route("moved");
  expect(await replica(via("moved"), keyed("local"))).toMatchObject({ gameServerName: local.gameServerName });
  await expect.poll(() => [taken(home), taken(far)]).toEqual([2, 3]);
});

/** An allocator whose reader, after `lag`, gets no record until it has asked for the head and been answered. */
async function laggingAllocator(nats, settings) {
  const host = await joinLog(nats);
  const { log } = host.reader;
  let gate;
  const gated = {
    maxRecordBytes: log.maxRecordBytes,
    append: (id, data) => log.append(id, data),
    head: () => log.head().finally(() => gate?.resolve()),
    async *follow(from, signal) {
      for await (const record of log.follow(from, signal)) {
        await gate?.promise;
        yield record;
      }
    },
  };
  const reader = new Reader({ log: gated, clock: systemClock, logger: silentLogger });
  const writer = new Writer({ reader, by: "allocator", clock: systemClock, logger: silentLogger });
  onTestFinished(async () => {
    gate?.resolve();
    await writer.stop(0);
    await reader.stop();
  });
  await reader.start();
  const service = await host.start("allocator", (context) => start({ ...context, reader, writer }), settings);
  const lag = () => {
    gate = deferred();
  };
  return { allocate: caller(service), commit: vi.spyOn(writer, "commit"), reader, lag };
}

test("a request goes by the policies applied before it, and by the last ones read while the log is away", async () => {
  const [nats, pki] = await Promise.all([startNats(), trust()]);
  const [home, agones] = await Promise.all([joinLog(nats), agonesStandIn(pki)]);
  const { allocate, commit, reader, lag } = await laggingAllocator(nats, pki.calling);
  const there = { allocationEndpoints: [agones.endpoint] };
  const afterApplying = async (policy, headers = {}) => {
    lag();
    const { position } = await home.given(policy);
    expect(reader.state.position).toBeLessThan(position);
    return allocate(via("a"), headers);
  };
  await home.given(servers("home", 2));

  expect(await afterApplying(policyApplied("a", "here", 2))).toMatchObject({ source: "local" });
  expect(await afterApplying(policyApplied("a", "east", 1, there))).toMatchObject({ source: agones.endpoint });
  commit.mockClear();
  const drained = policyApplied("a", "east", 1, { ...there, weight: "0" });
  expect(await afterApplying(drained, keyed("k"))).toMatchObject({ source: "local" });
  expect(commit.mock.calls.map(([rule]) => rule.name)).toEqual(["allocate.lookUpKey", "allocate.once"]);
  expect(await afterApplying(policyApplied("a", "east", 1, there))).toMatchObject({ source: agones.endpoint });

  await nats.stop();
  await expect.poll(() => reader.current).toBe(false);
  expect(await allocate(via("a"))).toMatchObject({ source: agones.endpoint });
  expect(await allocate(via("none"))).toMatchObject({
    code: UNAVAILABLE,
    message: "cannot read the allocation policies: the log is out of reach",
  });
});

test("a remote that is Agones", async () => {
  const [home, pki] = await Promise.all([startNats().then(joinLog), trust()]);
  const agones = await agonesStandIn(pki);
  const allocate = caller(await home.start("allocator", start, { ...pki.calling, "multiCluster.passes": 1 }));
  const impatient = caller(await home.start("impatient", start, { ...pki.calling, ...IMPATIENT }));
  const there = { allocationEndpoints: [agones.endpoint], namespace: "games" };
  await home.given(policyApplied("a", "old", 1, there), policyApplied("a", "here", 2), servers("home", 2));

  const preferred = { matchLabels: { a: "1" } };
  const required = { matchExpressions: [{ key: "b", values: ["2"] }] };
  const patch = { labels: { mode: "duel" } };
  const options = { ...keyed("k"), "matchyard-return-metadata": "game/" };
  const reply = await allocate({ ...via("a"), gameServerSelectors: [preferred, required], metadata: patch }, options);
  expect(reply.source).toBe(agones.endpoint);
  expect(reply.metadata.annotations).toEqual({ "game/map": "dunes", "matchyard.dev/cluster": "old" });
  expect(await allocate({ ...via("a"), gameServerSelectors: [preferred, required], metadata: patch }, options)).toEqual(
    reply,
  );
  await allocate({
    ...via("a"),
    preferredGameServerSelectors: [preferred],
    requiredGameServerSelector: required,
    metaPatch: patch,
  });
  const arrived = {
    namespace: "games",
    multiClusterSetting: { enabled: false },
    gameServerSelectors: [preferred, required],
    preferredGameServerSelectors: [preferred],
    requiredGameServerSelector: required,
    metadata: patch,
    metaPatch: patch,
  };
  expect(agones.calls).toMatchObject([
    { request: arrived, headers: options },
    { request: arrived, peer: agones.calls[0].peer },
  ]);

  // It allocates and never answers. It would take a second server for a repeat, so it gets none.
  agones.answer = () => {};
  expect(await impatient(via("a"), keyed("slow"))).toMatchObject({ code: UNKNOWN_OUTCOME });
  expect((await allocate(via("a"), keyed("slow"))).message).toContain("not sent again");
  expect([agones.calls.length, taken(home)]).toEqual([3, 0]);

  const cancel = new AbortController();
  agones.answer = () => cancel.abort();
  await expect(allocate(via("a"), {}, cancel.signal)).rejects.toThrow();
  await expect.poll(() => agones.calls[3].call.cancelled).toBe(true);
  expect((await allocate({})).source).toBe("local");
  expect(taken(home)).toBe(1);

  // Without a key a time-out moves on, and a full cluster does not hold a request that may wait.
  agones.answer = () => {};
  expect((await impatient(via("a"))).source).toBe("local");
  agones.calls.length = 0;
  agones.answer = (done) => done({ code: NO_CAPACITY, details: "full" });
  expect(await allocate(via("a"), { "matchyard-wait-seconds": "60" })).toMatchObject({ code: NO_CAPACITY });
  expect(agones.calls.map(({ headers }) => "matchyard-wait-seconds" in headers)).toEqual([false, true]);

  await home.given(servers("more", 1));
  agones.answer = () => agones.crash();
  expect(await allocate(via("a"), keyed("broken"))).toMatchObject({ code: UNKNOWN_OUTCOME });
  expect(taken(home)).toBe(2);
});
