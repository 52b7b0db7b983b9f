import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { MAX_CONNECTIONS_PER_SERVER } from "../../services/sdk-gateway/connections.ts";
import { start } from "../../services/sdk-gateway/service.ts";
import { MAX_CALL_BYTES, SIDECAR_PATH } from "../../shared/sdk/protocol.ts";
import { signServerToken } from "../../shared/sdk/token.ts";
import { serverWithLists } from "../support/large-servers.ts";
import { startNats } from "../support/nats.ts";
import { joinLog } from "../support/services.ts";
import { GATEWAY_SECRET, tokenFor } from "../support/sidecar.ts";
import { readyServer } from "../support/world.ts";

const entity = "gs/default/game";
const call = (request, number = 1) => JSON.stringify({ session: "s", number, allocations: 0, request });

async function stack(settings = {}) {
  const log = await joinLog(await startNats());
  await log.given(readyServer("game"));
  log.events.length = 0;
  const { endpoints } = await log.start("sdk-gateway", start, { "gateway.secret": GATEWAY_SECRET, ...settings });
  const connect = async (token = tokenFor("game"), greeting = {}, gateway = endpoints.gateway) => {
    const url = `${gateway}${SIDECAR_PATH}?${new URLSearchParams({ server: entity, ...greeting })}`;
    const socket = new WebSocket(url, { headers: { authorization: `Bearer ${token}` } });
    const seen = [];
    const closed = new Promise((resolve) => socket.once("close", resolve));
    socket.on("message", (data) => seen.push(JSON.parse(String(data)))).on("error", () => {});
    onTestFinished(() => socket.terminate());
    await once(socket, "open");
    return { socket, seen, closed };
  };
  return { log, connect };
}

test("only a server's own token gets in, and never to a copy older than the sidecar's", async () => {
  const { log, connect } = await stack();
  await expect(log.start("sdk-gateway", start)).rejects.toThrow("set gateway.secret");
  await expect(connect("")).rejects.toThrow("401");
  await expect(connect(`${tokenFor("game")}.more`)).rejects.toThrow("401");
  await expect(connect(signServerToken("another secret", { key: entity, uid: "uid-game" }))).rejects.toThrow("401");
  await expect(connect(tokenFor("other"))).rejects.toThrow("403");
  const ahead = { log: log.state.logId, position: String(log.state.position + 1) };
  await expect(connect(tokenFor("game"), ahead)).rejects.toThrow("503");

  const namesake = await connect(tokenFor("game", "an-earlier-uid"));
  namesake.socket.send(call({ kind: "shutdown" }));
  await expect.poll(() => namesake.seen).toEqual([{ type: "gone" }, { type: "answer", number: 1, answer: {} }]);
  expect(log.events).toEqual([]);

  const own = await connect();
  own.socket.send(call({ kind: "allocate" }));
  await expect
    .poll(() => own.seen.map(({ type, copy }) => copy?.gameServer.status.state ?? type))
    .toEqual(["Ready", "Allocated", "answer"]);
  expect(namesake.seen).toHaveLength(2);
});

test("a sidecar that breaks the protocol or its limits is cut off", async () => {
  const { log, connect } = await stack();
  const closeCodeAfter = async (message) => {
    const { socket, closed } = await connect();
    socket.send(message);
    return closed;
  };
  expect(await closeCodeAfter("{")).toBe(1008);
  expect(await closeCodeAfter(call({ kind: "delete" }))).toBe(1008);
  expect(await closeCodeAfter(call({ kind: "unhealthy", message: "\u001b[2J" }))).toBe(1008);
  expect(await closeCodeAfter("x".repeat(MAX_CALL_BYTES + 1))).toBe(1009);
  expect(log.events).toEqual([]);

  const oldest = await connect();
  for (let count = 0; count < MAX_CONNECTIONS_PER_SERVER; count++) await connect();
  expect(await oldest.closed).toBe(1006);
});

test("a sidecar that falls behind a large server skips copies, gets the newest before its answer, and stays", async () => {
  const { log, connect } = await stack();
  for (const events of serverWithLists("game", 24)) await log.given(events);
  const { socket, seen } = await connect();
  // Each of these pushes carries 12 MB, to a peer that has stopped reading.
  socket.pause();
  await log.given(
    Array.from({ length: 30 }, (_, round) => ({ type: "MetadataChanged", entity, labels: { round: `${round}` } })),
  );
  socket.send(call({ kind: "shutdown" }));
  await expect.poll(() => log.state.server(entity).state).toBe("Shutdown");
  socket.resume();
  await expect.poll(() => seen.at(-1)?.type).toBe("answer");
  const { objectMeta, status } = seen.at(-2).copy.gameServer;
  expect([objectMeta.labels, status.state]).toEqual([{ round: "29" }, "Shutdown"]);
  expect(seen.length).toBeLessThan(6);
  expect(socket.readyState).toBe(WebSocket.OPEN);
});

test("a large change waits for the one before it, on whichever connection and gateway it comes", async () => {
  const slow = { "gateway.bytesPerSecond": 10_000 };
  const { log, connect } = await stack(slow);
  const other = await log.start("sdk-gateway", start, { "gateway.secret": GATEWAY_SECRET, ...slow });
  const large = (letter, number) => call({ kind: "annotation", key: "a", value: letter.repeat(250_000) }, number);
  const replyTo = async (message, gateway) => {
    const { socket, seen, closed } = await connect(tokenFor("game"), {}, gateway);
    socket.send(message);
    const reply = () => seen.find(({ type }) => type !== "copy");
    await expect.poll(reply).toBeDefined();
    socket.close();
    await closed;
    return reply();
  };
  expect(await replyTo(large("a", 1))).toEqual({ type: "answer", number: 1, answer: {} });
  expect(await replyTo(large("b", 2))).toEqual({ type: "waiting" });
  expect(await replyTo(large("b", 2), other.endpoints.gateway)).toEqual({ type: "waiting" });
  expect(await replyTo(call({ kind: "shutdown" }, 3))).toEqual({ type: "answer", number: 3, answer: {} });
  expect(log.events.map(({ type }) => type)).toEqual(["MetadataChanged", "ShutdownRequested"]);
});
