import { execFile, spawn } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { start as startGateway } from "../../services/sdk-gateway/service.ts";
import { listen } from "../../shared/service/listen.ts";
import { temporaryFolder } from "../support/folders.ts";
import { bundleNodeSdkGame, GAME, say } from "../support/game.ts";
import { startNats } from "../support/nats.ts";
import { joinLog } from "../support/services.ts";
import { GATEWAY_SECRET, startSidecar } from "../support/sidecar.ts";
import { readyServer } from "../support/world.ts";

const portOf = (address) => address.split(":").at(-1);

async function startGame(sdkAddress) {
  const env = { AGONES_SDK_HTTP_PORT: portOf(sdkAddress) };
  const child = spawn(process.execPath, [GAME, "--host=127.0.0.1", "--port=0", "--no-ready"], { env });
  onTestFinished(() => void child.kill("SIGKILL"));
  let output = "";
  child.stdout.on("data", (text) => {
    output += text;
  });
  const exited = once(child, "exit");
  await expect.poll(() => output).toMatch(/listening on UDP \S+\n/);
  const port = Number(/:(\d+)\n/.exec(output)[1]);
  const tell = (text) => say("127.0.0.1", port, text, { tries: 1, resendMs: 60_000 });
  return { child, exited, tell, output: () => output };
}

async function sidecarOf(events) {
  const log = await joinLog(await startNats());
  await log.given(events);
  const { endpoints } = await log.start("sdk-gateway", startGateway, { "gateway.secret": GATEWAY_SECRET });
  return startSidecar("game", endpoints.gateway);
}

test("the example game answers SHUTDOWN even when SIGTERM overtakes the SDK's answer", async () => {
  const held = [];
  const sdk = createServer((request, response) => {
    if (request.url === "/shutdown") held.push(response);
    else response.end("{}");
  });
  onTestFinished(() => sdk.close().closeAllConnections());
  const game = await startGame(await listen(sdk, "127.0.0.1", 0, "port"));

  const reply = game.tell("SHUTDOWN");
  await expect.poll(() => held.length).toBe(1);
  game.child.kill("SIGTERM");
  await expect.poll(game.output).toContain("stopping once");
  held[0].end("{}");
  expect(await reply).toBe("ACK: SHUTDOWN");
  expect(await game.exited).toEqual([0, null]);
});

test("the example game shows a GameServer as Agones's SDK for Node does, and watches across a restart", async () => {
  const spec = {
    health: { disabled: true },
    players: { initialCapacity: "4" },
    counters: { seats: { count: "1", capacity: "9" }, rooms: { count: "0", capacity: "2" } },
    lists: { team: { capacity: "3", values: ["ann"] } },
  };
  const sidecar = await sidecarOf(readyServer("game", { spec }));
  const game = await startGame(sidecar.endpoints.http);
  for (const text of ["WATCH", "LABEL mode duel", "LABEL map pier"]) expect(await game.tell(text)).toBe(`ACK: ${text}`);
  expect(await game.tell("CONNECT ann")).toBe("true");
  const sdk = await sidecar.sdk();
  await expect
    .poll(async () => [await game.tell("GAMESERVER"), JSON.stringify(await sdk.getGameServer())])
    .toSatisfy(([ours, theirs]) => ours === theirs && ours.includes("pier"));
  expect(await game.tell("COUNTER absent")).toMatch(/^ERROR: .*absent/);
  expect(await game.tell("constructor")).toBe("ACK: constructor");

  await sidecar.stop("SIGKILL");
  expect(await game.tell("READY")).toMatch(/^ERROR: /);
  await sidecar.start();
  expect(await game.tell("LABEL mode rematch")).toBe("ACK: LABEL mode rematch");
  await expect.poll(game.output).toMatch(/watch: .*"rematch"/);
});

test("the game that the cluster's tests run on Agones's SDK works without packages, and fits a ConfigMap", async () => {
  const sidecar = await sidecarOf(readyServer("game", { spec: { health: { disabled: true } } }).slice(0, -1));
  const script = join(temporaryFolder(), "game.cjs");
  writeFileSync(script, await bundleNodeSdkGame());
  expect(statSync(script).size).toBeLessThan(2 ** 20);
  const env = { AGONES_SDK_GRPC_PORT: portOf(sidecar.endpoints.grpc) };
  const game = spawn(process.execPath, [script], { env, stdio: "inherit" });
  onTestFinished(() => void game.kill("SIGKILL"));
  await expect.poll(async () => (await sidecar.gameServer()).object_meta.labels["agones.dev/sdk-seen"]).toBe("Ready");
});

const SAY = fileURLToPath(new URL("../../infra/example/say.mjs", import.meta.url));
const hasIPv6 = Object.values(networkInterfaces())
  .flat()
  .some(({ address }) => address === "::1");

test.for([
  ["", "127.0.0.1"],
  ["127.0.0.1:", "127.0.0.1"],
  ["[::1]:", "::1"],
  ["::1:", "::1"],
])("say.mjs reaches %sPORT", async ([prefix, host], { skip }) => {
  if (host === "::1" && !hasIPv6) skip();
  const echo = createSocket(host === "::1" ? "udp6" : "udp4", (text, from) => echo.send(text, from.port, from.address));
  onTestFinished(() => void echo.close());
  await once(echo.bind(0, host), "listening");
  const { stdout } = await promisify(execFile)(process.execPath, [SAY, `${prefix}${echo.address().port}`, "hello"]);
  expect(stdout).toBe("hello\n");
});
