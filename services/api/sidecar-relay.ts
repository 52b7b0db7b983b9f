// Relays the WebSocket of a dev server's sidecar to the sdk-gateway, so that a laptop needs to reach only the api.
import type { IncomingMessage, Server } from "node:http";
import { request as httpsRequest } from "node:https";
import type { Duplex } from "node:stream";
import { SIDECAR_PATH } from "../../shared/sdk/protocol.ts";
import { verifyServerToken } from "../../shared/sdk/token.ts";
import { refuseUpgrade } from "../../shared/service/listen.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { messageOf } from "../../shared/support/errors.ts";
import { http } from "../../shared/support/http.ts";

/** This is shorter than a sidecar waits for its handshake, so that the sidecar learns why it failed. */
const GATEWAY_TIMEOUT_MS = 4_000;

/** Turns a parsed HTTP message back into bytes. `head` holds those that were read after its headers. */
function serialize(startLine: string, { rawHeaders }: IncomingMessage, head: Buffer, omittedHeader?: string): Buffer {
  const lines = [startLine];
  // Names and values alternate in `rawHeaders`.
  for (let index = 0; index < rawHeaders.length; index += 2) {
    const name = rawHeaders[index];
    if (name?.toLowerCase() !== omittedHeader) lines.push(`${name}: ${rawHeaders[index + 1]}`);
  }
  return Buffer.concat([Buffer.from(`${lines.join("\r\n")}\r\n\r\n`, "latin1"), head]);
}

/** Some clients offer HTTP/2 with every request. Node treats those as upgrades too, so they are handed back to it. */
function serveWithoutUpgrade(server: Server, request: IncomingMessage, socket: Duplex, head: Buffer): void {
  const startLine = `${request.method} ${request.url} HTTP/${request.httpVersion}`;
  socket.unshift(serialize(startLine, request, head, "upgrade"));
  server.emit("connection", socket);
}

function relay({ settings, logger }: ServiceContext, request: IncomingMessage, sidecar: Duplex, head: Buffer): void {
  const url = new URL(request.url ?? "", settings["gateway.url"]);
  const send = url.protocol === "https:" ? httpsRequest : http.request;
  const headers = { ...request.headers, host: url.host };
  const upstream = send(url, { headers, agent: false, timeout: GATEWAY_TIMEOUT_MS });
  upstream.end();

  sidecar.once("close", () => upstream.destroy());
  upstream.once("timeout", () => upstream.destroy(new Error("it did not answer in time")));
  upstream.on("error", (error) => {
    if (!sidecar.writable) return;
    logger.warn({ cause: messageOf(error) }, "cannot reach the sdk-gateway for a dev server");
    refuseUpgrade(sidecar, 502, "the api cannot reach the sdk-gateway");
  });
  upstream.once("response", ({ statusCode = 502 }) => refuseUpgrade(sidecar, statusCode, "the sdk-gateway refused"));
  upstream.once("upgrade", (response, gateway, gatewayHead) => {
    // No time-out is needed from here on, because the two ends watch each other with heartbeats.
    gateway.setTimeout(0);
    gateway.setNoDelay();
    gateway.on("error", () => gateway.destroy());
    gateway.once("close", () => sidecar.end(() => sidecar.destroy()));
    sidecar.once("close", () => gateway.destroy());
    sidecar.write(serialize("HTTP/1.1 101 Switching Protocols", response, gatewayHead));
    gateway.write(head);
    sidecar.pipe(gateway);
    gateway.pipe(sidecar);
  });
}

/** Returns the function that closes every relayed connection. */
export function relaySidecars(server: Server, context: ServiceContext): () => void {
  const secret = context.settings["gateway.secret"];
  const gatewayProtocol = URL.parse(context.settings["gateway.url"])?.protocol;
  const sockets = new Set<Duplex>();

  server.on("upgrade", (request, socket, head) => {
    const path = request.url?.split("?", 1)[0];
    if (path !== SIDECAR_PATH) return serveWithoutUpgrade(server, request, socket, head);

    socket.on("error", () => socket.destroy());
    const token = /^Bearer (\S+)$/i.exec(request.headers.authorization ?? "")?.[1];
    if (!secret || !token || !verifyServerToken(secret, token)) {
      return refuseUpgrade(socket, 401, "the token is missing or not valid");
    }
    if (gatewayProtocol !== "http:" && gatewayProtocol !== "https:") {
      return refuseUpgrade(socket, 502, "the api's gateway.url is not an http(s) URL");
    }
    sockets.add(socket);
    socket.once("close", () => sockets.delete(socket));
    relay(context, request, socket, head);
  });

  return () => {
    for (const socket of sockets) socket.destroy();
  };
}
