// Every service in a process of its own, as in a cluster, so that each can be killed alone.
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { stopAllPods } from "../../services/local-runtime/leftovers.ts";
import { LOCAL_SERVICES } from "../../services/tools/launcher/services.ts";
import { statusPorts } from "../../shared/domain/game-server.ts";
import { temporaryFolder } from "./folders.ts";
import { say } from "./game.ts";
import { startNats } from "./nats.ts";
import { lastingPort } from "./ports.ts";
import { joinLog, MAIN, serve } from "./services.ts";
import { EXAMPLE_FLEET, gamePorts, runProgram } from "./stack.ts";

/** Resolves once the example fleet's two servers are Ready. A service that is started again takes its old ports. */
export async function startSplitStack(set = {}) {
  const directory = join(temporaryFolder(), "runtime");
  onTestFinished(() => stopAllPods(directory));
  const nats = await startNats();
  const log = await joinLog(nats);
  const gatewayPort = await lastingPort();
  const settings = {
    ...gamePorts(),
    "api.port": await lastingPort(),
    "allocator.httpPort": await lastingPort(),
    "allocator.grpcPort": await lastingPort(),
    "gateway.port": gatewayPort,
    "gateway.url": `http://127.0.0.1:${gatewayPort}`,
    "api.token": "api-token",
    "gateway.secret": "secret",
    "local.directory": directory,
    ...set,
  };
  const services = {};
  const endpoints = {};
  const start = async (name) => {
    services[name] = await serve(name, nats, settings);
    Object.assign(endpoints, services[name].endpoints);
  };
  await Promise.all(LOCAL_SERVICES.filter((name) => name !== "local-runtime").map(start));
  await start("local-runtime");

  const cli = async (...args) => {
    const env = { ...process.env, MATCHYARD_SERVER: endpoints.api, MATCHYARD_TOKEN: settings["api.token"] };
    const { code, stdout, stderr } = await runProgram(process.execPath, [MAIN, ...args], { env });
    if (code !== 0) throw new Error(`matchyard ${args.join(" ")} ended with ${code}: ${stderr}`);
    return stdout;
  };
  const inState = (state) => [...log.state.all("gs")].filter((server) => server.state === state);
  await cli("apply", "-f", EXAMPLE_FLEET);
  await expect.poll(() => inState("Ready").length).toBe(2);
  return {
    nats,
    log,
    settings,
    services,
    endpoints,
    start,
    cli,
    inState,
    json: async (...args) => JSON.parse(await cli(...args, "-o", "json")),
    tell: (server, text) => say("127.0.0.1", statusPorts(server)[0].port, text),
  };
}
