// The SDK's REST and WebSocket routes, as hand-made clients in game engines call them.
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { start } from "../../services/sdk-gateway/service.ts";
import { startNats } from "../support/nats.ts";
import { joinLog } from "../support/services.ts";
import { GATEWAY_SECRET, startSidecar } from "../support/sidecar.ts";
import { readyServer } from "../support/world.ts";

const request = (line, { headers = [], body = "", end = "\r\n" } = {}) =>
  [`${line} HTTP/1.1`, "Host: localhost", `Content-Length: ${body.length}`, ...headers, "", body].join(end);
const label = (key) => JSON.stringify({ key, value: "1" });
const upgrade = (...headers) =>
  request("GET /watch/gameserver", {
    headers: ["Sec-WebSocket-Version: 13", `Sec-WebSocket-Key: ${btoa("sixteen letters!")}`, ...headers],
  });
const FORM = "Content-Type: application/x-www-form-urlencoded";

const CASES = [
  ["a NUL after the JSON", 200, request("PUT /metadata/label", { body: `${label("nul")}\0` })],
  ["a NUL that the length leaves out", 200, `${request("PUT /metadata/label", { body: label("stray") })}\0`],
  ["a NUL after a ping", 200, request("POST /health", { body: "{}\0" })],
  ["bare line feeds", 200, request("PUT /metadata/label", { body: label("lf"), end: "\n" })],
  ["a whole URL", 200, request("PUT http://localhost:9358/metadata/label", { body: label("url") })],
  ["an escaped path", 200, request("GET /game%73erver")],
  ["a folded header", 200, request("GET /gameserver", { headers: ["X-Engine: one,", " two"] })],
  ["a large header", 200, request("GET /gameserver", { headers: [`X-Engine: ${"x".repeat(100_000)}`] })],
  ["a form that stands for a GET", 200, request("POST /gameserver", { headers: [FORM] })],
  [
    "an overridden method",
    200,
    request("POST /metadata/label", { headers: [FORM, "X-HTTP-Method-Override: put"], body: label("override") }),
  ],
  ["an empty protocol", 101, upgrade("Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Protocol: ")],
  ["lists in an upgrade", 101, upgrade("Connection: keep-alive, upgrade", "Upgrade: WebSocket, h2c")],
  ["JSON that is cut short", 400, request("PUT /metadata/label", { body: '{"key":"cut"' })],
  ["no HTTP at all", 400, "hello\r\n\r\n"],
];

test("the sidecar takes what Go's server and grpc-gateway take, and no more", async () => {
  const log = await joinLog(await startNats());
  await log.given(readyServer("game", { spec: { health: { disabled: true } } }));
  const { endpoints } = await log.start("sdk-gateway", start, { "gateway.secret": GATEWAY_SECRET });
  const sidecar = await startSidecar("game", endpoints.gateway);
  const statusOf = (text) =>
    new Promise((resolve, reject) => {
      const socket = connect(Number(new URL(sidecar.endpoints.http).port), "127.0.0.1");
      onTestFinished(() => void socket.destroy());
      socket.once("data", (bytes) => resolve(Number(String(bytes).split(" ")[1])));
      socket.on("error", reject).on("close", resolve).write(text);
    });

  for (const [what, status, text] of CASES) expect.soft(await statusOf(text), what).toBe(status);
  await log.reader.catchUp();
  expect(Object.keys(log.state.server("gs/default/game").labels).sort()).toEqual(
    ["lf", "nul", "override", "stray", "url"].map((key) => `agones.dev/sdk-${key}`),
  );
});
