import type { WebSocket } from "ws";
import type { GameServer } from "../../shared/domain/entities.ts";
import type { EntityKey } from "../../shared/domain/keys.ts";
import type { ServerIdentity } from "../../shared/domain/sdk-call.ts";
import { changesOf, type FoldedRecord } from "../../shared/log/fold.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { Budgets } from "./budgets.ts";
import { SidecarConnection } from "./sidecar-connection.ts";

/** A server normally has one. The others allow for connections that died unnoticed, so the oldest is dropped first. */
export const MAX_CONNECTIONS_PER_SERVER = 4;

/** The connected sidecars, by server. */
export class SidecarConnections {
  readonly #context: ServiceContext;
  readonly #budgets: Budgets;
  readonly #byServer = new Map<EntityKey, Set<SidecarConnection>>();

  constructor(context: ServiceContext) {
    this.#context = context;
    this.#budgets = new Budgets(context);
  }

  add(socket: WebSocket, server: ServerIdentity): void {
    const group = this.#byServer.get(server.key) ?? new Set<SidecarConnection>();
    const connection = new SidecarConnection(socket, server, this.#budgets.of(server.key), this.#context);
    group.add(connection);
    this.#byServer.set(server.key, group);
    socket.once("close", () => {
      group.delete(connection);
      if (group.size === 0) this.#byServer.delete(server.key);
    });
    const surplus = [...group].slice(0, -MAX_CONNECTIONS_PER_SERVER);
    for (const oldest of surplus) oldest.disconnect();
    connection.push(this.#context.reader.state.server(server.key));
  }

  /** Pushes every state that the record took a server through, and not only the last. */
  observe(record: FoldedRecord): void {
    this.#budgets.observe(record);
    for (const { event, after } of changesOf(record)) {
      for (const connection of this.#byServer.get(event.entity) ?? []) connection.push(after as GameServer | undefined);
    }
  }

  disconnectAll(): void {
    for (const group of this.#byServer.values()) {
      for (const connection of group) connection.disconnect();
    }
  }
}
