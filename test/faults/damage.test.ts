import { once } from "node:events";
import { cpSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { connect } from "nats";
import { expect, onTestFinished, test } from "vitest";
import { adoptServer } from "../../services/local-runtime/rules/adopt.ts";
import { start as startGateway } from "../../services/sdk-gateway/service.ts";
import { stopOrphanedNats } from "../../services/tools/launcher/up/nats-supervisor.ts";
import { OutcomeUnknownError, UnavailableError } from "../../shared/log/errors.ts";
import { STREAM } from "../../shared/log/nats-log.ts";
import { StreamAdmin } from "../../shared/log/stream-admin.ts";
import { temporaryFolder } from "../support/folders.ts";
import { say } from "../support/game.ts";
import { startNats } from "../support/nats.ts";
import { startNatsCluster } from "../support/nats-cluster.ts";
import { lastingPort } from "../support/ports.ts";
import { environmentFor, joinLog, MAIN, serve } from "../support/services.ts";
import { GATEWAY_SECRET, startRelay, startSidecar } from "../support/sidecar.ts";
import { EXAMPLE_FLEET, readyServers, runProgram, startStack } from "../support/stack.ts";
import { givenEvents, readyServer } from "../support/world.ts";

const ADVICE = "run `matchyard recover`";

async function streamsOf({ url, token }) {
  const connection = await connect({ servers: url, token });
  onTestFinished(() => connection.close());
  return (await connection.jetstreamManager()).streams;
}

/** Only this first start is given the gateway's port. It is one that no other test can be handed between starts. */
async function startFleet() {
  const gatewayPort = await lastingPort();
  const stack = {
    ...(await startStack({ files: [EXAMPLE_FLEET], set: { "gateway.port": gatewayPort } })),
    gatewayPort,
  };
  await expect.poll(() => readyServers(stack)).toHaveLength(2);
  return stack;
}

const servers = async (stack) => (await stack.get("gs")).items;
const states = (stack) => servers(stack).then((all) => all.map(({ status }) => status.state), String);
const places = async (stack) =>
  (await servers(stack)).map(({ metadata, status }) => [metadata.name, metadata.uid, status.address, status.ports]);
const phaseOf = async (stack, { name }) => (await stack.get(`gs/${name}`)).metadata.labels["agones.dev/sdk-phase"];
const witnessed = ({ data }) => JSON.parse(readFileSync(join(data, "witness.json"), "utf8")).position;

async function startMatch(stack) {
  expect(await stack.cli("allocate")).toMatchObject({ code: 0 });
  const { metadata, status } = (await servers(stack)).find((server) => server.status.state === "Allocated");
  await expect.poll(() => witnessed(stack)).toBeGreaterThanOrEqual(Number(metadata.resourceVersion));
  return { name: metadata.name, tell: (text) => say(status.address, status.ports[0].port, text) };
}

async function expectRecovered(stack, match, before) {
  await expect.poll(() => states(stack)).toEqual(["Allocated", "Allocated"]);
  await expect.poll(() => places(stack)).toEqual(before);
  expect(await match.tell("hello")).toBe("ACK: hello");
  const { code, stdout, stderr } = await stack.cli("allocate");
  expect([code, stdout + stderr]).toEqual([1, expect.stringMatching(/no .*(server|capacity)/i)]);
}

test("a tail that is lost while everything is down, and then a record from the middle", async () => {
  const first = await startFleet();
  const { data } = first;
  const store = join(data, "nats/jetstream");
  const backup = temporaryFolder();
  cpSync(store, backup, { recursive: true });
  const match = await startMatch(first);
  const before = await places(first);
  await first.stop("SIGKILL");
  await stopOrphanedNats(join(data, "nats"));
  rmSync(store, { recursive: true });
  cpSync(backup, store, { recursive: true });

  await expect(startStack({ data })).rejects.toThrow(/ends at position \d+, but the witness saw.*matchyard recover/s);
  expect(await match.tell("hello")).toBe("ACK: hello");
  expect((await first.cli("recover")).stdout).toContain(`Taking default/${match.name} as Allocated; it was Ready`);
  expect(readdirSync(data).filter((name) => name.startsWith("replaced-log-"))).toHaveLength(1);
  const squatter = createServer((socket) => socket.destroy()).listen(first.gatewayPort, "127.0.0.1");
  onTestFinished(() => void squatter.close());
  await once(squatter, "listening");
  await expect(startStack({ data })).rejects.toThrow(`look for the gateway on 127.0.0.1:${first.gatewayPort}`);
  await once(squatter.close(), "close");
  // The api starts last, so by then this start has written to the log.
  const apiSquatter = createServer().listen(0, "127.0.0.1");
  onTestFinished(() => void apiSquatter.close());
  await once(apiSquatter, "listening");
  await expect(startStack({ data, set: { "api.port": apiSquatter.address().port } })).rejects.toThrow("EADDRINUSE");
  expect(await match.tell("LABEL phase down")).toMatch(/^ACK/);
  const second = await startStack({ data });
  await expectRecovered(second, match, before);
  await expect.poll(() => phaseOf(second, match)).toBe("down");
  expect((await second.cli("explain", `gs/${match.name}`)).stdout).toContain("the log was recovered");

  const streams = await streamsOf(second.nats);
  await second.cli("scale", "fleet", (await second.get("fleets")).items[0].metadata.name, "--replicas", "0");
  const { state } = await streams.info(STREAM);
  expect(state.messages).toBeGreaterThan(2);
  await streams.deleteMessage(STREAM, state.first_seq + 1);
  await second.stop("SIGKILL");
  await expect(startStack({ data })).rejects.toThrow(/has a gap.*matchyard recover/s);
  expect((await first.cli("recover", "--dry-run")).stdout).toMatch(/has a gap.*Nothing was changed/s);
  expect((await first.cli("recover")).stdout).toMatch(/has a gap.*Began log/s);
  await expectRecovered(await startStack({ data }), match, before);
});

test("a full store heals by itself, and a deleted stream is recovered under running services", async () => {
  const stack = await startFleet();
  const streams = await streamsOf(stack.nats);
  const match = await startMatch(stack);
  const before = await places(stack);
  expect(await stack.cli("recover")).toMatchObject({ code: 1, stderr: expect.stringContaining("no damage was found") });

  await streams.update(STREAM, { max_bytes: (await streams.info(STREAM)).state.bytes + 1 });
  const allocating = stack.cli("allocate");
  await expect.poll(() => stack.output.stderr).toContain("the storage of NATS is full; enlarge its disk");
  expect(await match.tell("hello")).toBe("ACK: hello");
  await streams.update(STREAM, { max_bytes: -1 });
  await allocating;
  await expect.poll(() => states(stack)).toEqual(["Allocated", "Allocated"]);

  await streams.delete(STREAM);
  const allocator = serve("allocator", stack.nats, {
    "witness.file": join(stack.data, "witness.json"),
    "allocator.disableTls": true,
  });
  await expect.poll(() => stack.output.stderr).toContain(ADVICE);
  expect(await stack.cli("allocate")).toMatchObject({ code: 1 });
  expect(await streams.names().next()).not.toContain(STREAM);
  expect(await match.tell("LABEL phase damaged")).toMatch(/^ACK/);

  expect((await stack.cli("recover")).stdout).toMatch(/does not exist.*Began log/s);
  expect(JSON.stringify((await allocator).logs)).toContain("does not exist");
  await expectRecovered(stack, match, before);
  await expect.poll(() => phaseOf(stack, match)).toBe("damaged");
  // Only a sidecar that is back in touch can bring this about.
  await match.tell("READY");
  await expect.poll(() => readyServers(stack)).toContain(match.name);
});

test("an empty log beside running games ends none, and an export restores into an empty NATS", async () => {
  const first = await startFleet();
  const { data } = first;
  const [whole, redacted] = ["whole.gz", "redacted.gz"].map((name) => join(temporaryFolder(), name));
  await Promise.all([first.cli("export", whole), first.cli("export", redacted, "--redact")]);
  const match = await startMatch(first);
  const before = await places(first);
  await first.stop("SIGKILL");
  await stopOrphanedNats(join(data, "nats"));
  for (const name of ["nats", "witness.json"]) rmSync(join(data, name), { recursive: true });
  await expect(startStack({ data })).rejects.toThrow(/the log is empty, but game servers are running.*recover/s);

  const nats = await startNats();
  const env = { ...process.env, MATCHYARD_NATS_URL: nats.url, MATCHYARD_NATS_TOKEN: nats.token };
  const restore = (file) => runProgram(process.execPath, [MAIN, "--data", data, "restore", file], { env });
  expect(await restore(redacted)).toMatchObject({ code: 1, stderr: expect.stringContaining("is redacted") });
  expect(await restore(whole)).toMatchObject({ code: 0, stdout: expect.stringContaining("fleets: 1, servers: 2") });
  const second = await startStack({ data, set: nats.settings });
  await expectRecovered(second, match, before);
  expect((await second.get("fleets")).items).toMatchObject([{ status: { allocatedReplicas: 2 } }]);
  expect(await restore(whole)).toMatchObject({ code: 1, stderr: expect.stringContaining("--force") });
});

test("on three NATS servers, an interrupted recovery is run again, and its log outlives their restart", async () => {
  const nats = await startNatsCluster();
  const first = await joinLog(nats);
  await first.given(readyServer("a"));
  const saved = join(temporaryFolder(), "old.gz");
  // The number of copies must come from what is stored, since whoever recovers may not have set it.
  const env = { ...process.env, ...environmentFor({ ...nats.settings, "nats.replicas": 1 }) };
  const recover = async (...flags) => {
    const command = [MAIN, "--data", temporaryFolder(), "recover", "--save", saved, ...flags];
    const { stdout, stderr } = await runProgram(process.execPath, command, { env });
    return stdout + stderr;
  };
  await new StreamAdmin(first.reader.log.connection).close();
  expect(await recover()).toMatch(/was interrupted.*Began log \S+ at position 2/s);
  const [, record] = String(gunzipSync(readFileSync(saved))).split("\n");
  expect(atob(JSON.parse(record).base64)).toContain("gs/default/a");
  // As if it had been interrupted between removing one stream and making the next.
  const { streams } = await first.reader.log.connection.jetstreamManager();
  await streams.delete(STREAM);
  expect(await recover()).toMatch(/does not exist.*Began log/s);
  expect((await streams.info(STREAM)).config.num_replicas).toBe(3);
  expect(await recover("--force")).toMatch(/no damage.*Began log/s);
  await nats.kill();
  await nats.start();
  expect([...(await joinLog(nats)).state.all("gs")]).toMatchObject([{ name: "a", state: "Allocated" }]);
});

test("calls that a sidecar acknowledged wait for its server to be adopted", async () => {
  const nats = await startNats();
  const lost = await joinLog(nats);
  await lost.given(readyServer("a", { spec: { health: { disabled: true } } }));
  const { key, uid, spec } = lost.state.server("gs/default/a");
  const relay = await startRelay();
  const openGateway = async (log) => {
    const gateway = await log.start("sdk-gateway", startGateway, { "gateway.secret": GATEWAY_SECRET });
    relay.target = gateway.endpoints.gateway;
    return gateway;
  };
  const first = await openGateway(lost);
  const sidecar = await startSidecar("a", relay.url);
  await sidecar.gameServer();
  await first.stop();
  const label = async (key) => (await sidecar.rest("PUT", "/metadata/label", { key, value: "kept" })).status;
  expect(await label("before")).toBe(200);

  const empty = await startNats();
  const env = { ...process.env, ...environmentFor(empty.settings) };
  const recover = await runProgram(process.execPath, [MAIN, "--data", temporaryFolder(), "recover"], { env });
  expect(recover.stdout).toContain("Began log");
  const log = await joinLog(empty);
  const said = sidecar.logs.length;
  await openGateway(log);
  await expect.poll(() => JSON.stringify(sidecar.logs.slice(said))).toMatch(/no longer exists|recovered log/);
  expect(await label("meanwhile")).toBe(200);

  await log.writer.commit(adoptServer, { key, uid, spec, metadata: { labels: {}, annotations: {} } });
  await expect
    .poll(() => log.state.server(key).labels)
    .toEqual({ "agones.dev/sdk-before": "kept", "agones.dev/sdk-meanwhile": "kept" });
});

test("a call that times out on a full store names that cause", async () => {
  const nats = await startNats();
  const { writer, given, state } = await joinLog(nats);
  await given(readyServer("a"));
  const streams = await streamsOf(nats);
  await streams.update(STREAM, { max_bytes: (await streams.info(STREAM)).state.bytes + 1 });
  const failure = (name, options) => writer.commit(givenEvents, readyServer(name), options).catch((error) => error);
  const caller = new AbortController();
  const sent = failure("sent", { signal: caller.signal, timeoutMs: 600_000 });
  await expect.poll(() => writer.notReadyReason).toContain("the storage of NATS is full");
  const unsent = await failure("unsent", { timeoutMs: 10 });
  expect(unsent).toBeInstanceOf(UnavailableError);
  expect(unsent.message).toMatch(/storage of NATS is full \(maximum bytes exceeded\); enlarge its disk/);
  caller.abort();
  expect(await sent).toBeInstanceOf(OutcomeUnknownError);

  await streams.update(STREAM, { max_bytes: -1 });
  await expect.poll(() => writer.notReadyReason).toBeUndefined();
  await given(readyServer("later"));
  // The record that nobody waited for any longer was withdrawn.
  expect([...state.all("gs")].map(({ name }) => name)).toEqual(["a", "later"]);
});
