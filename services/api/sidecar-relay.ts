// Carries the WebSocket of a dev server's sidecar to the sdk-gateway, so that a laptop need reach only the api.
import { request as httpRequest, type IncomingMessage, type Server } from "node:http";
import { request as httpsRequest } from "node:https";
import type { Duplex } from "node:stream";
import { SIDECAR_PATH } from "../../shared/sdk/protocol.ts";
import { verifyServerToken } from "../../shared/sdk/token.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { refuseUpgrade } from "../../shared/service/upgrades.ts";
import { messageOf } from "../../shared/support/errors.ts";

/** Shorter than a sidecar waits for its handshake. */
const ANSWER_WITHIN_MS = 4_000;

/** A message as it came, up to where it has been read, without the header `omitted`. */
function bytesOf(firstLine: string, { rawHeaders }: IncomingMessage, rest: Buffer, omitted?: string): Buffer {
  const headers = rawHeaders.flatMap((name, index) =>
    index % 2 === 0 && name.toLowerCase() !== omitted ? `${name}: ${rawHeaders[index + 1]}` : [],
  );
  return Buffer.concat([Buffer.from([firstLine, ...headers, "", ""].join("\r\n"), "latin1"), rest]);
}

/** Some clients offer HTTP/2 with every request. Node takes those for upgrades too, so they are handed back to it. */
function serveWithoutUpgrade(server: Server, request: IncomingMessage, socket: Duplex, rest: Buffer): void {
  socket.unshift(bytesOf(`${request.method} ${request.url} HTTP/${request.httpVersion}`, request, rest, "upgrade"));
  server.emit("connection", socket);
}

function relay({ settings, logger }: ServiceContext, request: IncomingMessage, sidecar: Duplex, rest: Buffer): void {
  const url = new URL(request.url ?? "", settings["gateway.url"]);
  const options = { headers: { ...request.headers, host: url.host }, agent: false, timeout: ANSWER_WITHIN_MS };
  const onward = (url.protocol === "https:" ? httpsRequest : httpRequest)(url, options).end();
  sidecar.once("close", () => onward.destroy());
  onward.once("timeout", () => onward.destroy(new Error("it did not answer in time")));
  onward.on("error", (error) => {
    if (!sidecar.writable) return;
    logger.warn({ cause: messageOf(error) }, "cannot reach the sdk-gateway for a dev server");
    refuseUpgrade(sidecar, 502, "the api cannot reach the sdk-gateway");
  });
  onward.once("response", ({ statusCode = 502 }) => refuseUpgrade(sidecar, statusCode, "the sdk-gateway refused"));
  onward.once("upgrade", (response, gateway, early) => {
    // From here on, the two ends watch each other with heartbeats.
    gateway.setTimeout(0).setNoDelay();
    gateway.on("error", () => gateway.destroy()).once("close", () => sidecar.end(() => sidecar.destroy()));
    sidecar.once("close", () => gateway.destroy());
    sidecar.write(bytesOf("HTTP/1.1 101 Switching Protocols", response, early));
    gateway.write(rest);
    sidecar.pipe(gateway).pipe(sidecar);
  });
}

/** Returns the function that cuts every relayed connection. */
export function relaySidecars(server: Server, context: ServiceContext): () => void {
  const { "gateway.secret": secret, "gateway.url": gatewayUrl } = context.settings;
  const open = new Set<Duplex>();
  server.on("upgrade", (request, socket, rest) => {
    if (request.url?.split("?", 1)[0] !== SIDECAR_PATH) return serveWithoutUpgrade(server, request, socket, rest);
    socket.on("error", () => socket.destroy());
    const token = /^Bearer (\S+)$/i.exec(request.headers.authorization ?? "")?.[1];
    if (!secret || !token || !verifyServerToken(secret, token)) {
      return refuseUpgrade(socket, 401, "the token is missing or not valid");
    }
    if (!/^https?:$/.test(URL.parse(gatewayUrl)?.protocol ?? "")) {
      return refuseUpgrade(socket, 502, "the api's gateway.url is not an http(s) URL");
    }
    open.add(socket.once("close", () => open.delete(socket)));
    relay(context, request, socket, rest);
  });
  return () => {
    for (const socket of open) socket.destroy();
  };
}
