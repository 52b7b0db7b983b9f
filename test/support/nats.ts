import { inject, onTestFinished } from "vitest";
import { findNatsServer } from "../../infra/nats/find.ts";
import { startNatsServer } from "../../infra/nats/server.ts";
import { temporaryFolder } from "./folders.ts";
import { lastingPort } from "./ports.ts";

async function startNatsProgram(token, directory) {
  const program = await findNatsServer();
  const options = { program, directory, token, port: await lastingPort() };
  let server = await startNatsServer(options);
  return {
    url: server.url,
    remove: () => server.stop("SIGKILL"),
    stop: (signal) => server.stop(signal),
    async start() {
      server = await startNatsServer(options);
    },
  };
}

const STARTERS = {
  program: startNatsProgram,
  container: async (token) => (await import("./nats-container.ts")).startNatsContainer(token),
};

/**
 * A real NATS with fsync on, which ends with the test. `stop` and `start` keep its port and data. The global set-up
 * chooses between a container and the program.
 */
export async function startNats() {
  const directory = temporaryFolder("matchyard-nats-");
  const token = "nats-test-token";
  const { url, start, stop, remove } = await STARTERS[inject("nats")](token, directory);
  onTestFinished(remove);
  const settings = { "nats.url": url, "nats.token": token };
  return { url, token, directory, start, stop: (signal = "SIGKILL") => stop(signal), settings };
}
