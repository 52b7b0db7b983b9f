// The client commands, as processes, against the api on a real NATS.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import { parse, stringify } from "yaml";
import { start as allocator } from "../../services/allocator/service.ts";
import { start as api } from "../../services/api/service.ts";
import { MAX_FOLLOWERS } from "../../services/api/streams.ts";
import { start as fleet } from "../../services/fleet/service.ts";
import { start as lifecycle } from "../../services/lifecycle/service.ts";
import { MAX_DOCUMENT_BYTES } from "../../shared/support/documents.ts";
import { autoscalerManifest } from "../support/manifests.ts";
import { startNats } from "../support/nats.ts";
import { joinLog, MAIN, serve } from "../support/services.ts";
import { startStack } from "../support/stack.ts";
import { becomesReady, readyServer, serverApplied } from "../support/world.ts";

const token = "api-test-token";
const MAX = "9223372036854775807";

function launch(args, env = {}) {
  const child = spawn(process.execPath, [MAIN, ...args], { env: { ...process.env, ...env } });
  onTestFinished(() => void child.kill("SIGKILL"));
  return child;
}

async function run(args, { input = "", env = {} } = {}) {
  const child = launch(args, env);
  const result = { out: "", err: "" };
  child.stdout.setEncoding("utf8").on("data", (text) => (result.out += text));
  child.stderr.setEncoding("utf8").on("data", (text) => (result.err += text));
  child.stdin.end(input);
  const [code] = await once(child, "close");
  return { ...result, code };
}

const writeEndpoints = (data, endpoints) =>
  writeFileSync(
    join(data, "endpoints.json"),
    JSON.stringify({ allocatorHttp: "", allocatorGrpc: "", token, ...endpoints }),
  );

async function stack() {
  const nats = await startNats();
  const log = await joinLog(nats);
  const { allocatorHttp } = (await log.start("allocator", allocator)).endpoints;
  const url = (await log.start("api", api, { "api.token": token })).endpoints.api;
  const data = nats.directory;
  writeEndpoints(data, { api: url, allocatorHttp });
  const cli = (line, input) => run([...line.split(" "), "--data", data], { input });
  const call = (path, init) => fetch(`${url}/v1/${path}`, { headers: { authorization: `Bearer ${token}` }, ...init });
  return { nats, log, url, data, cli, call };
}

const fleetManifest = (name, field = "replicas") => `apiVersion: agones.dev/v1
kind: Fleet
metadata: {name: ${name}}
spec:
  ${field}: 1
  template:
    spec:
      ports: [{name: default, containerPort: 7654}]
      counters: {rooms: {count: 0, capacity: ${MAX}}}
      template: {spec: {containers: [{name: game, image: example/game}]}}
`;

const jsonLines = (text) =>
  text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

test("a fleet is applied, scaled, shown and deleted, and its history stays", async () => {
  const { log, cli, data } = await stack();
  await log.start("fleet", fleet);
  await log.start("lifecycle", lifecycle);

  expect((await cli("apply -f - --dry-run", fleetManifest("arena"))).out).toBe(
    "fleet.agones.dev/arena created (dry run)\n",
  );
  expect(log.state.count("fleet")).toBe(0);

  const folder = join(data, "manifests");
  mkdirSync(folder);
  writeFileSync(join(folder, "a.yaml"), `${fleetManifest("good")}---\n${fleetManifest("bad", "replicsa")}`);
  writeFileSync(join(folder, "b.yaml"), Buffer.from(`\ufeff${fleetManifest("arena")}`, "utf16le"));
  const applied = await cli(`apply -f ${folder}`);
  expect(applied).toMatchObject({ code: 1, out: "fleet.agones.dev/arena created\n" });
  expect(applied.err).toMatch(/a\.yaml.*document 2.*replicsa/s);
  expect([...log.state.all("fleet")].map(({ name }) => name)).toEqual(["arena"]);

  expect((await cli("scale fleet arena --replicas 2")).out).toBe("fleet.agones.dev/arena scaled\n");
  await expect.poll(() => log.state.count("gs")).toBe(2);
  const [all, one] = await Promise.all([cli("get all"), cli("get fleets.agones.dev/arena -o json")]);
  expect(all.out).toMatch(/^NAME +SCHEDULING +DESIRED +CURRENT +ALLOCATED +READY +AGE\narena +Packed +2 +2 +0 +0 /);
  expect(JSON.parse(one.out)).toMatchObject({ kind: "Fleet", spec: { replicas: 2 }, status: { replicas: 2 } });
  expect(one.out.match(new RegExp(`"capacity": ${MAX}\\b`, "g"))).toHaveLength(2);

  expect(await cli(`delete -f ${folder}/b.yaml`)).toMatchObject({ code: 0, out: "fleet.agones.dev/arena deleted\n" });
  expect(log.state.count("fleet")).toBe(0);
  const [history, again, everything] = await Promise.all([
    cli("events fleet/arena -o json"),
    cli("delete fleet arena"),
    run(["delete", "gs", "-l", "", "--data", data]),
  ]);
  expect(jsonLines(history.out).map(({ type }) => type)).toEqual([
    "FleetApplied",
    "RolloutStarted",
    "FleetReplicasSet",
    "FleetDeletionRequested",
    "FleetDeleted",
  ]);
  expect(again).toMatchObject({ code: 1, err: 'matchyard: Fleet "arena" not found in namespace "default"\n' });
  expect(everything).toMatchObject({ code: 1, err: expect.stringContaining("say what to delete") });
});

test("servers are allocated and shown as kubectl shows them, and a replay agrees", async () => {
  const { log, cli, url } = await stack();
  const annotations = { note: "yes", odd: "\u009b2J\u2028\u202e" };
  const { position } = await log.given(
    readyServer("b", {
      labels: { mode: "duel" },
      annotations,
      spec: { counters: { n: { count: MAX, capacity: MAX } } },
    }),
    readyServer("a", { namespace: "default-2", port: 7001 }),
    serverApplied("sick"),
    { type: "MarkedUnhealthy", entity: "gs/default/sick", reason: "Exited", message: "code 3\x1b[2J" },
  );

  const allocated = await cli("allocate -l mode=duel --label match=m1");
  expect(allocated.out).toMatch(/^Allocated +b\nConnect to +203\.0\.113\.1:7000 \(default\)\n/);
  const [none, forwarded] = await Promise.all([
    cli("allocate -o json"),
    run(["--server", url, "-n", "default-2", "allocate", "-f", "-", "-o", "json"], {
      env: { MATCHYARD_TOKEN: token },
      input: "apiVersion: allocation.agones.dev/v1\nkind: GameServerAllocation\n",
    }),
  ]);
  expect(none).toMatchObject({ code: 1, err: expect.stringContaining("no capacity") });
  expect(JSON.parse(none.out).status.state).toBe("UnAllocated");
  expect(JSON.parse(forwarded.out).status).toMatchObject({ state: "Allocated", gameServerName: "a" });

  const [live, replayed, earlier, table, yaml] = await Promise.all(
    ["get gs -A -o json", "replay -o json", `replay --at ${position}`, "get gs", "get gs -l match -o yaml"].map(
      (line) => cli(line),
    ),
  );
  const { items } = JSON.parse(live.out);
  expect(items.map(({ metadata }) => metadata.name)).toEqual(["b", "sick", "a"]);
  expect(items[0]).toMatchObject({
    metadata: {
      labels: { match: "m1" },
      annotations,
      resourceVersion: String(log.state.server("gs/default/b").position),
    },
    spec: { ports: [{ hostPort: 7000 }] },
    status: {
      state: "Allocated",
      address: "203.0.113.1",
      ports: [{ name: "default", port: 7000 }],
      nodeName: "node-1",
    },
  });
  expect(items[1].status).toMatchObject({ address: "", addresses: null, ports: null, reason: "Exited" });
  expect(JSON.parse(replayed.out)).toEqual({ gameServers: items });
  for (const { out } of [live, replayed]) expect(out).toContain(`"count": ${MAX},`);
  expect(earlier.out).toMatch(/default +b +Ready/);
  expect(table.out).toMatch(/sick +Unhealthy .* Exited: code 3\\u001b\[2J\n/);
  expect(parse(yaml.out, { version: "1.1" }).items).toEqual([items[0]]);
  expect(yaml.out + live.out).not.toMatch(/[\u009b\u2028\u202e]/);
});

test("the api checks tokens, states its limits, and says when to try again", async () => {
  const { nats, log, url, call } = await stack();
  await expect(log.start("api", api)).rejects.toThrow("set api.token");

  // Only the headers are sent, so an answer shows that the body was not waited for.
  const statusWithoutBody = async (authorization, length) => {
    const pending = request(`${url}/v1/apply`, {
      method: "POST",
      headers: { authorization, "content-length": length },
    });
    pending.flushHeaders();
    const [response] = await once(pending, "response");
    pending.destroy();
    return response.statusCode;
  };
  expect(await statusWithoutBody("", 10)).toBe(401);
  expect(await statusWithoutBody(`Bearer ${token}x`, 10)).toBe(401);
  expect(await statusWithoutBody(`Bearer ${token}`, MAX_DOCUMENT_BYTES + 1)).toBe(413);
  expect((await call("fleets/a/scale", { method: "PUT", body: '{"replicas":-1}' })).status).toBe(400);
  expect(await (await call("nodes/a/replace", { method: "POST" })).text()).toContain("no local runtime");

  const heard = [];
  log.reader.log.connection.subscribe("matchyard.events.GameServerApplied.gs.default.*", {
    callback: (_error, message) => heard.push([message.subject, message.json().entity]),
  });
  await log.given(serverApplied("a.b"));
  await expect.poll(() => heard).toEqual([["matchyard.events.GameServerApplied.gs.default.a%2Eb", "gs/default/a.b"]]);

  const feeds = await Promise.all(Array.from({ length: MAX_FOLLOWERS }, () => call("events?follow=true&from=99")));
  expect((await call("events?follow=true")).status).toBe(429);
  await Promise.all(feeds.map(({ body }) => body.cancel()));
  await expect.poll(async () => (await call("events?follow=true&from=99")).status).toBe(200);

  await nats.stop();
  expect(await (await call("gameservers")).json()).toMatchObject({ code: 503, retryable: true });
});

test("events --follow misses and repeats nothing across a restart of the api, and ends quietly with its reader", async () => {
  const nats = await startNats();
  const log = await joinLog(nats);
  const data = nats.directory;
  const startApi = async () => {
    const served = await serve("api", nats, { "api.token": token });
    writeEndpoints(data, served.endpoints);
    return served;
  };
  const first = await startApi();
  await log.given(readyServer("before"));
  const follower = launch(["--data", data, "events", "--follow", "-o", "json"]);
  const seen = [];
  let err = "";
  createInterface(follower.stdout).on("line", (line) => seen.push(JSON.parse(line)));
  follower.stderr.on("data", (text) => (err += text));
  const seesAll = () => expect.poll(() => seen).toMatchObject(log.events);
  await seesAll();
  await log.given(readyServer("live"));
  await seesAll();

  await first.stop("SIGKILL");
  await log.given(readyServer("meanwhile"));
  const second = await startApi();
  await log.given(readyServer("after"));
  await seesAll();
  expect(seen.at(-1)).toMatchObject({ position: log.state.position, time: new Date(log.state.timeMs).toISOString() });

  const closed = once(follower, "close");
  follower.stdout.destroy();
  await log.given(readyServer("unread"));
  expect((await closed)[0]).toBe(0);
  expect(err).toMatch(/^Waiting to resume: .*\n$/);

  expect(await second.stop()).toBe(0);
  const [stopped, absent] = await Promise.all([data, join(data, "none")].map((at) => run(["get", "gs", "--data", at])));
  expect(stopped).toMatchObject({ code: 1, err: expect.stringMatching(/^matchyard: nothing answers at .*\n$/) });
  expect(absent).toMatchObject({ code: 1, err: expect.stringMatching(/^matchyard: no stack is running .*\n$/) });
});

test("a drill is in the log when its command returns, and a wrong one names the cause", async () => {
  const { cli, json } = await startStack();
  const before = await json("get", "node", "node-2");
  const [moved, replaced, unknown] = await Promise.all([
    cli("node", "address", "node-1", "ExternalIP=203.0.113.9"),
    cli("node", "replace", "node-2"),
    cli("node", "replace", "node-9"),
  ]);
  expect([moved.code, replaced.code, unknown.code]).toEqual([0, 0, 1]);
  expect(unknown.stderr).toContain('no local node "node-9"');
  const { items } = await json("get", "nodes");
  expect(items[0].status.addresses).toEqual([{ type: "ExternalIP", address: "203.0.113.9" }]);
  expect(items[1].metadata.uid).not.toBe(before.metadata.uid);
});

test("what people type by habit works, and a slip is named rather than widened", async () => {
  const { log, cli, call } = await stack();
  await log.start("fleet", fleet);
  const others = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: maps}\n---\n";
  const policy = { type: "Buffer", buffer: { bufferSize: 1, maxReplicas: 1 } };
  const scaler = stringify(autoscalerManifest(policy, {}, { fleetName: "arenna" }));
  const applied = await cli("apply -f -", fleetManifest("arena") + others + scaler);
  expect(applied).toMatchObject({ code: 0, out: expect.stringContaining("fleet.agones.dev/arena created") });
  expect(applied.err).toMatch(/no fleet "arenna".*did you mean "arena".*Skipped ConfigMap "maps"/s);

  await expect.poll(() => log.state.count("gs")).toBe(1);
  await log.given(becomesReady([...log.state.all("gs")][0].key));
  const body = JSON.stringify({ namespace: "default", gameServerSelectors: [{ matchLabel: { mode: "none" } }] });
  const misspelt = await call("gameserverallocation", { method: "POST", body });
  expect([misspelt.status, await misspelt.text()]).toEqual([400, expect.stringContaining("matchLabel")]);
  expect(await cli("allocate --fleet arenna")).toMatchObject({ code: 1, err: expect.stringContaining('mean "arena"') });
  expect((await cli("allocate --fleet arena")).code).toBe(0);
  expect(await cli("explain fleet arena")).toMatchObject({ code: 0, out: expect.stringContaining("arena") });

  expect(await cli("delete fleet arena --dry-run")).toEqual({
    code: 0,
    out: "fleet.agones.dev/arena deleted (dry run)\n",
    err: "That would end 1 match.\n",
  });
  expect((await cli("delete fleet arena --wait=false")).err).toBe("That ends 1 match.\n");
});
