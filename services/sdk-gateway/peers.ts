import type { WebSocket } from "ws";
import type { GameServer } from "../../shared/domain/entities.ts";
import type { EntityKey } from "../../shared/domain/keys.ts";
import type { ServerIdentity } from "../../shared/domain/sdk-call.ts";
import { changesOf, type FoldedRecord } from "../../shared/log/fold.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { Budgets } from "./budgets.ts";
import { Peer } from "./peer.ts";

/** One is the rule. The rest is room for connections that died unnoticed, so the oldest gives way. */
export const MAX_CONNECTIONS_PER_SERVER = 4;

/** The connected sidecars, by server. */
export class Peers {
  readonly #context: ServiceContext;
  readonly #budgets: Budgets;
  readonly #byServer = new Map<EntityKey, Set<Peer>>();

  constructor(context: ServiceContext) {
    this.#context = context;
    this.#budgets = new Budgets(context);
  }

  add(socket: WebSocket, server: ServerIdentity): void {
    const group = this.#byServer.get(server.key) ?? new Set<Peer>();
    const peer = new Peer(socket, server, this.#budgets.of(server.key), this.#context);
    this.#byServer.set(server.key, group.add(peer));
    socket.once("close", () => {
      group.delete(peer);
      if (group.size === 0) this.#byServer.delete(server.key);
    });
    for (const surplus of [...group].slice(0, -MAX_CONNECTIONS_PER_SERVER)) surplus.disconnect();
    peer.show(this.#context.reader.state.server(server.key));
  }

  /** Pushes each state that the record took a server through, not only the last. */
  follow(record: FoldedRecord): void {
    this.#budgets.follow(record);
    for (const { event, after } of changesOf(record)) {
      for (const peer of this.#byServer.get(event.entity) ?? []) peer.show(after as GameServer | undefined);
    }
  }

  disconnectAll(): void {
    for (const group of this.#byServer.values()) for (const peer of group) peer.disconnect();
  }
}
