// Servers that hand every request to one handler, whichever version of HTTP brought it.

import { X509Certificate } from "node:crypto";
import { createServer as createHttp1Server } from "node:http";
import {
  createServer as createHttp2Server,
  createSecureServer,
  type Http2Session,
  type IncomingHttpHeaders,
  type ServerHttp2Stream,
} from "node:http2";
import type { Server, Socket } from "node:net";
import { closeHttp, type HttpRequest, type HttpResponse } from "../../../shared/rpc/rest.ts";
import type { TlsOptions } from "../../../shared/service/tls.ts";

/** Longer than clients keep an idle connection. One that we closed as they reused it would fail a POST. */
const IDLE_MS = 300_000;
const HANDSHAKE_MS = 10_000;
/** Node's default of 10 MB would refuse a few large requests at once. */
const HTTP2 = { maxSessionMemory: 100 };

export type Handler = (request: HttpRequest, response: HttpResponse) => void;

/** Serves an HTTP/2 request from its bare stream, or returns false and leaves it to the handler. */
export type Shortcut = (stream: ServerHttp2Stream, headers: IncomingHttpHeaders) => boolean;

export interface Port {
  server: Server;
  /** Gives the requests under way `graceMs` to finish. */
  close(graceMs: number): Promise<void>;
}

export function plainHttp1Port(handle: Handler): Port {
  const server = createHttp1Server({ keepAliveTimeout: IDLE_MS }, handle);
  return { server, close: (graceMs) => closeHttp(server, graceMs) };
}

export const plainHttp2Port = (handle: Handler): Port => closable(createHttp2Server(HTTP2, handle));

/** Puts it ahead of the listener in which Node makes a request and a response for each stream. */
export function addShortcut({ server }: Port, shortcut: Shortcut): void {
  const listeners = server.listeners("stream");
  server.removeAllListeners("stream");
  server.on("stream", (stream: ServerHttp2Stream, headers: IncomingHttpHeaders, ...rest: unknown[]) => {
    if (!shortcut(stream, headers))
      for (const listener of listeners) Reflect.apply(listener, server, [stream, headers, ...rest]);
  });
}

/** In DER, OpenSSL's note that a certificate is trusted for client authentication. */
const TRUSTED_FOR_CLIENTS = Buffer.from("300c300a06082b06010505070302", "hex");

/** Go trusts an intermediate CA that it is given. OpenSSL wants its root too, unless the CA carries this note. */
function anchor(pem: string): string {
  const certificate = new X509Certificate(pem);
  if (!certificate.ca) return pem;
  const lines = Buffer.concat([certificate.raw, TRUSTED_FOR_CLIENTS])
    .toString("base64")
    .replace(/.{1,64}/g, "$&\n");
  return `-----BEGIN TRUSTED CERTIFICATE-----\n${lines}-----END TRUSTED CERTIFICATE-----\n`;
}

const anchored = (options: TlsOptions): TlsOptions => ({ ...options, ca: options.ca?.map(anchor) });

/** HTTP/2 and HTTP/1.1. With `ca`, the handshake demands a certificate that one of them vouches for. */
export function tlsPort(options: TlsOptions, handle: Handler) {
  const clients = { requestCert: options.ca !== undefined, rejectUnauthorized: true };
  const settings = { ...anchored(options), ...clients, ...HTTP2, allowHTTP1: true, handshakeTimeout: HANDSHAKE_MS };
  const server = createSecureServer(settings, handle);
  return { ...closable(server), setSecureContext: (next: TlsOptions) => server.setSecureContext(anchored(next)) };
}

/** Node's HTTP/2 servers end no connection by themselves. */
function closable(server: Server & { setTimeout(ms: number): unknown }): Port {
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
