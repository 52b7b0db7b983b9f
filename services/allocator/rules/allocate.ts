// The allocation rule. For each selector in turn, it gets candidates from the index (candidate-index.ts), prefers those
// on healthy nodes (eligibility.ts), checks them against the request (filters.ts), and picks one (selection.ts).
// In a canary, it may then take a server of the fleet's other revision instead (revision-share.ts).
// The request's counter and list actions (actions.ts) are then logged together with the allocation.
import type { GameServer } from "../../../shared/domain/entities.ts";
import { nodeLoads } from "../../../shared/domain/indexes.ts";
import type { EntityKey } from "../../../shared/domain/keys.ts";
import type { Decision, DecisionContext, Rule } from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { unlessAdopting } from "../../../shared/domain/takeover.ts";
import { effectOfActions, stepsOfActions } from "./actions.ts";
import { candidateIndex, indexShortlist } from "./candidate-index.ts";
import {
  ELIGIBLE_LEVELS,
  type Eligibility,
  eligibilityCache,
  eligibilityDependsOn,
  eligibilityOf,
  levelsAsGoodAs,
} from "./eligibility.ts";
import { RequestMatcher } from "./filters.ts";
import type { AllocationInput, ServerSelector } from "./input.ts";
import { otherSideOf, selectorsWithin } from "./revision-share.ts";
import { NO_LOAD, pickAtRandom, pickBest, pickNearBest, type Search } from "./selection.ts";
import type { SizeViolation } from "./size-limits.ts";
import { StepBudget } from "./step-budget.ts";

export type AllocationResult =
  | { is: "allocated"; server: EntityKey }
  | { is: "noCapacity" }
  /** Some servers matched, but what the request would put on them makes each too large. */
  | { is: SizeViolation };

/** With this many servers to choose from for each waiting call, two allocators seldom pick the same one. */
export const SPREAD_PER_CALL = 8;
/** One race may be lost to the game's own update, which is no reason to leave Agones's order. */
const LOST_RACES_BEFORE_SPREADING = 2;
const SPREAD_GROWTH_PER_LOST_RACE = 4;
/** On a shortlist, reading each server's labels is quicker than looking up each term of a selector. */
const ANY_LABELS = { matchLabels: {}, matchExpressions: [] };

function pickServer(search: Search, input: AllocationInput, lostRaces: number): GameServer | undefined {
  const { scheduling, spread, selectors } = input;
  if (scheduling === "Distributed" && search.priorities.length === 0) return pickAtRandom(search);
  // Requests that can share a server must all pick the same one, even while it is Ready. The loser of the race then
  // finds it Allocated, and joins it.
  const sharesServers = selectors.some(({ state }) => state === "Allocated");
  const isContended = spread !== undefined || lostRaces >= LOST_RACES_BEFORE_SPREADING;
  if (sharesServers || !isContended) return pickBest(search);
  return pickNearBest(search, (spread ?? SPREAD_PER_CALL) * SPREAD_GROWTH_PER_LOST_RACE ** lostRaces);
}

function allocateServer(server: GameServer, input: AllocationInput): Decision<AllocationResult> {
  const { labels, annotations, claimWithinMs } = input;
  const { events, skipped } = effectOfActions(server, input);
  const details = {
    ...(labels && { labels }),
    ...(annotations && { annotations }),
    // On a re-allocation, a claim that ran out would end the match that is being played.
    ...(claimWithinMs !== undefined && server.state === "Ready" && { claimWithinMs }),
    ...(skipped.length > 0 && { skipped }),
  };
  return {
    events: [{ type: "Allocated", entity: server.key, via: "allocator", ...details }, ...events],
    dependsOn: eligibilityDependsOn(server),
    result: { is: "allocated", server: server.key },
  };
}

function findAndAllocate(
  state: StateView,
  input: AllocationInput,
  { random, attempt }: DecisionContext,
  budget: StepBudget,
): Decision<AllocationResult> {
  const { namespace, scheduling, priorities = [], among: shortlist } = input;
  const loads = state.index(nodeLoads);
  const loadOf = (nodeName: string) => (scheduling === "Packed" ? loads.of(nodeName) : NO_LOAD);
  const eligibility = state.index(eligibilityCache);
  const index = shortlist ? indexShortlist(state, shortlist, budget) : state.index(candidateIndex);
  const matcher = new RequestMatcher(input, budget);

  function findServer(selectors: readonly ServerSelector[], levels: readonly Eligibility[]): GameServer | undefined {
    for (const selector of selectors) {
      const allGroups = index.groupsFor(namespace, selector.state, shortlist ? ANY_LABELS : selector, budget);
      if (allGroups.length === 0) continue;
      const { bounds, accepts } = matcher.forSelector(selector);
      for (const level of levels) {
        const groups = allGroups.filter((group) => eligibility.of(state, group) === level);
        if (groups.length === 0) continue;
        const server = pickServer({ groups, bounds, accepts, priorities, loadOf, random, budget }, input, attempt);
        if (server) return server;
      }
    }
    return undefined;
  }

  let server = findServer(input.selectors, ELIGIBLE_LEVELS);
  if (!server) return { events: [], result: { is: matcher.lastSizeViolation ?? "noCapacity" } };
  const otherSide = otherSideOf(state, server);
  if (otherSide?.isDue(random)) {
    // The share is no reason to put a match on a node that is in doubt.
    const levels = levelsAsGoodAs(eligibilityOf(state, server));
    server = findServer(selectorsWithin(otherSide.set, input.selectors), levels) ?? server;
  }
  budget.spend(stepsOfActions(server, input));
  return allocateServer(server, input);
}

/** The rule's decision, within a budget. The budget can cut the search short, but never changes its result. */
export const decideAllocation = unlessAdopting({ is: "noCapacity" }, findAndAllocate);

export const allocate: Rule<AllocationInput, AllocationResult> = {
  name: "allocate",
  version: 3,
  logsInput: true,
  decide: (state, input, context) => decideAllocation(state, input, context, new StepBudget()),
};
