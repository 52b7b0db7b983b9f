import type { GameServer } from "../../../shared/domain/entities.ts";
import { nodeLoads } from "../../../shared/domain/indexes.ts";
import type { EntityKey } from "../../../shared/domain/keys.ts";
import type { Decision, DecisionContext, Rule } from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { unlessAdopting } from "../../../shared/domain/takeover.ts";
import { effectOn, stepsOfActions } from "./actions.ts";
import { Acceptance } from "./filters.ts";
import type { AllocationInput } from "./input.ts";
import { offers, offersAmong } from "./offers.ts";
import { anyAtRandom, anyNearFirst, firstInOrder, NO_LOAD, type Search } from "./order.ts";
import type { Lack } from "./room.ts";
import { STANDINGS, shelfStandings, standingDependsOn } from "./standing.ts";
import { Work } from "./work.ts";

export type { AllocationInput, ServerSelector } from "./input.ts";

export type AllocationResult =
  | { is: "allocated"; server: EntityKey }
  | { is: "noCapacity" }
  /** Servers matched, but none has room for what the request would put on it. */
  | { is: Lack };

/** With this many servers to choose from for each waiting call, few picks of two allocators meet. */
export const SPREAD_PER_CALL = 8;
/** One loss may be to the game's own update, which is no reason to leave Agones's order. */
const LOSSES_BEFORE_SPREADING = 2;
/** Among a few servers, reading their labels is quicker than looking up each term of a selector. */
const ANY_LABELS = { matchLabels: {}, matchExpressions: [] };

function pick(search: Search, { scheduling, spread, selectors }: AllocationInput, { attempt }: DecisionContext) {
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

function findAndTake(
  state: StateView,
  input: AllocationInput,
  context: DecisionContext,
  work: Work,
): Decision<AllocationResult> {
  const { namespace, scheduling, priorities = [], among } = input;
  const loads = state.index(nodeLoads);
  const loadOf = (nodeName: string) => (scheduling === "Packed" ? loads.of(nodeName) : NO_LOAD);
  const standings = state.index(shelfStandings);
  const index = among ? offersAmong(state, among, work) : state.index(offers);
  const acceptance = new Acceptance(input, work);
  for (const selector of input.selectors) {
    const all = index.shelvesFor(namespace, selector.state, among ? ANY_LABELS : selector, work);
    if (all.length === 0) continue;
    const { bounds, accepts } = acceptance.of(selector);
    for (const standing of STANDINGS) {
      const shelves = all.filter((shelf) => standings.of(state, shelf) === standing);
      if (shelves.length === 0) continue;
      const search = { shelves, bounds, accepts, priorities, loadOf, random: context.random, work };
      const server = pick(search, input, context);
      if (!server) continue;
      work.spend(stepsOfActions(server, input));
      return take(server, input);
    }
  }
  return { events: [], result: { is: acceptance.lack ?? "noCapacity" } };
}

/** The rule's decision. `work` can cut it short, but never changes it. */
export const decideAllocation = unlessAdopting({ is: "noCapacity" }, findAndTake);

export const allocate: Rule<AllocationInput, AllocationResult> = {
  name: "allocate",
  version: 3,
  logsInput: true,
  decide: (state, input, context) => decideAllocation(state, input, context, new Work()),
};
