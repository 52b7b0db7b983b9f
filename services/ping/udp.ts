import { createSocket, type Socket } from "node:dgram";
import { once } from "node:events";
import { isIPv6 } from "node:net";
import { cannotListen } from "../../shared/service/listen.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { Limiter } from "./rules/limiter.ts";

const MAX_ECHO_BYTES = 1_024;
const MAX_QUEUED_ECHOES = 1_024;

export type PingContext = Pick<ServiceContext, "settings" | "logger" | "clock">;

/** `host` is an IP address. */
export async function openEcho({ settings, logger, clock }: PingContext, host: string): Promise<Socket> {
  const limiter = new Limiter(settings["ping.udpRateLimit"]);
  const socket = createSocket(isIPv6(host) ? "udp6" : "udp4", (datagram, { address, port }) => {
    // Port 0 means that no answer is wanted, and sending to it throws.
    if (port === 0 || socket.getSendQueueCount() >= MAX_QUEUED_ECHOES) return;
    if (!limiter.admits(`${address} ${port}`, clock.monotonic())) return;
    socket.send(datagram.subarray(0, MAX_ECHO_BYTES), port, address, (error) => {
      if (error) logger.debug({ address, cause: error.message }, "an echo was not sent");
    });
  });
  const port = settings["ping.udpPort"];
  await once(socket.bind(port, host), "listening").catch((error: unknown) => {
    socket.close();
    throw cannotListen(host, port, "ping.udpPort", error);
  });
  return socket.on("error", (error) => logger.warn({ cause: error.message }, "a datagram was not received"));
}
