// The three ways to choose one of the servers that a request accepts: the best, any, or one that is nearly the best.
import type { Priority } from "../../../shared/agones/specs.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import type { NodeLoad } from "../../../shared/domain/indexes.ts";
import { compareByPriorities, freeCapacity } from "../../../shared/domain/server-order.ts";
import type { Random } from "../../../shared/support/random.ts";
import { type Bound, byPriorities } from "./measures.ts";
import {
  binarySearchDepth,
  type CandidateRange,
  type NodeCandidates,
  rangeFinder,
  serverAt,
  serversIn,
} from "./node-candidates.ts";
import { STEPS_PER_DRAW, type StepBudget } from "./step-budget.ts";

export interface Search {
  groups: NodeCandidates[];
  /** Every server that `accepts` passes is within these. */
  bounds: Bound[];
  accepts(server: GameServer): boolean;
  priorities: Priority[];
  /** Gives the same for every node if load plays no part. */
  loadOf(nodeName: string): NodeLoad;
  random: Random;
  budget: StepBudget;
}

/** If this many random draws all miss, matches are rare, and it is quicker to list them. */
const MAX_DRAWS = 16;
/** Most searches end within this many tiers, which are found without sorting the other nodes. */
const TIERS_BEFORE_SORTING = 4;

export const NO_LOAD: NodeLoad = { ready: 0, allocated: 0 };

export const fullestFirst = (a: NodeLoad, b: NodeLoad): number => b.allocated - a.allocated || b.ready - a.ready;

/** Yields the groups in tiers, starting with the fullest nodes. The nodes of one tier have the same load. */
function* tiersByLoad({ groups, loadOf, budget }: Search): Generator<NodeCandidates[]> {
  budget.spend(groups.length);
  let remaining = groups.map((group) => ({ group, load: loadOf(group.nodeName) }));
  for (let count = 0; count < TIERS_BEFORE_SORTING && remaining.length > 0; count++) {
    const fullest = remaining.reduce((best, next) => (fullestFirst(next.load, best.load) < 0 ? next : best)).load;
    yield remaining.filter(({ load }) => fullestFirst(load, fullest) === 0).map(({ group }) => group);
    remaining = remaining.filter(({ load }) => fullestFirst(load, fullest) !== 0);
  }

  budget.spend(remaining.length * binarySearchDepth(remaining.length));
  remaining.sort((a, b) => fullestFirst(a.load, b.load));
  let tier: NodeCandidates[] = [];
  for (const [index, { group, load }] of remaining.entries()) {
    tier.push(group);
    const next = remaining[index + 1];
    const isLastOfTier = !next || fullestFirst(next.load, load) !== 0;
    if (isLastOfTier) {
      yield tier;
      tier = [];
    }
  }
}

/** Uses Agones's order: the node's count of Allocated servers, then of Ready ones, then priorities, then name. */
export function pickBest(search: Search): GameServer | undefined {
  const { bounds, accepts, priorities, budget } = search;
  const rangeOf = rangeFinder(bounds, budget, priorities);
  const order = byPriorities(priorities);
  for (const tier of tiersByLoad(search)) {
    let best: GameServer | undefined;
    for (const range of tier.map(rangeOf)) {
      for (let offset = 0; offset < range.size; offset++) {
        const server = serverAt(range, offset);
        if (best) budget.spend(order.steps);
        const isWorse = best !== undefined && order.compare(server, best) > 0;
        // In priority order, the rest of the range is worse still.
        if (isWorse && range.isInPriorityOrder) break;
        if (!isWorse && accepts(server)) best = server;
      }
    }
    if (best) return best;
  }
  return undefined;
}

/** Each acceptable server is as likely as any other. */
export function pickAtRandom(search: Search): GameServer | undefined {
  const rangeOf = rangeFinder(search.bounds, search.budget);
  return drawFrom(search.groups.map(rangeOf), search);
}

/**
 * Picks at random among servers whose priorities equal those of the best one, so that allocators seldom collide.
 * It draws from the fullest nodes that have `spread` candidates between them, and moves on if none is acceptable.
 */
export function pickNearBest(fullSearch: Search, spread: number): GameServer | undefined {
  const best = pickBest(fullSearch);
  if (!best) return undefined;
  const search = restrictToTies(fullSearch, best);
  const rangeOf = rangeFinder(search.bounds, search.budget, search.priorities);
  let ranges: CandidateRange[] = [];
  let candidateCount = 0;
  for (const tier of tiersByLoad(search)) {
    for (const group of tier) {
      const range = rangeOf(group);
      ranges.push(range);
      candidateCount += range.size;
      if (candidateCount < spread) continue;
      const server = drawFrom(ranges, search);
      if (server) return server;
      ranges = [];
      candidateCount = 0;
    }
  }
  return drawFrom(ranges, search);
}

/** Restricts a search to the servers that its priorities rank the same as `best`. */
function restrictToTies(search: Search, best: GameServer): Search {
  const { priorities, bounds, accepts, budget } = search;
  const { steps } = byPriorities(priorities);
  // A bound on the first priority lets the index skip most of the other servers.
  const tieBounds = priorities.slice(0, 1).flatMap(({ type, key }): Bound[] => {
    const available = freeCapacity(best, { type, key });
    return available === undefined ? [] : [{ type, key, of: "available", min: available, max: available }];
  });
  return {
    ...search,
    bounds: [...tieBounds, ...bounds],
    accepts(server) {
      budget.spend(steps);
      return compareByPriorities(server, best, priorities) === 0 && accepts(server);
    },
  };
}

function drawFrom(ranges: CandidateRange[], { accepts, random, budget }: Search): GameServer | undefined {
  budget.spend(ranges.length);
  const size = ranges.reduce((sum, range) => sum + range.size, 0);
  for (let draw = 0; draw < Math.min(MAX_DRAWS, size); draw++) {
    budget.spend(STEPS_PER_DRAW);
    const server = serverAcross(ranges, random.below(size));
    if (server && accepts(server)) return server;
  }
  const matches = ranges.flatMap((range) => serversIn(range).filter(accepts));
  return matches.length === 0 ? undefined : matches[random.below(matches.length)];
}

/** The server at `index`, counting through the ranges as if they were one list. */
function serverAcross(ranges: CandidateRange[], index: number): GameServer | undefined {
  let offset = index;
  for (const range of ranges) {
    if (offset < range.size) return serverAt(range, offset);
    offset -= range.size;
  }
  return undefined;
}
