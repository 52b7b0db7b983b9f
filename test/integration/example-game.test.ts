import { spawn } from "node:child_process";
import { once } from "node:events";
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
