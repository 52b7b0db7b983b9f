// Three real NATS servers with fsync on, which end with the test.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { findNatsServer } from "../../infra/nats/find.ts";
import { natsConfiguration } from "../../infra/nats/server.ts";
import { temporaryFolder } from "./folders.ts";
import { lastingPort } from "./ports.ts";

/** Servers that start in the same instant can split the vote for a long time. */
const STAGGER_MS = 400;

const onLoopback = async () => ({
  address: "127.0.0.1",
  port: await lastingPort(),
  route: await lastingPort(),
  enter: [],
});

/**
 * Resolves once the servers are spawned: whoever joins the log waits for them. `servers` holds them by name. `storeIn`
 * is the folder of their stores, `edit` changes the text of their configuration, and `program` is another nats-server.
 * `hosts` gives each its `address`, `port`, `route` port and the command to `enter` its network, if not on loopback.
 */
export async function startNatsCluster(
  names = ["n1", "n2", "n3"],
  { storeIn = undefined, edit = String, program = undefined, hosts = undefined } = {},
) {
  program ??= await findNatsServer();
  const folder = temporaryFolder("matchyard-nats-");
  const token = "nats-test-token";
  const endpoints = await Promise.all(names.map((name) => hosts?.[name] ?? onLoopback()));
  const routes = endpoints.map(({ address, route }) => `"nats://${address}:${route}"`).join(", ");

  function defineServer(name, { address, port, route, enter }) {
    const path = join(folder, `${name}.conf`);
    const cluster = `cluster { name: test, listen: "${address}:${route}", no_advertise: true, routes: [${routes}] }`;
    const common = edit(natsConfiguration({ host: address, port, directory: join(storeIn ?? folder, name), token }));
    writeFileSync(path, `${common}server_name: ${name}\n${names.length > 1 ? cluster : ""}\n`);
    let child;
    let exited;
    let log = "";
    return {
      start() {
        log = "";
        const [command, ...args] = [...enter, program, "--config", path];
        child = spawn(command, args, { stdio: ["ignore", "ignore", "pipe"] });
        child.stderr.on("data", (text) => {
          log += text;
          if (process.env.TEST_LOG_LEVEL) process.stderr.write(text);
        });
        exited = once(child, "exit");
      },
      /** Its log, since its last start. */
      said: () => log,
      pause: () => child.kill("SIGSTOP"),
      resume: () => child.kill("SIGCONT"),
      async kill() {
        child?.kill("SIGKILL");
        await exited;
      },
    };
  }

  const servers = Object.fromEntries(names.map((name, index) => [name, defineServer(name, endpoints[index])]));
  const kill = async () => void (await Promise.all(Object.values(servers).map((server) => server.kill())));
  async function start() {
    for (const server of Object.values(servers)) {
      server.start();
      await delay(STAGGER_MS);
    }
  }
  onTestFinished(kill);
  await start();
  const url = endpoints.map(({ address, port }) => `nats://${address}:${port}`).join(",");
  return { servers, start, kill, settings: { "nats.url": url, "nats.token": token, "nats.replicas": names.length } };
}
