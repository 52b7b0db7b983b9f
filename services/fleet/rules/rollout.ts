// One step of a rollout: gives a fleet's counts to the planner, and picks the servers that the plan calls for.
import type { Fleet, GameServer, GameServerSet } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import type { FleetInventory } from "../../../shared/domain/fleet-inventory.ts";
import { setForTemplate } from "../../../shared/domain/fleet-inventory.ts";
import { stableRevisionOf } from "../../../shared/domain/rollout.ts";
import type { DecisionContext } from "../../../shared/domain/rule.ts";
import { inScaleDownOrder } from "../../../shared/domain/server-order.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { creationLimit, hasUnschedulableServer } from "./circuit-breaker.ts";
import { batchSize, createServers, idleServersOf, shutDown } from "./members.ts";
import { type Plan, type PlanInput, plan, sizeOf } from "./plan.ts";

/** The inventory of a fleet that has a set for its current template. */
export type ActiveInventory = FleetInventory & { active: GameServerSet };

export interface RolloutStep {
  events: Event[];
  /** The net change in size of each set that gains or loses a server, by the set's UID. */
  sizeChanges: Map<string, number>;
}

/** What one step works towards: a whole fleet, or one side of a split fleet. */
export interface RolloutGoal {
  inventory: ActiveInventory;
  /** The size to reach, with the servers that hold a match. */
  desired: number;
  /** The most servers to create, where the other side of a split fleet needs part of the surge. */
  room?: number;
  /** The set to refill while the active one fails to start. */
  fallback?: GameServerSet;
  /** Why the active set's servers beyond that size are shut down. */
  surplus: { reason: string; message: string };
}

/**
 * The stable revision's set, or else the old set that most recently had a server become Ready. There is none once the
 * active set has had one.
 */
export function fallbackSetOf(fleet: Fleet, { active, old }: ActiveInventory): GameServerSet | undefined {
  if (active.readiedMs !== undefined) return undefined;
  const stable = stableRevisionOf(fleet);
  const stableSet = stable && setForTemplate(old, stable.template);
  if (stableSet) return stableSet;
  return old
    .filter((set) => set.readiedMs !== undefined)
    .sort((a, b) => (a.readiedMs ?? 0) - (b.readiedMs ?? 0))
    .at(-1);
}

/** A stale server either belongs to an old set, or is one of the active set's on a cordoned node. */
const hasIdleOldServers = ({ stale, cordoned }: ActiveInventory): boolean => sizeOf(stale) > cordoned.length;

function strategyOf({ spec: { strategy } }: Fleet, inventory: ActiveInventory): PlanInput["strategy"] {
  const { maxSurge = "25%", maxUnavailable = "25%" } = strategy.rollingUpdate ?? {};
  if (hasIdleOldServers(inventory)) return strategy.type === "Recreate" ? "recreate" : { maxSurge, maxUnavailable };
  // A server on a cordoned node works, so it stays until its replacement is Ready.
  return { maxSurge, maxUnavailable: inventory.cordoned.length > 0 ? 0 : maxUnavailable };
}

const isReady = (server: GameServer): boolean => server.state === "Ready";

function pickStaleServers(state: StateView, inventory: ActiveInventory, counts: Plan["removeStale"]): GameServer[] {
  if (sizeOf(counts) === 0) return [];
  const { active, old, cordoned } = inventory;
  const ofOldSets = old.flatMap((set) => idleServersOf(state, set));
  const stale = inScaleDownOrder(state, [...ofOldSets, ...cordoned], active.spec);
  // Servers on cordoned nodes go first, because a drain is waiting for them.
  const rankOf = ({ pod }: GameServer) => (state.nodeNamed(pod?.nodeName ?? "")?.unschedulable ? 0 : 1);
  stale.sort((a, b) => rankOf(a) - rankOf(b));
  const notReady = stale.filter((server) => !isReady(server)).slice(0, counts.notReady);
  const ready = stale.filter(isReady).slice(0, counts.ready);
  return [...notReady, ...ready];
}

function pickFreshServers(state: StateView, inventory: ActiveInventory, counts: Plan["removeFresh"]): GameServer[] {
  if (counts.count === 0) return [];
  const { active } = inventory;
  const cordoned = new Set(inventory.cordoned);
  const fresh = idleServersOf(state, active).filter((server) => !cordoned.has(server));
  const picked: GameServer[] = [];
  let readyPicked = 0;
  for (const server of inScaleDownOrder(state, fresh, active.spec)) {
    if (picked.length === counts.count) break;
    if (isReady(server)) {
      if (readyPicked === counts.maxReady) continue;
      readyPicked += 1;
    }
    picked.push(server);
  }
  return picked;
}

export function nextRolloutStep(
  state: StateView,
  fleet: Fleet,
  { inventory, desired, room = Number.POSITIVE_INFINITY, fallback, surplus }: RolloutGoal,
  { now, random, attempt }: DecisionContext,
): RolloutStep {
  const { active, held, fresh, stale } = inventory;
  const limit = batchSize(attempt);
  const planned = plan({
    desired,
    held,
    fresh,
    stale,
    strategy: strategyOf(fleet, inventory),
    isBlocked: hasIdleOldServers(inventory) && hasUnschedulableServer(state, active),
    isFailing: active.backOff !== undefined,
    mayCreate: Math.min(limit, room, creationLimit(state, active, now)),
    mayRemove: limit,
  });

  const events: Event[] = [];
  const sizeChanges = new Map<string, number>();
  const resize = (setUid: string, change: number) => sizeChanges.set(setUid, (sizeChanges.get(setUid) ?? 0) + change);
  const remove = (server: GameServer, reason: string, message: string) => {
    events.push(shutDown(server, reason, message));
    resize(server.owner?.uid ?? "", -1);
  };
  const create = (set: GameServerSet, count: number) => {
    if (count <= 0) return;
    events.push(...createServers(state, set, count, random));
    resize(set.uid, count);
  };

  for (const server of pickStaleServers(state, inventory, planned.removeStale)) {
    const isOfActiveSet = server.owner?.uid === active.uid;
    if (isOfActiveSet) remove(server, "NodeCordoned", `its node ${server.pod?.nodeName} is cordoned`);
    else remove(server, "RolledOut", `its fleet has moved on to set ${active.name}`);
  }
  for (const server of pickFreshServers(state, inventory, planned.removeFresh)) {
    remove(server, surplus.reason, surplus.message);
  }
  create(active, planned.create);
  if (fallback && fleet.spec.strategy.type !== "Recreate")
    create(fallback, Math.min(planned.refill, limit, creationLimit(state, fallback, now)));
  return { events, sizeChanges };
}
