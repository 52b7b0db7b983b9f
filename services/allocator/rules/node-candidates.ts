// The lowest level of the candidate index: the candidates on one node, kept sorted so that binary search can find
// those that are within a request's bounds.
import type { Priority } from "../../../shared/agones/specs.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import type { EntityKey } from "../../../shared/domain/keys.ts";
import { type Bound, BY_NAME, byMeasure, byPriorities, compareToBound, type SortOrder } from "./measures.ts";
import { STEPS_PER_MEASURE, type StepBudget } from "./step-budget.ts";

/** A server in the index. All the lists that hold it share this object, so most changes to it touch none of them. */
export interface Candidate {
  /** A copy of the server's key, so that a search by name reads no server. */
  key: EntityKey;
  server: GameServer;
}

/**
 * Requests choose the sort orders, and every later change to a server has to maintain them. So only the newest are
 * cached, as many as cost the same as 12 orders of one priority each. An evicted one is sorted again when it is needed.
 */
const MAX_STEPS_OF_CACHED_ORDERS = 12 * (1 + STEPS_PER_MEASURE);

/** Each of these bounds needs a sort order of its own on every node. Further bounds are checked server by server. */
const MAX_INDEXED_BOUNDS = 4;

/** How many comparisons a binary search makes among `size` items. */
export const binarySearchDepth = (size: number): number => 32 - Math.clz32(size);

/** The first index at which `isReached` holds, or else the length. It must hold for all later items too. */
export function binarySearch<T>(items: readonly T[], isReached: (item: T) => boolean): number {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isReached(items[middle] as T)) high = middle;
    else low = middle + 1;
  }
  return low;
}

interface SortedList {
  order: SortOrder;
  candidates: Candidate[];
}

function indexIn({ order, candidates }: SortedList, { key, server }: Candidate): number {
  if (order === BY_NAME) return binarySearch(candidates, (other) => other.key >= key);
  return binarySearch(candidates, (other) => order.compare(other.server, server) >= 0);
}

/** Candidates that have the same state and placement key. They are on one node, and are all equally eligible. */
export class NodeCandidates {
  readonly placementKey: string;
  readonly nodeName: string;
  readonly #byName: SortedList = { order: BY_NAME, candidates: [] };
  /** The same candidates in other orders, by the order's id. The oldest comes first. */
  #cachedLists: Map<string, SortedList> | undefined;

  constructor(placementKey: string, nodeName: string) {
    this.placementKey = placementKey;
    this.nodeName = nodeName;
  }

  get size(): number {
    return this.#byName.candidates.length;
  }

  /** One of the servers, which can stand for all of them in a check of eligibility. */
  get representative(): GameServer {
    return (this.#byName.candidates[0] as Candidate).server;
  }

  add(candidate: Candidate): void {
    for (const list of this.#lists()) list.candidates.splice(indexIn(list, candidate), 0, candidate);
  }

  remove(candidate: Candidate): void {
    for (const list of this.#lists()) list.candidates.splice(indexIn(list, candidate), 1);
  }

  sorted(order: SortOrder, budget: StepBudget): readonly Candidate[] {
    budget.spend(order.steps);
    if (order.id === BY_NAME.id || this.size === 1) return this.#byName.candidates;
    const cached = this.#cachedLists?.get(order.id);
    if (cached) return cached.candidates;

    budget.spend(this.size * binarySearchDepth(this.size) * order.steps);
    const candidates = [...this.#byName.candidates].sort((a, b) => order.compare(a.server, b.server));
    if (order.steps <= MAX_STEPS_OF_CACHED_ORDERS) this.#cache({ order, candidates });
    return candidates;
  }

  #lists(): SortedList[] {
    return this.#cachedLists ? [this.#byName, ...this.#cachedLists.values()] : [this.#byName];
  }

  /** Adds a list to the cache, and evicts the oldest ones that no longer fit. */
  #cache(list: SortedList): void {
    this.#cachedLists ??= new Map();
    this.#cachedLists.set(list.order.id, list);
    const newestFirst = [...this.#cachedLists.values()].reverse();
    let steps = 0;
    for (const { order } of newestFirst) {
      steps += order.steps;
      if (steps > MAX_STEPS_OF_CACHED_ORDERS) this.#cachedLists.delete(order.id);
    }
  }
}

/** A run of consecutive candidates in one of a node's sorted lists. */
export interface CandidateRange {
  candidates: readonly Candidate[];
  start: number;
  size: number;
  /** Whether it is sorted by the request's priorities, and then by name. */
  isInPriorityOrder: boolean;
  /** The bound that the node's other candidates are outside of. */
  bound?: Bound;
}

export const serverAt = ({ candidates, start }: CandidateRange, offset: number): GameServer =>
  (candidates[start + offset] as Candidate).server;

export const serversIn = ({ candidates, start, size }: CandidateRange): GameServer[] =>
  candidates.slice(start, start + size).map(({ server }) => server);

/** A range that is not in priority order must be read to its end, so it has to be much shorter to be worth using. */
const costToRead = ({ size, isInPriorityOrder }: CandidateRange): number => (isInPriorityOrder ? size : size * 2);

/**
 * Makes a function that narrows a node's candidates to one range, using the bound that leaves the least to read.
 * The range holds every candidate that is within all the bounds, and may hold others.
 */
export function rangeFinder(
  bounds: Bound[],
  budget: StepBudget,
  priorities: readonly Priority[] = [],
): (group: NodeCandidates) => CandidateRange {
  const priorityOrder = byPriorities(priorities);
  const firstPriority = priorities[0];
  budget.spend(priorityOrder.steps + bounds.length);

  const lookups = bounds.slice(0, MAX_INDEXED_BOUNDS).map((bound) => {
    // The priority order is sorted by its first priority, so a bound on that same measure needs no other order.
    const isOnFirstPriority =
      bound.of === "available" && bound.type === firstPriority?.type && bound.key === firstPriority.key;
    if (isOnFirstPriority) return { bound, order: priorityOrder, direction: firstPriority.order };
    return { bound, order: byMeasure(bound), direction: "Ascending" as const };
  });

  return (group) => {
    const all = group.sorted(priorityOrder, budget);
    let best: CandidateRange = { candidates: all, start: 0, size: group.size, isInPriorityOrder: true };
    for (const { bound, order, direction } of lookups) {
      const candidates = group.sorted(order, budget);
      budget.spend(STEPS_PER_MEASURE * binarySearchDepth(group.size));
      const start = binarySearch(candidates, ({ server }) => compareToBound(server, bound, direction) >= 0);
      const end = binarySearch(candidates, ({ server }) => compareToBound(server, bound, direction) > 0);
      const range = { candidates, start, size: end - start, isInPriorityOrder: order === priorityOrder, bound };
      if (costToRead(range) < costToRead(best)) best = range;
      if (best.size === 0) break;
    }
    return best;
  };
}
