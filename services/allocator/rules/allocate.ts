import type { GameServer } from "../../../shared/domain/entities.ts";
import { type Load, nodeLoads } from "../../../shared/domain/indexes.ts";
import type { EntityKey } from "../../../shared/domain/keys.ts";
import type { Circumstances, Decision, Rule } from "../../../shared/domain/rule.ts";
import { isAdopting } from "../../../shared/domain/takeover.ts";
import { effectOn } from "./actions.ts";
import { actionFilters, hasRoomForAnnotations, selectorFilters } from "./filters.ts";
import type { AllocationInput } from "./input.ts";
import { offers } from "./offers.ts";
import { anyAtRandom, anyNearFirst, firstInOrder, type Search } from "./order.ts";
import { STANDINGS, shelfStandings, standingDependsOn } from "./standing.ts";

export type { AllocationInput, ServerSelector } from "./input.ts";

export type AllocationResult =
  | { is: "allocated"; server: EntityKey }
  | { is: "noCapacity" }
  /** Servers matched, but none has room for the annotations. */
  | { is: "annotationsTooLarge" };

/** With this many servers to choose from for each waiting call, few picks of two allocators meet. */
export const SPREAD_PER_CALL = 8;
/** One loss may be to the game's own update, which is no reason to leave Agones's order. */
const LOSSES_BEFORE_SPREADING = 2;
const NO_LOAD: Load = { ready: 0, allocated: 0 };

function pick(search: Search, { scheduling, spread, selectors }: AllocationInput, { attempt }: Circumstances) {
  if (scheduling === "Distributed" && search.priorities.length === 0) return anyAtRandom(search);
  // Requests that can share a server must meet on it, also while it is Ready: the loser then finds it Allocated.
  const sharesServers = selectors.some(({ state }) => state === "Allocated");
  const contended = spread !== undefined || attempt >= LOSSES_BEFORE_SPREADING;
  if (sharesServers || !contended) return firstInOrder(search);
  return anyNearFirst(search, (spread ?? SPREAD_PER_CALL) * 4 ** attempt);
}

function take(server: GameServer, input: AllocationInput): Decision<AllocationResult> {
  const { labels, annotations, claimWithinMs } = input;
  const { events, skipped } = effectOn(server, input);
  const details = {
    ...(labels && { labels }),
    ...(annotations && { annotations }),
    // On a re-allocation, a claim that ran out would end the match that is being played.
    ...(claimWithinMs !== undefined && server.state === "Ready" && { claimWithinMs }),
    ...(skipped.length > 0 && { skipped }),
  };
  return {
    events: [{ type: "Allocated", entity: server.key, via: "allocator", ...details }, ...events],
    dependsOn: standingDependsOn(server),
    result: { is: "allocated", server: server.key },
  };
}

export const allocate: Rule<AllocationInput, AllocationResult> = {
  name: "allocate",
  version: 2,
  logsInput: true,
  decide(state, input, circumstances) {
    if (isAdopting(state)) return { events: [], result: { is: "noCapacity" } };
    const { namespace, scheduling, priorities = [] } = input;
    const loads = state.index(nodeLoads);
    const loadOf = (nodeName: string) => (scheduling === "Packed" ? loads.of(nodeName) : NO_LOAD);
    const standings = state.index(shelfStandings);
    const ofActions = actionFilters(input);
    let lackedRoom = false;
    for (const selector of input.selectors) {
      const filters = [...selectorFilters(selector), ...ofActions];
      const bounds = filters.flatMap((filter) => filter.bounds);
      const accepts = (server: GameServer): boolean => {
        if (!filters.every(({ passes }) => passes(server))) return false;
        // Passed over, not refused: one full server at the head of the order must not fail every request.
        const fits = hasRoomForAnnotations(server, input);
        lackedRoom ||= !fits;
        return fits;
      };
      const all = state.index(offers).shelvesFor(namespace, selector.state, selector);
      for (const standing of STANDINGS) {
        const shelves = all.filter((shelf) => standings.of(state, shelf) === standing);
        if (shelves.length === 0) continue;
        const search = { shelves, bounds, accepts, priorities, loadOf, random: circumstances.random };
        const server = pick(search, input, circumstances);
        if (server) return take(server, input);
      }
    }
    return { events: [], result: { is: lackedRoom ? "annotationsTooLarge" : "noCapacity" } };
  },
};
