import { once } from "node:events";
import { createServer, connect as dial } from "node:net";
import { createSecureContext, TLSSocket } from "node:tls";
import { connect } from "nats";
import { expect, test } from "vitest";
import { authority } from "../../test/support/certificates.ts";
import { SOCKET_OPTIONS, watchNatsSockets } from "./nats-sockets.ts";

const PATIENTLY = { timeout: 40_000 };
const greeting = (info = {}) => `INFO ${JSON.stringify({ version: "2.15.1", max_payload: 2 ** 30, ...info })}\r\n`;

/** `ended` says how each connection that is over came to its end. */
async function listen(onSocket, onFinished) {
  const ended = [];
  const server = createServer((raw) => {
    onFinished(() => void raw.destroy());
    const socket = onSocket(raw);
    socket.on("error", () => {}).on("close", () => ended.push(socket.errored?.code ?? "closed"));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onFinished(() => void server.close());
  return { port: server.address().port, ended };
}

watchNatsSockets();

test.concurrent("a server that never greets is left with no socket, but another program's stays", async (context) => {
  const { port, ended } = await listen((socket) => socket.resume(), context.onTestFinished);
  const other = dial(port, "127.0.0.1");
  await expect(connect({ ...SOCKET_OPTIONS, servers: `127.0.0.1:${port}` })).rejects.toThrow("no greeting");
  await context.expect.poll(() => ended, PATIENTLY).toEqual(["closed"]);
  expect(other.destroyed).toBe(false);
});

test.concurrent.for([
  ["plain", false],
  ["TLS", true],
])("a %s socket is kept while pings are answered, and reset once they are not", async ([, secure], context) => {
  const ca = await authority();
  const secureContext = createSecureContext(await ca.issue());
  // More than the silence that is allowed.
  let answers = 4;
  const { port, ended } = await listen((raw) => {
    raw.write(greeting({ tls_required: secure }));
    const socket = secure ? new TLSSocket(raw, { isServer: true, secureContext }) : raw;
    // Node reports a reset that arrives together with a ping as a plain end. The next write then fails with the reset.
    socket.on("end", () => socket.write("PING\r\n"));
    return socket.on("data", (text) => text.includes("PING") && answers > 0 && answers-- && socket.write("PONG\r\n"));
  }, context.onTestFinished);
  const tls = secure ? { ca: ca.cert } : undefined;
  const connection = await connect({ ...SOCKET_OPTIONS, servers: `localhost:${port}`, reconnect: false, tls });
  await connection.closed();
  expect(answers).toBe(0);
  await context.expect.poll(() => ended, PATIENTLY).toEqual(["ECONNRESET"]);
});

test.concurrent("a socket that is full does not hold up the client", async (context) => {
  const { port } = await listen((socket) => {
    socket.write(greeting());
    return socket.once("data", () => socket.pause().write("PONG\r\n"));
  }, context.onTestFinished);
  const connection = await connect({ ...SOCKET_OPTIONS, servers: `127.0.0.1:${port}`, reconnect: false });
  connection.publish("large", Buffer.alloc(32 * 2 ** 20));
  await context.expect.poll(() => connection.isClosed(), PATIENTLY).toBe(true);
});
