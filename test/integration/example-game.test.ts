import { execFile, spawn } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { networkInterfaces } from "node:os";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import { expect, onTestFinished, test } from "vitest";
import { SDK } from "../../shared/protos/generated/sdk_pb.ts";
import { serviceDefinition } from "../../shared/rpc/grpc.ts";
import { GAME, say } from "../support/game.ts";

test("the example game answers SHUTDOWN even when SIGTERM overtakes the SDK's answer", async () => {
  const held = [];
  const sdk = new Server();
  sdk.addService(serviceDefinition(SDK), {
    health: (pings) => pings.resume(),
    shutdown: (_call, answer) => held.push(answer),
  });
  const sdkPort = await promisify(sdk.bindAsync.bind(sdk))("127.0.0.1:0", ServerCredentials.createInsecure());
  const env = { ...process.env, AGONES_SDK_GRPC_HOST: "127.0.0.1", AGONES_SDK_GRPC_PORT: String(sdkPort) };
  const game = spawn(process.execPath, [GAME, "--host=127.0.0.1", "--port=0", "--no-ready"], { env });
  onTestFinished(() => {
    game.kill("SIGKILL");
    sdk.forceShutdown();
  });
  const exited = once(game, "exit");
  let output = "";
  game.stdout.on("data", (text) => {
    output += text;
  });
  await expect.poll(() => output).toMatch(/listening on UDP \S+\n/);

  const reply = say("127.0.0.1", Number(/:(\d+)\n/.exec(output)[1]), "SHUTDOWN", { tries: 1, resendMs: 60_000 });
  await expect.poll(() => held.length).toBe(1);
  game.kill("SIGTERM");
  await expect.poll(() => output).toContain("stopping once");
  held[0](null, {});
  expect(await reply).toBe("ACK: SHUTDOWN");
  expect(await exited).toEqual([0, null]);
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
