import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";

const HOST = "127.0.0.1";

const listens = (socket) => once(socket, "listening").then(Boolean, () => false);

/**
 * A free TCP port below those that the kernel and games pick, so that it is still free when its owner restarts. The UDP
 * port of that number is held until this process ends, which keeps the tests of other processes from choosing it.
 */
export async function lastingPort() {
  for (let tries = 0; tries < 100; tries++) {
    const port = randomInt(9_400, 10_000);
    const claim = createSocket("udp4").bind(port, HOST).unref();
    if (await listens(claim)) {
      const probe = createServer().listen(port, HOST);
      if (await listens(probe)) return once(probe.close(), "close").then(() => port);
    }
    claim.close();
  }
  throw new Error("no port is free");
}
