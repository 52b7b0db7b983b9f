import type { Counter, Health, List, StringMap } from "../agones/specs.ts";
import type { Address, GameServer } from "../domain/entities.ts";
import { publicAddress, statusAddresses, statusPorts } from "../domain/game-server.ts";
import type { Int64 } from "../support/int64.ts";

/**
 * The SDK's GameServer message as protobuf JSON. It lacks the resource version, which changes when nothing else does.
 */
export type GameServerView = {
  objectMeta: {
    name: string;
    namespace: string;
    uid: string;
    generation: Int64;
    creationTimestamp: Int64;
    deletionTimestamp: Int64;
    annotations: StringMap;
    labels: StringMap;
  };
  spec: { health: Health };
  status: {
    state: string;
    address: string;
    addresses: Address[];
    ports: { name: string; port: number }[];
    players: { count: Int64; capacity: Int64; ids: string[] } | null;
    counters: Record<string, Counter>;
    lists: Record<string, List>;
  };
};

const unixSeconds = (timeMs: number): Int64 => String(Math.floor(timeMs / 1_000));

export function viewOf(server: GameServer): GameServerView {
  const { name, namespace, uid, annotations, labels, players } = server;
  return {
    objectMeta: {
      name,
      namespace,
      uid,
      generation: String(server.generation),
      creationTimestamp: unixSeconds(server.createdMs),
      deletionTimestamp: unixSeconds(server.deletionMs ?? 0),
      annotations,
      labels,
    },
    spec: { health: server.spec.health },
    status: {
      state: server.state,
      // The first read waits for an address, so none is shown before the ports are.
      address: server.placement ? publicAddress(server) : "",
      addresses: statusAddresses(server),
      ports: statusPorts(server),
      players: players ? { count: String(players.ids.length), ...players } : null,
      counters: server.counters ?? {},
      lists: server.lists ?? {},
    },
  };
}
