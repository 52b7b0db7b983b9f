// The allocator's listening sockets: with or without TLS, and how each closes without cutting off a request.
import { X509Certificate } from "node:crypto";
import { createSecureServer, type Http2Session } from "node:http2";
import { createServer as createTcpServer, type Server, type Socket } from "node:net";
import { createServer as createTlsServer, type TLSSocket } from "node:tls";
import type { ConnectionInjector } from "@grpc/grpc-js";
import { closeHttp, type HttpRequest, type HttpResponse } from "../../../shared/rpc/rest.ts";
import type { TlsOptions } from "../../../shared/service/tls.ts";
import { http } from "../../../shared/support/http.ts";

/** Longer than clients keep an idle connection. If we closed one just as a client reused it, its POST would fail. */
export const IDLE_MS = 300_000;
/** For one HTTP/2 connection. Node's default of 10 MB would refuse a few large requests at once. */
export const MAX_SESSION_MEGABYTES = 100;
const HANDSHAKE_TIMEOUT_MS = 10_000;
const CLOSE_GRACE_MS = 3_000;

/** In DER, OpenSSL's mark that a certificate is trusted for client authentication. */
const TRUSTED_FOR_CLIENTS = Buffer.from("300c300a06082b06010505070302", "hex");

/** Registers something to end when the service stops, or fails to start. All of them are ended at once. */
export type OnStop = (stop: () => unknown) => void;

export type Handler = (request: HttpRequest, response: HttpResponse) => void;

export interface Port {
  server: Server;
  /** Gives the requests under way a few seconds to finish. */
  close(): Promise<void>;
}

export interface TlsPort extends Port {
  setSecureContext(options: TlsOptions): void;
}

/** Go trusts an intermediate CA that it is given. OpenSSL wants its root too, unless the CA is marked as trusted. */
function markAsTrusted(pem: string): string {
  const certificate = new X509Certificate(pem);
  if (!certificate.ca) return pem;
  const base64 = Buffer.concat([certificate.raw, TRUSTED_FOR_CLIENTS]).toString("base64");
  const lines = base64.replace(/.{1,64}/g, "$&\n");
  return `-----BEGIN TRUSTED CERTIFICATE-----\n${lines}-----END TRUSTED CERTIFICATE-----\n`;
}

const secureContextOf = (options: TlsOptions): TlsOptions => ({ ...options, ca: options.ca?.map(markAsTrusted) });

/** With `ca`, the handshake demands a client certificate that one of those authorities vouches for. */
const tlsServerOptions = (options: TlsOptions) => ({
  ...secureContextOf(options),
  requestCert: options.ca !== undefined,
  rejectUnauthorized: true,
  handshakeTimeout: HANDSHAKE_TIMEOUT_MS,
});

function keepWhileOpen<Item extends Socket | Http2Session>(set: Set<Item>, item: Item): void {
  set.add(item);
  item.once("close", () => set.delete(item));
}

/** `drain` asks the connections to end. Those that are still open after the grace period are destroyed. */
function closablePort(server: Server, drain: () => void): Port {
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => keepWhileOpen(sockets, socket));
  const close = () =>
    new Promise<void>((resolve) => {
      const deadline = setTimeout(() => {
        for (const socket of sockets) socket.destroy();
      }, CLOSE_GRACE_MS);
      server.close(() => {
        clearTimeout(deadline);
        resolve();
      });
      drain();
    });
  return { server, close };
}

export function plainGrpcPort(grpc: ConnectionInjector): Port {
  const server = createTcpServer({ noDelay: true }, (socket) => grpc.injectConnection(socket));
  return closablePort(server, () => grpc.drain(CLOSE_GRACE_MS));
}

/** TLS ends here and not in grpc-js, so that every port checks clients and renews its certificate in the same way. */
export function tlsGrpcPort(options: TlsOptions, grpc: ConnectionInjector): TlsPort {
  const serverOptions = { ...tlsServerOptions(options), ALPNProtocols: ["h2"], noDelay: true };
  const server = createTlsServer(serverOptions, (socket) => grpc.injectConnection(socket));
  return {
    ...closablePort(server, () => grpc.drain(CLOSE_GRACE_MS)),
    setSecureContext: (next) => server.setSecureContext(secureContextOf(next)),
  };
}

/** Serves HTTP/1.1 alone. */
export function plainHttpPort(handle: Handler): Port {
  const server = http.createServer({ keepAliveTimeout: IDLE_MS }, handle);
  return { server, close: () => closeHttp(server, CLOSE_GRACE_MS) };
}

/** Serves HTTP/2 and HTTP/1.1. */
export function tlsHttpPort(options: TlsOptions, handle: Handler): TlsPort {
  const serverOptions = { ...tlsServerOptions(options), allowHTTP1: true, maxSessionMemory: MAX_SESSION_MEGABYTES };
  const server = createSecureServer(serverOptions, handle);

  // Node's HTTP/2 server ends no connection by itself, neither an idle one nor when it closes.
  const sessions = new Set<Http2Session>();
  const idleHttp1Sockets = new Set<Socket>();
  server.on("session", (session) => keepWhileOpen(sessions, session));
  server.on("secureConnection", (socket: TLSSocket) => {
    if (socket.alpnProtocol !== "h2") keepWhileOpen(idleHttp1Sockets, socket);
  });
  server.on("request", ({ socket, httpVersionMajor }: HttpRequest, response: HttpResponse) => {
    if (httpVersionMajor === 2) return;
    idleHttp1Sockets.delete(socket);
    response.once("finish", () => {
      if (!server.listening) socket.destroySoon();
      else if (!socket.destroyed) idleHttp1Sockets.add(socket);
    });
  });
  server.setTimeout(IDLE_MS);
  server.on("timeout", (idle: Socket | Http2Session) => {
    if ("close" in idle) idle.close();
    else idle.destroy();
  });
  const drain = () => {
    for (const session of sessions) session.close();
    for (const socket of idleHttp1Sockets) socket.destroy();
  };

  return {
    ...closablePort(server, drain),
    setSecureContext: (next) => server.setSecureContext(secureContextOf(next)),
  };
}
