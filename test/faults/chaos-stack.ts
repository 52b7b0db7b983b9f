// Every service in a process of its own on three NATS servers, each on ports that it keeps across a restart.
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { stopAllPods } from "../../services/local-runtime/leftovers.ts";
import { LOCAL_SERVICES } from "../../services/tools/launcher/services.ts";
import { temporaryFolder } from "../support/folders.ts";
import { lastingPort } from "../support/ports.ts";
import { joinLog, MAIN, serve } from "../support/services.ts";
import { gamePorts, runProgram } from "../support/stack.ts";

export const API_TOKEN = "api-token";

/** Resolves with the response, whatever its status. */
export const callApi = (url, method, path, body, signal) =>
  fetch(`${url}/v1/${path}`, {
    method,
    body: body && JSON.stringify(body),
    headers: { authorization: `Bearer ${API_TOKEN}` },
    signal,
  });

/** `settingsOf(name)` gives the settings in which one service differs, and `mainOf(name)` the build that it runs. */
export async function startChaosStack(nats, settingsOf = () => ({}), mainOf = () => MAIN) {
  const directory = join(temporaryFolder(), "runtime");
  onTestFinished(() => stopAllPods(directory));
  const log = await joinLog(nats);
  const gatewayPort = await lastingPort();
  const settings = {
    ...gamePorts(),
    "api.token": API_TOKEN,
    "api.port": await lastingPort(),
    "allocator.httpPort": await lastingPort(),
    "gateway.port": gatewayPort,
    "gateway.url": `http://127.0.0.1:${gatewayPort}`,
    "gateway.secret": "secret",
    "local.directory": directory,
    "archivist.snapshotSeconds": 5,
    // The spare servers have no game to call Ready.
    "devServers.autoReady": true,
  };
  const services = {};
  /** Every process that there has been, for what it logged. */
  const processes = [];
  async function start(name, service = name, own = {}) {
    const port = await lastingPort();
    const running = await serve(
      service,
      nats,
      { ...settings, "health.port": port, ...settingsOf(name), ...own },
      "ready",
      mainOf(name),
    );
    services[name] = { ...running, name, readyUrl: `http://127.0.0.1:${port}/ready` };
    processes.push(services[name]);
  }
  await Promise.all([
    ...LOCAL_SERVICES.map((name) => start(name)),
    start("rival", "allocator", { "allocator.httpPort": 0 }),
  ]);
  const { api } = services.api.endpoints;
  return {
    nats,
    log,
    directory,
    services,
    processes,
    start,
    api: (...request) => callApi(api, ...request),
    cli: (...args) =>
      runProgram(process.execPath, [MAIN, ...args], {
        env: { ...process.env, MATCHYARD_SERVER: api, MATCHYARD_TOKEN: API_TOKEN },
      }),
    async unready() {
      const answers = await Promise.all(
        Object.values(services).map(async ({ name, readyUrl }) => {
          const response = await fetch(readyUrl);
          const text = await response.text();
          return response.ok ? [] : [`${name}: ${text}`];
        }),
      );
      return answers.flat();
    },
  };
}
