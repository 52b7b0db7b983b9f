import { areEquivalentTemplates } from "../agones/equivalent-templates.ts";
import type { Fleet, GameServer, GameServerSet } from "./entities.ts";
import { serverCountsOf, setsOf } from "./fleet-status.ts";
import { holdsMatch, isLeaving } from "./game-server.ts";
import { groupedBy, serversByNode } from "./indexes.ts";
import type { StateView } from "./state.ts";

/** Servers without a match. A broken one that still holds its place counts as not Ready. */
export interface Pool {
  ready: number;
  notReady: number;
}

export interface FleetInventory {
  /** The oldest set that makes what the fleet now asks for. */
  active: GameServerSet | undefined;
  /** Oldest first. */
  old: GameServerSet[];
  /** Allocated and Reserved, in any set. */
  held: number;
  /** Of the active set, and to be kept. */
  fresh: Pool;
  /** To be replaced: those of old sets, and `cordoned`. */
  stale: Pool;
  /** The active set's, on a node that has been cordoned since they were made. */
  cordoned: GameServer[];
}

const cordonedNodes = groupedBy("node", (node) => (node.cordonedMs === undefined ? undefined : "cordoned"));

export const isIdle = (server: GameServer): boolean => !isLeaving(server) && !holdsMatch(server);

/** One made later tolerates the cordon, and replacing it would never end. */
function cordonedIn(state: StateView, set: GameServerSet): GameServer[] {
  return [...state.index(cordonedNodes).of("cordoned").values()].flatMap(({ name, cordonedMs = 0 }) =>
    [...state.index(serversByNode).of(name).values()].filter(
      (server) => server.owner?.uid === set.uid && isIdle(server) && server.createdMs <= cordonedMs,
    ),
  );
}

export function inventoryOf(state: StateView, fleet: Fleet): FleetInventory {
  const sets = setsOf(state, fleet).filter((set) => set.deletionMs === undefined);
  const active = sets.find((set) => areEquivalentTemplates(set.spec.template, fleet.spec.template));
  const cordoned = active ? cordonedIn(state, active) : [];
  const cordonedReady = cordoned.filter((server) => server.state === "Ready").length;
  const stale = { ready: cordonedReady, notReady: cordoned.length - cordonedReady };
  const fresh = { ready: 0 - stale.ready, notReady: 0 - stale.notReady };
  let held = 0;
  for (const set of sets) {
    const tally = serverCountsOf(state, set);
    const pool = set === active ? fresh : stale;
    held += tally.held;
    pool.ready += tally.ready;
    pool.notReady += tally.replicas - tally.held - tally.ready;
  }
  return { active, old: sets.filter((set) => set !== active), held, fresh, stale, cordoned };
}
