// Servers that hand every request to one handler, whichever version of HTTP brought it.
import { createServer as createHttp1Server } from "node:http";
import { createServer as createHttp2Server, createSecureServer, type Http2Session } from "node:http2";
import type { Server, Socket } from "node:net";
import type { SecureContextOptions } from "node:tls";
import { closeHttp, type HttpRequest, type HttpResponse } from "./rest.ts";

/** Longer than clients keep an idle connection. One that we closed as they reused it would fail a POST. */
const IDLE_MS = 300_000;
const HANDSHAKE_MS = 10_000;
/** Node's default of 10 MB would refuse a few large requests at once. */
const HTTP2 = { maxSessionMemory: 100 };

export type Handler = (request: HttpRequest, response: HttpResponse) => void;

export interface Port<Listener extends Server = Server> {
  server: Listener;
  /** Gives the requests under way `graceMs` to finish. */
  close(graceMs: number): Promise<void>;
}

export function plainHttp1Port(handle: Handler): Port {
  const server = createHttp1Server({ keepAliveTimeout: IDLE_MS }, handle);
  return { server, close: (graceMs) => closeHttp(server, graceMs) };
}

export const plainHttp2Port = (handle: Handler): Port => closable(createHttp2Server(HTTP2, handle));

/** HTTP/2 and HTTP/1.1. With `ca`, the handshake demands a certificate that one of them vouches for. */
export function tlsPort(options: SecureContextOptions, handle: Handler) {
  const clients = { requestCert: options.ca !== undefined, rejectUnauthorized: true };
  const settings = { ...options, ...clients, ...HTTP2, allowHTTP1: true, handshakeTimeout: HANDSHAKE_MS };
  return closable(createSecureServer(settings, handle));
}

/** Node's HTTP/2 servers end no connection by themselves. */
function closable<Listener extends Server & { setTimeout(ms: number): unknown }>(server: Listener): Port<Listener> {
  const sockets = new Set<Socket>();
  const sessions = new Set<Http2Session>();
  const idleHttp1 = new Set<Socket>();
  const keep = <Item extends Socket | Http2Session>(set: Set<Item>, item: Item) => {
    set.add(item);
    item.once("close", () => set.delete(item));
  };
  server.on("connection", (socket: Socket) => keep(sockets, socket));
  server.on("session", (session: Http2Session) => keep(sessions, session));
  server.on("secureConnection", (socket: Socket & { alpnProtocol: unknown }) => {
    if (socket.alpnProtocol !== "h2") keep(idleHttp1, socket);
  });
  server.on("request", ({ socket, httpVersionMajor }: HttpRequest, response: HttpResponse) => {
    if (httpVersionMajor === 2) return;
    idleHttp1.delete(socket);
    response.once("finish", () => {
      if (!server.listening) socket.destroySoon();
      else if (!socket.destroyed) idleHttp1.add(socket);
    });
  });
  server.setTimeout(IDLE_MS);
  server.on("timeout", (idle: Socket | Http2Session) => ("close" in idle ? idle.close() : idle.destroy()));
  const close = (graceMs: number) =>
    new Promise<void>((resolve) => {
      const deadline = setTimeout(() => {
        for (const socket of sockets) socket.destroy();
      }, graceMs);
      server.close(() => {
        clearTimeout(deadline);
        resolve();
      });
      for (const session of sessions) session.close();
      for (const socket of idleHttp1) socket.destroy();
    });
  return { server, close };
}
