import { once } from "node:events";
import { connect } from "node:http2";
import { createServer } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { create, toBinary } from "@bufbuild/protobuf";
import { credentials, makeGenericClientConstructor } from "@grpc/grpc-js";
import { expect, onTestFinished, test } from "vitest";
import { MAX_REQUEST_BYTES } from "../../services/allocator/call.ts";
import { MAX_BUFFERED_BYTES } from "../../services/allocator/fronts/grpc.ts";
import { start } from "../../services/allocator/service.ts";
import { AllocationRequestSchema } from "../../shared/protos/generated/allocation_pb.ts";
import { Health, HealthCheckResponse_ServingStatus as Status } from "../../shared/protos/generated/health_pb.ts";
import { Code } from "../../shared/rpc/errors.ts";
import { serviceDefinition } from "../../shared/rpc/grpc.ts";
import { fromFleet, grpcAllocator, NO_CAPACITY } from "../support/allocation.ts";
import { authority, mountPair, mountSecret } from "../support/certificates.ts";
import { temporaryFolder } from "../support/folders.ts";
import { callHttps, statusOf } from "../support/https.ts";
import { startNats } from "../support/nats.ts";
import { lastingPort } from "../support/ports.ts";
import { joinLog, serve } from "../support/services.ts";
import { readyServer } from "../support/world.ts";

const ACCEPTED = [429, NO_CAPACITY];
const REFUSED = ["refused", 14];

async function takePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return server.address().port;
}

async function secureAllocator(trusted, settings = {}) {
  const [log, serverCa] = await Promise.all([startNats().then(joinLog), authority("servers")]);
  const folder = temporaryFolder();
  const pair = mountPair(join(folder, "tls"), await serverCa.issue());
  const clientCas = mountSecret(join(folder, "clients"), trusted);
  const { endpoints, stop } = await log.start("allocator", start, {
    "allocator.tlsDirectory": pair,
    "allocator.clientCaDirectory": clientCas,
    ...settings,
  });
  const rest = ({ cert, key } = {}, request = {}, ca = serverCa.cert) =>
    callHttps(`${endpoints.allocatorHttp}/gameserverallocation`, {
      ca,
      cert,
      key,
      body: JSON.stringify({ namespace: "default", ...request }),
    });
  const grpc = ({ cert, key } = {}, ca = serverCa.cert) =>
    grpcAllocator(endpoints, credentials.createSsl(...[ca, key, cert].map((pem) => pem && Buffer.from(pem))), {
      "grpc.ssl_target_name_override": "localhost",
    });
  /** What each protocol says to a request that matches nothing. */
  const outcomes = (client, ca = undefined) =>
    Promise.all([
      statusOf(rest(client, fromFleet("none"), ca)),
      grpc(client, ca)(fromFleet("none")).then(({ code }) => code),
    ]);
  return { log, endpoints, stop, serverCa, pair, clientCas, rest, grpc, outcomes };
}

const onPorts = async (ports) => {
  const port = ports === "one port" ? await lastingPort() : 0;
  return { "allocator.disableMtls": true, "allocator.grpcPort": port, "allocator.httpPort": port };
};

test("one port serves gRPC and REST, to trusted clients only", async () => {
  const [clients, strangers, absentRoot] = await Promise.all(
    ["clients", "strangers", "root"].map((name) => authority(name)),
  );
  const selfSigned = await strangers.issue("self", ["self"], { ca: undefined });
  const intermediate = await authority("intermediate", { ca: absentRoot });
  const port = await lastingPort();
  const { log, endpoints, serverCa, rest, grpc, outcomes } = await secureAllocator(
    { "ca.crt": clients.cert, "self.pem": selfSigned.cert, "sub.crt": intermediate.cert, "broken.crt": "text" },
    { "allocator.grpcPort": port, "allocator.httpPort": port },
  );
  expect(endpoints).toEqual({ allocatorGrpc: `127.0.0.1:${port}`, allocatorHttp: `https://127.0.0.1:${port}` });

  const past = { notBeforeDate: new Date(Date.now() - 7_200_000), notAfterDate: new Date(Date.now() - 3_600_000) };
  for (const [name, client, expected] of [
    ["self-signed and trusted", selfSigned, ACCEPTED],
    ["of a trusted intermediate", await intermediate.issue("a"), ACCEPTED],
    ["of that intermediate's root", await absentRoot.issue("a"), REFUSED],
    ["none", {}, REFUSED],
    ["of another CA", await strangers.issue("a"), REFUSED],
    ["self-signed with a trusted name", await strangers.issue("self", ["self"], { ca: undefined }), REFUSED],
    ["expired", await clients.issue("a", ["a"], past), REFUSED],
  ]) {
    expect(await outcomes(client), name).toEqual(expected);
  }

  await log.given(readyServer("a"), readyServer("b"), readyServer("c"));
  const client = await clients.issue("any name", ["elsewhere"]);
  expect((await grpc(client)()).reply.gameServerName).toBe("a");
  expect(JSON.parse((await rest(client)).body).gameServerName).toBe("b");
  const session = connect(endpoints.allocatorHttp, { ...client, ca: serverCa.cert });
  onTestFinished(() => session.destroy());
  const overHttp2 = session.request({ ":method": "POST", ":path": "/gameserverallocation" });
  expect(await json(overHttp2.end('{"namespace":"default"}'))).toMatchObject({ gameServerName: "c" });
});

test.each(["one port", "two ports"])("on %s, gRPC keeps its refusals, cancellation and stop", async (ports) => {
  const { log, grpc, stop } = await secureAllocator({}, { ...(await onPorts(ports)), "allocator.maxWaiting": 1 });
  const allocate = grpc();
  expect(await allocate({ priorities: [{ key: "" }] })).toMatchObject({ code: 422 });
  for (const bytes of [MAX_REQUEST_BYTES, MAX_BUFFERED_BYTES - 100]) {
    expect(await allocate({ namespace: "x".repeat(bytes) })).toEqual({
      code: 3,
      message: `the request is larger than ${MAX_REQUEST_BYTES} bytes`,
    });
  }
  expect((await allocate({ namespace: "x".repeat(MAX_BUFFERED_BYTES) })).message).toContain("larger than max");

  // Both the request and the reply exceed HTTP/2's first flow-control window.
  await log.given(readyServer("a"));
  const large = { metadata: { annotations: { big: "x".repeat(200_000) } } };
  expect((await allocate(large)).reply).toMatchObject({ gameServerName: "a", ...large });

  // Only one request may wait, so a second one shows whether the first is still waiting.
  const waiting = (seconds) => ({ headers: { "matchyard-wait-seconds": String(seconds) } });
  const probe = async () => (await allocate({}, waiting(0.01))).code;
  const caller = new AbortController();
  allocate({}, { ...waiting(60), signal: caller.signal });
  await expect.poll(probe).toBe(14);
  caller.abort();
  await expect.poll(probe).toBe(NO_CAPACITY);

  const waiter = allocate({}, waiting(60));
  await expect.poll(probe).toBe(14);
  await stop();
  expect(await waiter).toEqual({ code: 14, message: "the allocator is stopping; no server was taken" });
});

/** Allocates with headers that grpc-js's own client would not send. All calls share one connection. */
function rawGrpcAllocator({ allocatorGrpc }, ca) {
  const session = connect(`https://${allocatorGrpc}`, { ca });
  onTestFinished(() => session.destroy());
  const message = toBinary(AllocationRequestSchema, create(AllocationRequestSchema, { namespace: "default" }));
  const frame = Buffer.from([0, 0, 0, 0, message.length, ...message]);
  const method = { ":method": "POST", ":path": "/allocation.AllocationService/Allocate" };
  return async (headers) => {
    const call = session.request({ ...method, "content-type": "application/grpc", te: "trailers", ...headers });
    const received = {};
    for (const event of ["response", "trailers"]) call.on(event, (fields) => Object.assign(received, fields));
    await once(call.end(frame).resume(), "close");
    return { code: Number(received["grpc-status"]), message: decodeURIComponent(received["grpc-message"]) };
  };
}

test.each(["one port", "two ports"])("on %s, gRPC refuses an option that is not ASCII", async (ports) => {
  const { log, endpoints, serverCa } = await secureAllocator({}, await onPorts(ports));
  const allocate = rawGrpcAllocator(endpoints, serverCa.cert);
  await log.given(readyServer("a"), readyServer("b"));

  const [badKey, goodKey, badWait, notAnOption] = await Promise.all([
    allocate({ "idempotency-key": "café" }),
    allocate({ "idempotency-key": "cafe" }),
    allocate({ "matchyard-wait-seconds": "½" }),
    allocate({ "x-player": "Zoë" }),
  ]);
  expect(badKey).toEqual({ code: 422, message: expect.stringMatching(/idempotency-key.*printable ASCII/) });
  expect(badWait).toEqual({ code: 422, message: expect.stringContaining("matchyard-wait-seconds") });
  expect([goodKey.code, notAnOption.code]).toEqual([0, 0]);
});

test("on one port, gRPC keeps a short deadline, and takes one of years", async () => {
  const { endpoints, serverCa } = await secureAllocator({}, await onPorts("one port"));
  const allocate = rawGrpcAllocator(endpoints, serverCa.cert);
  // A call that waits is still open when an overflowed timer fires.
  for (const timeout of ["596H", "597H", "36000M", "2147484S", "99999999H", "99999999M", "99999999S"]) {
    const { code } = await allocate({ "grpc-timeout": timeout, "matchyard-wait-seconds": "0.05" });
    expect(code, timeout).toBe(NO_CAPACITY);
  }
  // The wait ends just before the deadline. Were that lost, the call would outlast the test.
  const { code } = await allocate({ "grpc-timeout": "1S", "matchyard-wait-seconds": "240" });
  expect([NO_CAPACITY, Code.DeadlineExceeded]).toContain(code);
});

test("on two ports, a deadline that overflows in grpc-js takes no server", async () => {
  const { log, endpoints, serverCa } = await secureAllocator({}, await onPorts("two ports"));
  const allocate = rawGrpcAllocator(endpoints, serverCa.cert);
  await log.given(readyServer("a"));
  for (const timeout of ["597H", "27000H", "99999999M"]) {
    expect((await allocate({ "grpc-timeout": timeout })).code, timeout).toBe(Code.DeadlineExceeded);
  }
  expect((await allocate({ "grpc-timeout": "596H" })).code).toBe(0);
});

test("two ports follow changes to the certificate and to the trusted clients", async () => {
  const [old, next, nextServers] = await Promise.all(["old", "next", "next servers"].map((name) => authority(name)));
  const [oldClient, nextClient] = await Promise.all([old.issue(), next.issue()]);
  const { pair, clientCas, grpc, outcomes } = await secureAllocator({ "ca.crt": old.cert });
  const connected = grpc(oldClient);
  expect((await connected()).code).toBe(NO_CAPACITY);
  expect(await outcomes(nextClient)).toEqual(REFUSED);

  mountPair(pair, await nextServers.issue());
  mountSecret(clientCas, { "next.crt": next.cert });
  await expect.poll(() => outcomes(nextClient, nextServers.cert), { interval: 300 }).toEqual(ACCEPTED);
  expect(await outcomes(oldClient, nextServers.cert)).toEqual(REFUSED);
  expect((await connected()).code).toBe(NO_CAPACITY);
});

test("with disableMtls, a client needs no certificate", async () => {
  const { outcomes } = await secureAllocator({}, { "allocator.disableMtls": true });
  expect(await outcomes({})).toEqual(ACCEPTED);
});

test("gRPC health fails while the log is out of reach, and on stopping", async () => {
  const nats = await startNats();
  const allocator = await (await joinLog(nats)).start("allocator", start);
  const Client = makeGenericClientConstructor(serviceDefinition(Health), "Health");
  const options = { "grpc.enable_http_proxy": 0 };
  const client = new Client(allocator.endpoints.allocatorGrpc, credentials.createInsecure(), options);
  onTestFinished(() => client.close());
  const check = (service) =>
    new Promise((resolve) => client.check({ service }, (error, reply) => resolve(error?.code ?? reply)));
  const seen = [];
  const watch = client.watch({}).on("data", ({ status }) => seen.push(status));
  const ended = once(watch, "end");
  expect(await check("allocation.AllocationService")).toMatchObject({ status: Status.SERVING });
  expect(await check("other")).toBe(5);
  await expect.poll(() => seen).toEqual([Status.SERVING]);

  await nats.stop();
  await expect.poll(() => seen.at(-1)).toBe(Status.NOT_SERVING);
  expect(await check("")).toMatchObject({ status: Status.NOT_SERVING });
  await nats.start();
  await expect.poll(() => seen.at(-1)).toBe(Status.SERVING);
  await Promise.all([allocator.stop(), ended]);
  expect(seen.at(-1)).toBe(Status.NOT_SERVING);
});

test("a busy gRPC port is reported in one line", async () => {
  const [nats, port] = await Promise.all([startNats(), takePort()]);
  await expect(serve("allocator", nats, { "allocator.grpcPort": port })).rejects.toThrow(
    /ready:\nstarting\n.*EADDRINUSE.*change allocator.grpcPort$/,
  );
});
