// Sorts a fleet's servers into those to keep, those to replace, and those that hold a match.
import { areEquivalentTemplates } from "../agones/equivalent-templates.ts";
import { MAX_REPLICAS } from "../agones/names.ts";
import type { GameServerTemplate } from "../agones/specs.ts";
import type { Fleet, GameServer, GameServerSet } from "./entities.ts";
import { serverCountsOf, setsOf } from "./fleet-status.ts";
import { holdsMatch, isLeaving } from "./game-server.ts";
import { groupedBy, serversByNode } from "./indexes.ts";
import { currentRevisionOf } from "./rollout.ts";
import type { StateView } from "./state.ts";

/** Servers without a match. A broken one that still holds its place counts as not Ready. */
export interface IdleServerCounts {
  ready: number;
  notReady: number;
}

export interface FleetInventory {
  /** The oldest set that makes what the fleet now asks for. */
  active: GameServerSet | undefined;
  /** The other sets, oldest first. */
  old: GameServerSet[];
  /** How many servers are Allocated or Reserved, in any set. */
  held: number;
  /** The idle servers to keep: those of the active set, except for `cordoned`. */
  fresh: IdleServerCounts;
  /** The idle servers to replace: those of old sets, and `cordoned`. */
  stale: IdleServerCounts;
  /** The active set's idle servers on a node that has been cordoned since they were made. */
  cordoned: GameServer[];
}

const cordonedNodes = groupedBy("node", (node) => (node.cordonedMs === undefined ? undefined : "cordoned"));

export const isIdle = (server: GameServer): boolean => !isLeaving(server) && !holdsMatch(server);

/** A server that was made after the cordon must tolerate it, so its replacement could land there again, without end. */
function serversOnCordonedNodes(state: StateView, set: GameServerSet): GameServer[] {
  const servers: GameServer[] = [];
  for (const { name, cordonedMs = 0 } of state.index(cordonedNodes).of("cordoned").values()) {
    for (const server of state.index(serversByNode).of(name).values()) {
      if (server.owner?.uid === set.uid && isIdle(server) && server.createdMs <= cordonedMs) servers.push(server);
    }
  }
  return servers;
}

export const liveSetsOf = (state: StateView, fleet: Fleet): GameServerSet[] =>
  setsOf(state, fleet).filter((set) => set.deletionMs === undefined);

export const setForTemplate = (sets: GameServerSet[], template: GameServerTemplate): GameServerSet | undefined =>
  sets.find((set) => areEquivalentTemplates(set.spec.template, template));

/** It is false between an apply of a new template and the fleet service's answer to it. */
export function hasRevisionForTemplate(fleet: Fleet): boolean {
  const current = currentRevisionOf(fleet);
  return current !== undefined && areEquivalentTemplates(current.template, fleet.spec.template);
}

export function inventoryOf(state: StateView, fleet: Fleet): FleetInventory {
  const sets = liveSetsOf(state, fleet);
  return inventoryAround(state, sets, setForTemplate(sets, fleet.spec.template));
}

/** The inventory of some of a fleet's sets, in which `active` is the one to keep. */
export function inventoryAround<Active extends GameServerSet | undefined>(
  state: StateView,
  sets: GameServerSet[],
  active: Active,
): FleetInventory & { active: Active } {
  const cordoned = active ? serversOnCordonedNodes(state, active) : [];
  const cordonedReady = cordoned.filter((server) => server.state === "Ready").length;
  const stale = { ready: cordonedReady, notReady: cordoned.length - cordonedReady };
  // The loop below counts the cordoned servers as the active set's, so they are taken off first. `0 -` avoids a -0.
  const fresh = { ready: 0 - stale.ready, notReady: 0 - stale.notReady };
  let held = 0;
  for (const set of sets) {
    const counts = serverCountsOf(state, set);
    const pool = set === active ? fresh : stale;
    held += counts.held;
    pool.ready += counts.ready;
    pool.notReady += counts.replicas - counts.held - counts.ready;
  }
  return { active, old: sets.filter((set) => set !== active), held, fresh, stale, cordoned };
}

/** The size to work towards. An older log, or an autoscaler's policy, may ask for more than the limit. */
export const cappedReplicas = (replicas: number): number => Math.min(replicas, MAX_REPLICAS);
