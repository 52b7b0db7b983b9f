// Gauges of game servers: their states, their players, and suspected migrations.
import { FLEET_LABEL } from "../../../shared/agones/names.ts";
import { type GameServer, type ServerState, serverStateSchema } from "../../../shared/domain/entities.ts";
import { groupedBy, serversByFleet } from "../../../shared/domain/indexes.ts";
import { BRAKE_KEY, type EntityKey, fleetKey, nameOf, namespaceOf } from "../../../shared/domain/keys.ts";
import { suspectsByNode } from "../../../shared/domain/migration.ts";
import type { Index, IndexDefinition, StateView } from "../../../shared/domain/state.ts";
import { type MetricFamilies, NONE } from "../../../shared/service/metrics.ts";
import { getOwn } from "../../../shared/support/records.ts";

export const SERVER_STATES = serverStateSchema.options;
export const FLEET_LABEL_NAMES = ["fleet_name", "namespace"] as const;

export type FleetLabels = {
  fleet_name: string;
  namespace: string;
};

export const fleetLabelsOf = ({ labels, namespace }: GameServer): FleetLabels => ({
  fleet_name: getOwn(labels, FLEET_LABEL) || NONE,
  namespace,
});

export const labelsOfFleet = (key: EntityKey): FleetLabels => ({
  fleet_name: nameOf(key),
  namespace: namespaceOf(key),
});

export const fleetIdOf = ({ fleet_name, namespace }: FleetLabels): string => `${namespace}/${fleet_name}`;

/** Whether the fleet is deleted, and has left no server behind. */
export function isFleetGone(state: StateView, { fleet_name, namespace }: FleetLabels): boolean {
  const key = fleetKey(namespace, fleet_name);
  return fleet_name !== NONE && !state.fleet(key) && state.index(serversByFleet).of(key).size === 0;
}

/** Counts each fleet's servers by state as they change, so that a scrape need not visit every server. */
class StateCounts implements Index<GameServer> {
  readonly groups = new Map<string, { labels: FleetLabels; size: number; counts: Map<ServerState, number> }>();

  update(before: GameServer | undefined, after: GameServer | undefined): void {
    if (before?.state === after?.state && before?.labels === after?.labels) return;
    if (after) this.#count(after, 1);
    if (before) this.#count(before, -1);
  }

  #count(server: GameServer, delta: number): void {
    const labels = fleetLabelsOf(server);
    const id = fleetIdOf(labels);
    const group = this.groups.get(id) ?? { labels, size: 0, counts: new Map() };
    group.counts.set(server.state, (group.counts.get(server.state) ?? 0) + delta);
    group.size += delta;
    if (group.size === 0) this.groups.delete(id);
    else this.groups.set(id, group);
  }
}

const stateCounts: IndexDefinition<"gs", StateCounts> = { kind: "gs", create: () => new StateCounts() };
const withPlayers = groupedBy("gs", (server) => server.players && "players");

/** The labels of every fleet and of every server. The same ones can come twice. */
export function* fleetsInUse(state: StateView): Generator<FleetLabels> {
  for (const { name, namespace } of state.all("fleet")) yield { fleet_name: name, namespace };
  for (const { labels } of state.index(stateCounts).groups.values()) yield labels;
}

export function describeServers(state: StateView, families: MetricFamilies): void {
  const count = families.gauge("agones_gameservers_count", "Servers now in each state.", [
    "type",
    ...FLEET_LABEL_NAMES,
  ]);
  for (const { name, namespace } of state.all("fleet")) {
    for (const type of SERVER_STATES) count.set({ type, fleet_name: name, namespace }, 0);
  }
  for (const { labels, counts } of state.index(stateCounts).groups.values()) {
    for (const type of SERVER_STATES) count.set({ type, ...labels }, counts.get(type) ?? 0);
  }
  const perServer = ["name", ...FLEET_LABEL_NAMES] as const;
  const connected = families.gauge("agones_gameserver_player_connected_total", "Players on a server.", perServer);
  const free = families.gauge("agones_gameserver_player_capacity_total", "Free player slots on a server.", perServer);
  for (const server of state.index(withPlayers).of("players").values()) {
    const { capacity = "0", ids = [] } = server.players ?? {};
    const labels = { name: server.name, ...fleetLabelsOf(server) };
    connected.set(labels, ids.length);
    free.set(labels, Number(BigInt(capacity) - BigInt(ids.length)));
  }
}

export function describeSuspicions(state: StateView, families: MetricFamilies): void {
  const suspects = state.index(suspectsByNode);
  const servers = families.gauge("matchyard_suspected_servers", "Servers whose address is in doubt.", ["kind"]);
  for (const kind of ["missing", "changed"]) servers.set({ kind }, 0);
  for (const node of suspects.names()) {
    for (const { suspicion } of suspects.of(node).values()) {
      if (suspicion) servers.inc({ kind: suspicion.kind });
    }
  }
  families.gauge("matchyard_suspected_nodes", "Nodes with a server under suspicion.").set(suspects.size);
  families
    .gauge("matchyard_migration_brake_engaged", "1 while verdicts on matches wait because many nodes are suspected.")
    .set(Number(state.get("brake", BRAKE_KEY)?.engaged ?? false));
}
