import { connect } from "node:net";
import { setTimeout as delay } from "node:timers/promises";
import { GenericContainer, getContainerRuntimeClient, Wait } from "testcontainers";
import { natsConfiguration } from "../../infra/nats/server.ts";
import { lastingPort } from "./ports.ts";

const IMAGE = process.env.TEST_NATS_IMAGE || "nats:2.15.1-alpine";
const HOST = "127.0.0.1";
const STARTS_WITHIN_MS = 60_000;

/** A port that the engine picks would change with each start, and be open on every interface. */
class LoopbackContainer extends GenericContainer {
  publishAt(port) {
    this.withExposedPorts({ container: 4222, host: port });
    this.hostConfig.PortBindings = { "4222/tcp": [{ HostIp: HOST, HostPort: String(port) }] };
    return this;
  }
}

/** The engine accepts connections before NATS does, so only NATS's greeting counts. */
const greets = (port) =>
  new Promise((resolve) => {
    const socket = connect(port, HOST).setTimeout(1_000, () => socket.destroy());
    socket.on("error", () => {}).on("close", () => resolve(socket.bytesRead > 0));
    socket.on("data", () => socket.destroy());
  });

async function untilGreeting(port) {
  const deadline = Date.now() + STARTS_WITHIN_MS;
  while (!(await greets(port))) {
    if (Date.now() > deadline) throw new Error(`NATS's container does not answer at ${HOST}:${port}`);
    await delay(20);
  }
}

/** testcontainers reads DOCKER_HOST once, so it gets back what no-engine.ts has put aside for only that long. */
async function connectToEngine() {
  const { DOCKER_HOST: unreachable, TEST_DOCKER_HOST: real } = process.env;
  if (real === undefined) return getContainerRuntimeClient();
  if (real) process.env.DOCKER_HOST = real;
  else delete process.env.DOCKER_HOST;
  try {
    return await getContainerRuntimeClient();
  } finally {
    process.env.DOCKER_HOST = unreachable;
  }
}
const engine = await connectToEngine();

/** Its data is in the container, so it lasts until `remove`. */
export async function startNatsContainer(token) {
  const port = await lastingPort();
  const content = natsConfiguration({ host: "0.0.0.0", port: 4222, directory: "/data", token });
  const started = await new LoopbackContainer(IMAGE)
    .publishAt(port)
    .withCopyContentToContainer([{ content, target: "/test.conf" }])
    .withCommand(["--config", "/test.conf"])
    .withWaitStrategy(Wait.forLogMessage("Server is ready"))
    .start();
  const remove = () => started.stop();
  await untilGreeting(port).catch(async (error) => {
    await remove();
    throw error;
  });
  const container = engine.container.getById(started.getId());
  return {
    url: `nats://${HOST}:${port}`,
    remove,
    async start() {
      await container.start();
      await untilGreeting(port);
    },
    async stop(signal) {
      if (!(await container.inspect()).State.Running) return;
      await container.kill({ signal });
      await container.wait();
    },
  };
}
