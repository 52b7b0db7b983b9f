// Puts a fleet's situation to the planner, and picks the servers that the plan calls for.

import type { Fleet, GameServer, GameServerSet } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import type { FleetInventory } from "../../../shared/domain/fleet-inventory.ts";
import { cappedReplicas } from "../../../shared/domain/replicas.ts";
import type { DecisionContext } from "../../../shared/domain/rule.ts";
import { inScaleDownOrder } from "../../../shared/domain/scale-down-order.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { isBlocked, mayCreate } from "./breaker.ts";
import { grow, idleIn, passLimit, shutDown } from "./members.ts";
import { type Plan, plan, type Situation } from "./plan.ts";

type Rollout = FleetInventory & { active: GameServerSet };

export interface Step {
  events: Event[];
  /** By set UID, for each set that gains or loses a server: the net change. */
  growth: Map<string, number>;
}

/** The old set that worked most recently, until the active one has shown that it works. */
export const fallbackOf = ({ active, old }: FleetInventory): GameServerSet | undefined =>
  old
    .filter((set) => set.readiedMs !== undefined && active?.readiedMs === undefined)
    .sort((a, b) => (a.readiedMs ?? 0) - (b.readiedMs ?? 0))
    .at(-1);

function paceOf({ spec: { strategy } }: Fleet, { stale, cordoned }: Rollout): Situation["pace"] {
  const { maxSurge = "25%", maxUnavailable = "25%" } = strategy.rollingUpdate ?? {};
  const hasOldServers = stale.ready + stale.notReady > cordoned.length;
  if (strategy.type === "Recreate" && hasOldServers) return "recreate";
  // A server on a cordoned node works, so it stays until its replacement is Ready.
  return { maxSurge, maxUnavailable: cordoned.length > 0 && !hasOldServers ? 0 : maxUnavailable };
}

const isReady = (server: GameServer): boolean => server.state === "Ready";

function staleToRemove(
  state: StateView,
  { active, old, cordoned }: Rollout,
  { ready, notReady }: Plan["removeStale"],
): GameServer[] {
  if (ready + notReady === 0) return [];
  const stale = inScaleDownOrder(state, [...old.flatMap((set) => idleIn(state, set)), ...cordoned], active.spec);
  // A drain is waiting for those on cordoned nodes.
  const isCordoned = ({ pod }: GameServer) => Number(state.nodeNamed(pod?.nodeName ?? "")?.unschedulable ?? false);
  stale.sort((a, b) => isCordoned(b) - isCordoned(a));
  return [...stale.filter((server) => !isReady(server)).slice(0, notReady), ...stale.filter(isReady).slice(0, ready)];
}

function freshToRemove(
  state: StateView,
  { active, cordoned }: Rollout,
  { count, mostReady }: Plan["removeFresh"],
): GameServer[] {
  if (count === 0) return [];
  const stale = new Set(cordoned);
  const fresh = inScaleDownOrder(
    state,
    idleIn(state, active).filter((server) => !stale.has(server)),
    active.spec,
  );
  let ready = 0;
  return fresh.filter((server) => !isReady(server) || ++ready <= mostReady).slice(0, count);
}

export function rollOut(
  state: StateView,
  fleet: Fleet,
  rollout: Rollout,
  { now, random, attempt }: DecisionContext,
): Step {
  const { active, held, fresh, stale, cordoned } = rollout;
  const limit = passLimit(attempt);
  const desired = cappedReplicas(fleet.desiredReplicas);
  const planned = plan({
    desired,
    held,
    fresh,
    stale,
    pace: paceOf(fleet, rollout),
    isBlocked: stale.ready + stale.notReady > cordoned.length && isBlocked(state, active),
    isFailing: active.backOff !== undefined,
    mayCreate: Math.min(limit, mayCreate(state, active, now)),
    mayRemove: limit,
  });
  const step: Step = { events: [], growth: new Map() };
  const add = (uid: string, events: Event[], sign: number) => {
    step.events.push(...events);
    if (events.length > 0) step.growth.set(uid, (step.growth.get(uid) ?? 0) + sign * events.length);
  };
  const remove = (server: GameServer, reason: string, message: string) =>
    add(server.owner?.uid ?? "", [shutDown(server, reason, message)], -1);

  for (const server of staleToRemove(state, rollout, planned.removeStale)) {
    if (server.owner?.uid === active.uid)
      remove(server, "NodeCordoned", `its node ${server.pod?.nodeName} is cordoned`);
    else remove(server, "RolledOut", `its fleet has moved on to set ${active.name}`);
  }
  for (const server of freshToRemove(state, rollout, planned.removeFresh)) {
    remove(server, "ScaledDown", `its fleet was scaled to ${desired}`);
  }
  add(active.uid, grow(state, active, planned.create, random), 1);
  const fallback = fleet.spec.strategy.type === "Recreate" ? undefined : fallbackOf(rollout);
  if (fallback)
    add(
      fallback.uid,
      grow(state, fallback, Math.min(planned.refill, limit, mayCreate(state, fallback, now)), random),
      1,
    );
  return step;
}
