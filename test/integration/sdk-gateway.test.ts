import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { MAX_CONNECTIONS_PER_SERVER } from "../../services/sdk-gateway/peers.ts";
import { start } from "../../services/sdk-gateway/service.ts";
import { MAX_CALL_BYTES, SIDECAR_PATH } from "../../shared/sdk/protocol.ts";
import { signServerToken } from "../../shared/sdk/token.ts";
import { startNats } from "../support/nats.ts";
import { joinLog } from "../support/services.ts";
import { GATEWAY_SECRET, tokenFor } from "../support/sidecar.ts";
import { readyServer } from "../support/world.ts";

const entity = "gs/default/game";
const call = (request, number = 1) => JSON.stringify({ session: "s", number, allocations: 0, request });

async function stack() {
  const log = await joinLog(await startNats());
  await log.given(readyServer("game"));
  log.events.length = 0;
  const { endpoints } = await log.start("sdk-gateway", start, { "gateway.secret": GATEWAY_SECRET });
  const connect = async (token = tokenFor("game"), greeting = {}) => {
    const url = `${endpoints.gateway}${SIDECAR_PATH}?${new URLSearchParams({ server: entity, ...greeting })}`;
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
  let newest;
  for (let count = 0; count < MAX_CONNECTIONS_PER_SERVER; count++) newest = await connect();
  expect(await oldest.closed).toBe(1006);

  // Each of these pushes carries the whole annotation, to a peer that has stopped reading.
  newest.socket.pause();
  await log.given(
    { type: "MetadataChanged", entity, annotations: { large: "x".repeat(250 * 1024) } },
    Array.from({ length: 120 }, (_, round) => ({ type: "MetadataChanged", entity, labels: { round: `${round}` } })),
  );
  newest.socket.resume();
  expect(await newest.closed).toBe(1006);
  expect(newest.seen.length).toBeLessThan(120);
  const returned = await connect();
  await expect.poll(() => returned.seen[0]?.copy.gameServer.objectMeta.labels).toEqual({ round: "119" });
});
