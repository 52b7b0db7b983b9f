// The ports that a sidecar listens on: gRPC and REST for the game, and one for probes.
import { once } from "node:events";
import type { AddressInfo, Server, Socket } from "node:net";
import { pathOf } from "../../shared/rpc/rest.ts";
import { cannotListen, hostPort } from "../../shared/service/listen.ts";
import { http } from "../../shared/support/http.ts";
import { grpcListeners } from "./grpc.ts";
import type { CommonOptions } from "./options.ts";
import { restServer } from "./rest.ts";
import type { Sdk } from "./sdk.ts";

const MAX_CONNECTIONS = 2_048;
const PORT_ATTEMPTS = 10;
const NO_IPV6 = ["EADDRNOTAVAIL", "EAFNOSUPPORT", "EPROTONOSUPPORT"];

/** Every port of the sidecar, and the connections on them. */
export class Ports {
  readonly #servers: Server[] = [];
  readonly #sockets = new Set<Socket>();

  /**
   * Resolves with host:port. `localhost` means both 127.0.0.1 and ::1, since clients disagree on which it is. If
   * another process had the second, a game could reach that one instead, so the port must be free on both.
   */
  async open(create: () => Server, address: string, port: number, flag: string): Promise<string> {
    const host = address === "localhost" ? "127.0.0.1" : address;
    for (let attempt = 1; ; attempt++) {
      const first = await this.#listen(create(), host, port).catch((error: unknown) => {
        throw cannotListen(host, port, flag, error);
      });
      const boundPort = (first.address() as AddressInfo).port;
      try {
        if (address === "localhost") await this.#listenOnIpv6Loopback(create(), boundPort);
        return hostPort(host || "127.0.0.1", boundPort);
      } catch (error) {
        first.close();
        const mayTryAnotherPort = port === 0 && attempt < PORT_ATTEMPTS;
        if (!mayTryAnotherPort) throw cannotListen("::1", boundPort, flag, error);
      }
    }
  }

  /** Destroys the connections, because one of the SDKs reopens a watch in a busy loop if it ends cleanly. */
  close(): void {
    for (const server of this.#servers) server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  /** Does nothing on a machine without IPv6. */
  async #listenOnIpv6Loopback(server: Server, port: number): Promise<void> {
    try {
      await this.#listen(server, "::1", port);
    } catch (error) {
      if (!NO_IPV6.includes((error as NodeJS.ErrnoException).code ?? "")) throw error;
    }
  }

  async #listen(server: Server, host: string, port: number): Promise<Server> {
    server.maxConnections = MAX_CONNECTIONS;
    server.on("connection", (socket) => {
      this.#sockets.add(socket);
      socket.once("close", () => this.#sockets.delete(socket));
    });
    await once(server.listen({ port, host: host || undefined }), "listening");
    this.#servers.push(server);
    return server;
  }
}

/** Serves the SDK over gRPC and REST, and resolves with their addresses. */
export async function serveSdk(sdk: Sdk, ports: Ports, { address, grpcPort, httpPort }: CommonOptions) {
  const grpc = await ports.open(grpcListeners(sdk), address, grpcPort, "--grpc-port");
  const http = await ports.open(() => restServer(sdk), address, httpPort, "--http-port");
  return { grpc, http: `http://${http}` };
}

/** Liveness says nothing of the gateway or the game, since restarting the sidecar would cure neither. */
export function probeServer(notReadyReason: () => string | undefined): Server {
  return http.createServer({ requestTimeout: 5_000 }, (request, response) => {
    const answer = (status: number, text: string) =>
      response.writeHead(status, { "content-type": "text/plain", connection: "close" }).end(text);
    const path = pathOf(request);
    if (path === "/healthz" || path === "/live") return answer(200, "ok");
    if (path !== "/ready") return answer(404, "try /healthz, /live or /ready");
    const reason = notReadyReason();
    return reason ? answer(503, reason) : answer(200, "ok");
  });
}
