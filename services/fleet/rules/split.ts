// The goals of a fleet that keeps two revisions: in a canary, in a pause, after a rollback and in a crash loop.
import type { Fleet, GameServerSet } from "../../../shared/domain/entities.ts";
import { cappedReplicas, type IdleServerCounts, inventoryAround } from "../../../shared/domain/fleet-inventory.ts";
import type { Split } from "../../../shared/domain/rollout.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { creationLimit, hasUnschedulableServer } from "./circuit-breaker.ts";
import { planSplit } from "./plan.ts";
import type { ActiveInventory, RolloutGoal } from "./rollout.ts";

const idleServersIn = ({ fresh, stale }: ActiveInventory): IdleServerCounts => ({
  ready: fresh.ready + stale.ready,
  notReady: fresh.notReady + stale.notReady,
});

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
  const idle = planSplit({
    desired: cappedReplicas(fleet.desiredReplicas),
    held,
    percent,
    isTrialDue: hasBackedOff && creationLimit(state, active, now) > 0,
    current: idleServersIn(currentSide),
    stable: idleServersIn(stableSide),
    strategy: { maxSurge, maxUnavailable },
    isBlocked: hasUnschedulableServer(state, active),
    isFailing: cause === "crashLoop" || (percent > 0 && (hasBackedOff || active.stalled !== undefined)),
  });
  const share = {
    reason: "ScaledDown",
    message: `its fleet gives ${percent}% of new matches to revision ${current.number}`,
  };
  const rolledBack = { reason: "RolledBack", message: `revision ${current.number} was rolled back` };
  return [
    // A size of 0 also marks the matches of a rolled-back revision as overflow, as for any old set.
    cause === "rolledBack"
      ? { inventory: currentSide, desired: 0, surplus: rolledBack }
      : { inventory: currentSide, desired: currentSide.held + idle.current, surplus: share },
    { inventory: stableSide, desired: stableSide.held + idle.stable, surplus: share },
  ];
}
