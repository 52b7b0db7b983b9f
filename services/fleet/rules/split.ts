// The goals of a fleet that keeps two revisions: in a canary, in a pause, after a rollback and in a crash loop.
import type { Fleet, GameServerSet } from "../../../shared/domain/entities.ts";
import { cappedReplicas, type IdleServerCounts, inventoryAround } from "../../../shared/domain/fleet-inventory.ts";
import type { Split } from "../../../shared/domain/rollout.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { creationLimit, hasUnschedulableServer } from "./circuit-breaker.ts";
import { planSplit, type SplitPlan, sizeOf } from "./plan.ts";
import type { ActiveInventory, RolloutGoal } from "./rollout.ts";

const idleServersIn = ({ fresh, stale }: ActiveInventory): IdleServerCounts => ({
  ready: fresh.ready + stale.ready,
  notReady: fresh.notReady + stale.notReady,
});

/** How many servers each side may create. They share one surge, and the current revision comes first. */
function divideRoom(idle: SplitPlan, currentSide: ActiveInventory, stableSide: ActiveInventory, isFailing: boolean) {
  const room = idle.most - sizeOf(idleServersIn(currentSide)) - sizeOf(idleServersIn(stableSide));
  const current = Math.max(0, Math.min(room, idle.current - sizeOf(currentSide.fresh)));
  const stable = Math.max(0, room - current);
  // The second side can take up all of a small surge for good. It then needs one more to replace a server.
  const isCurrentGrowing = !isFailing && current + currentSide.fresh.notReady > 0;
  const isJammed = room >= 0 && stable + stableSide.fresh.notReady === 0 && !isCurrentGrowing;
  if (isJammed && sizeOf(stableSide.stale) > 0) return { current, stable: 1 };
  if (isJammed && sizeOf(currentSide.stale) > 0) return { current: Math.max(1, current), stable };
  return { current, stable };
}

/** Each side is planned like a fleet of its own. The stable side also replaces the servers of any third revision. */
export function splitGoals(
  state: StateView,
  fleet: Fleet,
  { cause, percent, current }: Split,
  { active, old, held }: ActiveInventory,
  stableSet: GameServerSet,
  now: number,
): RolloutGoal[] {
  const currentSide = inventoryAround(state, [active], active);
  const stableSide = inventoryAround(state, old, stableSet);
  const { maxSurge = "25%", maxUnavailable = "25%" } = fleet.spec.strategy.rollingUpdate ?? {};
  const hasBackedOff = active.backOff !== undefined || active.crashLoop !== undefined;
  const isFailing = cause === "crashLoop" || (percent > 0 && (hasBackedOff || active.stalled !== undefined));
  const desired = cappedReplicas(fleet.desiredReplicas);
  const idle = planSplit({
    desired,
    held,
    percent,
    isTrialDue: hasBackedOff && creationLimit(state, active, now) > 0,
    current: idleServersIn(currentSide),
    stable: idleServersIn(stableSide),
    strategy: { maxSurge, maxUnavailable },
    isBlocked: hasUnschedulableServer(state, active),
    isFailing,
  });
  const room = divideRoom(idle, currentSide, stableSide, isFailing);
  // Matches beyond the fleet's size are left out of the sides' sizes, so that they are marked as overflow.
  const currentHeld = Math.min(currentSide.held, desired);
  const stableHeld = Math.min(stableSide.held, desired - currentHeld);
  const share = {
    reason: "ScaledDown",
    message: `its fleet gives ${percent}% of new matches to revision ${current.number}`,
  };
  const rolledBack = { reason: "RolledBack", message: `revision ${current.number} was rolled back` };
  return [
    // A size of 0 also marks the matches of a rolled-back revision as overflow, as for any old set.
    cause === "rolledBack"
      ? { inventory: currentSide, desired: 0, surplus: rolledBack }
      : { inventory: currentSide, desired: currentHeld + idle.current, room: room.current, surplus: share },
    { inventory: stableSide, desired: stableHeld + idle.stable, room: room.stable, surplus: share },
  ];
}
