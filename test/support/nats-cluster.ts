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

const HOST = "127.0.0.1";
/** Servers that start in the same instant can split the vote for a long time. */
const STAGGER_MS = 400;

/** Resolves once the servers are spawned: whoever joins the log waits for them. `servers` holds them by name. */
export async function startNatsCluster(names = ["n1", "n2", "n3"]) {
  const program = await findNatsServer();
  const folder = temporaryFolder("matchyard-nats-");
  const token = "nats-test-token";
  const ports = await Promise.all(names.map(async () => ({ port: await lastingPort(), route: await lastingPort() })));
  const routes = ports.map(({ route }) => `"nats://${HOST}:${route}"`).join(", ");

  function describe(name, { port, route }) {
    const path = join(folder, `${name}.conf`);
    const cluster = `cluster { name: test, listen: "${HOST}:${route}", routes: [${routes}] }`;
    const common = natsConfiguration({ host: HOST, port, directory: join(folder, name), token });
    writeFileSync(path, `${common}server_name: ${name}\n${names.length > 1 ? cluster : ""}\n`);
    let child;
    let exited;
    return {
      start() {
        const output = process.env.TEST_LOG_LEVEL ? "inherit" : "ignore";
        child = spawn(program, ["--config", path], { stdio: ["ignore", output, output] });
        exited = once(child, "exit");
      },
      pause: () => child.kill("SIGSTOP"),
      resume: () => child.kill("SIGCONT"),
      async kill() {
        child?.kill("SIGKILL");
        await exited;
      },
    };
  }

  const servers = Object.fromEntries(names.map((name, index) => [name, describe(name, ports[index])]));
  const kill = async () => void (await Promise.all(Object.values(servers).map((server) => server.kill())));
  async function start() {
    for (const server of Object.values(servers)) {
      server.start();
      await delay(STAGGER_MS);
    }
  }
  onTestFinished(kill);
  await start();
  const url = ports.map(({ port }) => `nats://${HOST}:${port}`).join(",");
  return { servers, start, kill, settings: { "nats.url": url, "nats.token": token, "nats.replicas": names.length } };
}
