// What the log says of allocation requests, for those who report on them.
import type { Fleet, GameServer, WaitingRequest } from "./entities.ts";
import type { Change } from "./evolve/evolve.ts";
import { DEMAND_LEVEL } from "./format.ts";
import { fleetOf } from "./game-server.ts";
import type { EntityKey } from "./keys.ts";
import type { StateView } from "./state.ts";
import { isShadow } from "./takeover.ts";

/** Why a log holds no missed requests. */
export type UncountedReason = "shadow" | "formatLevel";

export function whyUncounted(state: StateView): UncountedReason | undefined {
  if (isShadow(state)) return "shadow";
  return state.level < DEMAND_LEVEL ? "formatLevel" : undefined;
}

/** The fleet that served a request in this change. A game that allocates itself was asked by nobody. */
export const fleetServingIn = ({ event, before }: Change): EntityKey | undefined =>
  event.type === "Allocated" && event.via === "allocator" && before ? fleetOf(before as GameServer) : undefined;

/** The requests whose calls are still open. The fleet also lists those that were refused and may come back. */
export const waitersOf = (fleet: Fleet | undefined, now: number): WaitingRequest[] =>
  fleet?.demand?.waiting.filter(({ untilMs }) => now < untilMs) ?? [];
