// A request can ask that the game confirms its allocation within some time. If it does not, the server is shut down.
import type { GameServer } from "../../../shared/domain/entities.ts";
import { isLive } from "../../../shared/domain/game-server.ts";
import { LAPSED_CLAIM } from "../../../shared/domain/matches.ts";
import { emit, nothing, type Rule } from "../../../shared/domain/rule.ts";
import type { ServerIdentity } from "../../../shared/domain/sdk-call.ts";

/** An allocation that the game has yet to confirm. */
export interface Claim {
  /** The server's count of allocations, which tells this one from a later one. */
  allocations: number;
  withinMs: number;
}

export function openClaim(server: GameServer | undefined): Claim | undefined {
  if (server?.claimWithinMs === undefined || server.state !== "Allocated" || !isLive(server)) return undefined;
  return { allocations: server.allocations, withinMs: server.claimWithinMs };
}

interface ExpireClaimInput {
  server: ServerIdentity;
  allocations: number;
  /** For how long a call from the game would have arrived, since the game was told of that allocation. */
  watchedMs: number;
}

/** This goes by `watchedMs` and not by the clock, because the clock also runs during an outage. */
export const expireClaim: Rule<ExpireClaimInput> = {
  name: "claim",
  version: 1,
  logsInput: true,
  decide(state, { server: { key, uid }, allocations, watchedMs }) {
    const server = state.server(key);
    const claim = server?.uid === uid ? openClaim(server) : undefined;
    if (claim?.allocations !== allocations || watchedMs < claim.withinMs) return nothing;
    const message = `the game did not confirm its allocation, by calling Allocate, within ${claim.withinMs / 1_000} s`;
    return emit({ type: "ShutdownRequested", entity: key, reason: LAPSED_CLAIM, message });
  },
};
