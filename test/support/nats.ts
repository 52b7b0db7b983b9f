import { onTestFinished } from "vitest";
import { findNatsServer } from "../../infra/nats/find.ts";
import { startNatsServer } from "../../infra/nats/server.ts";
import { temporaryFolder } from "./folders.ts";

/** A real nats-server with fsync on, which ends with the test. `stop` and `start` keep its port and data. */
export async function startNats() {
  const directory = temporaryFolder("matchyard-nats-");
  const token = "nats-test-token";
  const program = await findNatsServer();
  let server;
  const start = async () => {
    server = await startNatsServer({ program, directory, token, port: server?.port });
  };
  const stop = async (signal = "SIGKILL") => server?.stop(signal);
  onTestFinished(() => stop());
  await start();
  const { url } = server;
  return { url, token, directory, start, stop, settings: { "nats.url": url, "nats.token": token } };
}
