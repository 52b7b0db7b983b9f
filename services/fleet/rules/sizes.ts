import type { Tally } from "../../../shared/domain/fleet-status.ts";
import type { FleetSpec } from "../../../shared/domain/specs.ts";

export interface Census {
  /** The set's `spec.replicas`. */
  size: number;
  tally: Pick<Tally, "replicas" | "ready" | "held">;
}

/**
 * Shares a fleet's replicas among its sets. Old sets keep only their matches, and the active set gets the rest.
 * Under RollingUpdate, each old Ready server stays until a new one is Ready in its place.
 */
export function planSizes(
  { replicas, strategy }: Pick<FleetSpec, "replicas" | "strategy">,
  active: Census | undefined,
  old: readonly Census[],
): { active: number; old: number[] } {
  const size = Math.max(0, replicas - old.reduce((held, { tally }) => held + tally.held, 0));
  const serving = active ? active.tally.ready + active.tally.held : 0;
  let standIns = strategy.type === "Recreate" ? 0 : Math.max(0, size - serving);
  const oldSizes = old.map(({ size: current, tally }) => {
    const kept = Math.min(tally.ready, standIns);
    standIns -= kept;
    return kept === 0 ? 0 : Math.min(current, tally.held + kept);
  });
  return { active: size, old: oldSizes };
}
