// Which revisions of a fleet serve its new matches. The fleet rule, the allocator and the status all go by this.
import { canaryPercentIn } from "../agones/rollout-annotations.ts";
import type { Fleet, GameServer, GameServerSet, Revision } from "./entities.ts";
import type { StateView } from "./state.ts";

/** A server that dies within this long of becoming Ready counts towards a crash loop. */
export const EARLY_CRASH_MS = 60_000;
/**
 * A crash loop is blamed on the template only within this long of its first Ready server, or of its rollout going on
 * after being held back. A later one more likely comes from outside, and the template before may no longer suit the
 * players' clients.
 */
export const NEW_TEMPLATE_MS = 600_000;

/** The set that owns the server, unless that has been deleted, or replaced by another of the same name. */
export function setOwning(state: StateView, { owner }: GameServer): GameServerSet | undefined {
  const set = owner && state.set(owner.key);
  return set && set.uid === owner.uid ? set : undefined;
}

/** The same for the fleet that owns a set. */
export function fleetOwning(state: StateView, { owner }: GameServerSet): Fleet | undefined {
  const fleet = owner && state.fleet(owner.key);
  return fleet && fleet.uid === owner.uid ? fleet : undefined;
}

/** For a moment after an apply, this is still the revision of the template before. */
export const currentRevisionOf = (fleet: Fleet): Revision | undefined => fleet.rollout?.revisions.at(-1);

export const revisionOf = (fleet: Fleet, number: number | undefined): Revision | undefined =>
  fleet.rollout?.revisions.find((revision) => revision.number === number);

export const crashLoopedWhileNew = ({ crashLoopMs, firstReadyMs = 0, releasedMs = 0 }: Revision): boolean =>
  crashLoopMs !== undefined && crashLoopMs - Math.max(firstReadyMs, releasedMs) < NEW_TEMPLATE_MS;

/** The last good revision before the current one. One that was replaced before its crash loop showed is passed over. */
export function stableRevisionOf(fleet: Fleet): Revision | undefined {
  let stable = revisionOf(fleet, currentRevisionOf(fleet)?.previous);
  while (stable && crashLoopedWhileNew(stable)) {
    const earlier = revisionOf(fleet, stable.previous);
    if (!earlier) break;
    stable = earlier;
  }
  return stable;
}

/** A fleet keeps servers of two revisions, where it would otherwise replace all of them by the current one. */
export interface Split {
  cause: "canary" | "paused" | "rolledBack" | "crashLoop";
  stable: Revision;
  current: Revision;
  /** The current revision's share of new matches. */
  percent: number;
}

export function splitOf(fleet: Fleet): Split | undefined {
  const current = currentRevisionOf(fleet);
  const { canary, paused } = fleet.rollout ?? {};
  // This is hot: the allocator asks at every allocation.
  if (!current || (!canary && !paused && current.crashLoopMs === undefined)) return undefined;
  const stable = stableRevisionOf(fleet);
  if (!stable) return undefined;
  const split = (cause: Split["cause"], percent: number): Split => ({ cause, stable, current, percent });

  if (canary?.verdict?.is === "rolledBack") return split("rolledBack", 0);
  const isJudging = canary !== undefined && !canary.verdict;
  const isHeld = paused !== undefined && paused.percent < 100;
  if (current.crashLoopMs !== undefined) {
    // `Recreate` asks that two templates never run side by side.
    const mayFallBack = crashLoopedWhileNew(current) && fleet.spec.strategy.type !== "Recreate";
    if (mayFallBack || isJudging || isHeld) return split("crashLoop", 0);
  }
  if (isHeld) return split("paused", paused.percent);
  return isJudging ? split("canary", canaryPercentIn(fleet.annotations) ?? 100) : undefined;
}
