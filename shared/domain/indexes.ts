// The indexes over the state that several services use.
import type { Entities, GameServer, Kind } from "./entities.ts";
import { fleetOf, isStarting } from "./game-server.ts";
import type { EntityKey } from "./keys.ts";
import type { Index, IndexDefinition } from "./state.ts";

const NONE: ReadonlyMap<EntityKey, never> = new Map<EntityKey, never>();

/** An index that puts each entity in the group that `groupOf` names, or in none. */
export class Groups<Value extends { key: EntityKey }> implements Index<Value> {
  readonly #groups = new Map<string, Map<EntityKey, Value>>();
  readonly #groupOf: (value: Value) => string | undefined;

  constructor(groupOf: (value: Value) => string | undefined) {
    this.#groupOf = groupOf;
  }

  update(before: Value | undefined, after: Value | undefined): void {
    const from = before && this.#groupOf(before);
    const to = after && this.#groupOf(after);
    if (before && from !== undefined && from !== to) {
      const members = this.#groups.get(from);
      members?.delete(before.key);
      if (members?.size === 0) this.#groups.delete(from);
    }
    if (after && to !== undefined) {
      const members = this.#groups.get(to) ?? new Map<EntityKey, Value>();
      members.set(after.key, after);
      this.#groups.set(to, members);
    }
  }

  of(group: string): ReadonlyMap<EntityKey, Value> {
    return this.#groups.get(group) ?? NONE;
  }

  /** How many groups have members. */
  get size(): number {
    return this.#groups.size;
  }

  names(): IterableIterator<string> {
    return this.#groups.keys();
  }
}

export const groupedBy = <K extends Kind>(
  kind: K,
  groupOf: (value: Entities[K]) => string | undefined,
): IndexDefinition<K, Groups<Entities[K]>> => ({ kind, create: () => new Groups(groupOf) });

/** Servers by the name of the node that their pod is on. */
export const serversByNode = groupedBy("gs", (server) => server.pod?.nodeName);
/** Members by their set's UID, so that a new set never inherits the servers of an old one of its name. */
export const serversBySet = groupedBy("gs", (server) => server.owner?.uid);
/** The members that are not Ready yet, by their set's UID. */
export const startingBySet = groupedBy("gs", (server) => (isStarting(server) ? server.owner?.uid : undefined));
/** Servers by the key of the fleet that their label names. */
export const serversByFleet = groupedBy("gs", fleetOf);
/** Sets by their fleet's UID. */
export const setsByFleet = groupedBy("gss", (set) => set.owner?.uid);

export interface NodeLoad {
  ready: number;
  allocated: number;
}

const NO_LOAD: Readonly<NodeLoad> = { ready: 0, allocated: 0 };

class NodeLoads implements Index<GameServer> {
  readonly #loads = new Map<string, NodeLoad>();

  update(before: GameServer | undefined, after: GameServer | undefined): void {
    if (before) this.#count(before, -1);
    if (after) this.#count(after, 1);
  }

  #count({ placement, state, deletionMs }: GameServer, step: number): void {
    if (!placement || deletionMs !== undefined || (state !== "Ready" && state !== "Allocated")) return;
    const load = this.#loads.get(placement.nodeName) ?? { ...NO_LOAD };
    if (state === "Ready") load.ready += step;
    else load.allocated += step;
    if (load.ready + load.allocated === 0) this.#loads.delete(placement.nodeName);
    else this.#loads.set(placement.nodeName, load);
  }

  of(nodeName: string): Readonly<NodeLoad> {
    return this.#loads.get(nodeName) ?? NO_LOAD;
  }
}

/** Ready and Allocated servers per node, over all fleets and namespaces. */
export const nodeLoads: IndexDefinition<"gs", NodeLoads> = { kind: "gs", create: () => new NodeLoads() };
