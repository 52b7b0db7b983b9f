// The endpoints that players measure their latency against: one answers HTTP requests, and one echoes UDP datagrams.
import { createSocket, type Socket } from "node:dgram";
import { once } from "node:events";
import type { Server, ServerResponse } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { cannotListen, hostPort, listen } from "../../shared/service/listen.ts";
import type { RunningService, ServiceContext } from "../../shared/service/service.ts";
import { http } from "../../shared/support/http.ts";
import { SenderRateLimiter } from "./rules/limiter.ts";

const MAX_HTTP_CONNECTIONS = 8_192;
const HTTP_TIMEOUT_MS = 10_000;
const MAX_ECHO_BYTES = 1_024;
const MAX_QUEUED_ECHOES = 1_024;

/** This leaves out the log, so that the service can run without NATS. */
type PingContext = Pick<ServiceContext, "settings" | "logger" | "clock">;

function sendText(response: ServerResponse, status: number, text: string, extraHeaders = {}): void {
  response.writeHead(status, {
    "content-type": "text/plain; charset=utf-8",
    "content-length": Buffer.byteLength(text),
    // An answer from a cache would measure the latency to the cache.
    "cache-control": "no-store",
    ...extraHeaders,
  });
  response.end(text);
}

function createHttpServer({ settings, clock }: PingContext): Server {
  const limiter = new SenderRateLimiter(settings["ping.httpRateLimit"]);
  const server = http.createServer({ requestTimeout: HTTP_TIMEOUT_MS }, (request, response) => {
    const path = request.url?.split("?")[0];
    if (path === "/live") {
      sendText(response, 200, "ok");
    } else if (limiter.admits(request.socket.remoteAddress ?? "", clock.monotonic())) {
      sendText(response, 200, settings["ping.httpResponse"]);
    } else {
      sendText(response, 429, "too many requests from this address", { "retry-after": 1, connection: "close" });
    }
  });
  server.maxConnections = MAX_HTTP_CONNECTIONS;
  server.setTimeout(HTTP_TIMEOUT_MS);
  return server;
}

async function openEchoSocket({ settings, logger, clock }: PingContext, ipAddress: string): Promise<Socket> {
  const limiter = new SenderRateLimiter(settings["ping.udpRateLimit"]);
  const socket = createSocket(isIPv6(ipAddress) ? "udp6" : "udp4", (datagram, { address, port }) => {
    // Port 0 means that no answer is wanted, and sending to it throws.
    if (port === 0) return;
    if (socket.getSendQueueCount() >= MAX_QUEUED_ECHOES) return;
    if (!limiter.admits(`${address} ${port}`, clock.monotonic())) return;
    socket.send(datagram.subarray(0, MAX_ECHO_BYTES), port, address, (error) => {
      if (error) logger.debug({ address, cause: error.message }, "an echo was not sent");
    });
  });
  const port = settings["ping.udpPort"];
  socket.bind(port, ipAddress);
  try {
    await once(socket, "listening");
  } catch (error) {
    socket.close();
    throw cannotListen(ipAddress, port, "ping.udpPort", error);
  }
  socket.on("error", (error) => logger.warn({ cause: error.message }, "a datagram was not received"));
  return socket;
}

export async function start(context: PingContext): Promise<RunningService> {
  const { settings } = context;
  const httpServer = createHttpServer(context);
  const closeHttp = () => httpServer.close().closeAllConnections();
  const httpAddress = await listen(httpServer, settings["ping.host"], settings["ping.httpPort"], "ping.httpPort");
  // If the host is a name with several addresses, UDP uses the same one as HTTP.
  const { address } = httpServer.address() as AddressInfo;
  const echoSocket = await openEchoSocket(context, address).catch((error: unknown) => {
    closeHttp();
    throw error;
  });
  return {
    endpoints: { pingHttp: `http://${httpAddress}`, pingUdp: hostPort(address, echoSocket.address().port) },
    async stop() {
      closeHttp();
      await new Promise<void>((resolve) => echoSocket.close(resolve));
    },
  };
}
