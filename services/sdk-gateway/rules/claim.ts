import type { GameServer } from "../../../shared/domain/entities.ts";
import { isLive } from "../../../shared/domain/game-server.ts";
import { emit, nothing, type Rule } from "../../../shared/domain/rule.ts";
import type { ServerIdentity } from "../../../shared/domain/sdk-call.ts";

/** An allocation that the game has yet to confirm. */
export interface Claim {
  /** Tells it from a later allocation of the same server. */
  allocations: number;
  withinMs: number;
}

export function openClaim(server: GameServer | undefined): Claim | undefined {
  if (server?.claimWithinMs === undefined || server.state !== "Allocated" || !isLive(server)) return undefined;
  return { allocations: server.allocations, withinMs: server.claimWithinMs };
}

export interface Unclaimed {
  server: ServerIdentity;
  allocations: number;
  /** For how long the game could have been heard since it was told of that allocation. */
  watchedMs: number;
}

/** The time of day proves nothing here: it passes in an outage too. */
export const expireClaim: Rule<Unclaimed> = {
  name: "claim",
  version: 1,
  logsInput: true,
  decide(state, { server: { key, uid }, allocations, watchedMs }) {
    const server = state.server(key);
    const claim = server?.uid === uid ? openClaim(server) : undefined;
    if (claim?.allocations !== allocations || watchedMs < claim.withinMs) return nothing;
    const message = `the game did not confirm its allocation, by calling Allocate, within ${claim.withinMs / 1_000} s`;
    return emit({ type: "ShutdownRequested", entity: key, reason: "Unclaimed", message });
  },
};
