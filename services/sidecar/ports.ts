import { once } from "node:events";
import type { AddressInfo, Server, Socket } from "node:net";
import { cannotListen, hostPort } from "../../shared/service/listen.ts";

export const MAX_CONNECTIONS = 2_048;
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
      const bound = (first.address() as AddressInfo).port;
      try {
        if (address === "localhost") await this.#listen(create(), "::1", bound);
      } catch (error) {
        if (!NO_IPV6.includes((error as NodeJS.ErrnoException).code ?? "")) {
          first.close();
          if (port === 0 && attempt < PORT_ATTEMPTS) continue;
          throw cannotListen("::1", bound, flag, error);
        }
      }
      return hostPort(host || "127.0.0.1", bound);
    }
  }

  /** Breaks watches off, as one SDK reopens a watch that ends cleanly in a busy loop. */
  close(): void {
    for (const server of this.#servers) server.close();
    for (const socket of this.#sockets) socket.destroy();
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
