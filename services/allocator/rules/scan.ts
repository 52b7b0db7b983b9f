// The slow path, for a request whose search is too long to make in one go. A scan reads the candidates one by one,
// pausing so that other requests can be served, and returns a shortlist of the best. The state moves on during the
// pauses, so the allocation rule then chooses from the shortlist, using the state of that moment.
import type { GameServer } from "../../../shared/domain/entities.ts";
import { type NodeLoad, nodeLoads } from "../../../shared/domain/indexes.ts";
import type { EntityKey } from "../../../shared/domain/keys.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import type { Random } from "../../../shared/support/random.ts";
import { candidateIndex } from "./candidate-index.ts";
import { ELIGIBLE_LEVELS, eligibilityCache } from "./eligibility.ts";
import { RequestMatcher } from "./filters.ts";
import type { AllocationInput, ServerSelector } from "./input.ts";
import { BY_NAME, byPriorities } from "./measures.ts";
import { binarySearch } from "./node-candidates.ts";
import { otherSideOf, selectorsWithin } from "./revision-share.ts";
import { fullestFirst, NO_LOAD } from "./selection.ts";
import type { SizeViolation } from "./size-limits.ts";
import { STEPS_PER_DRAW, type StepBudget } from "./step-budget.ts";

/** Long enough that requests which were scanned side by side each find a server on it. */
const SHORTLIST_LENGTH = 64;
/** The work that is done between two pauses. */
export const STEPS_PER_SLICE = 40_000;
/** The limit for all the scans of one attempt to allocate. */
export const MAX_SCAN_STEPS = 50_000_000;

export type ScanResult = { is: "shortlist"; among: EntityKey[] } | { is: "noCapacity" | SizeViolation | "tooMuchWork" };

/** A server with what it is ranked by, in the order of these fields. Its priorities and its name come last. */
interface RankedServer {
  server: GameServer;
  /** An index into `ELIGIBLE_LEVELS`. */
  eligibilityRank: number;
  load: NodeLoad;
  /** A random number if the request takes any match, and otherwise 0. */
  randomRank: number;
}

/** Yields wherever it may be paused. `budget` must have no limit of its own. */
export function* scanForShortlist(
  state: StateView,
  input: AllocationInput,
  random: Random,
  budget: StepBudget,
): Generator<void, ScanResult> {
  const { namespace, scheduling, priorities = [] } = input;
  const matcher = new RequestMatcher(input, budget);
  const order = byPriorities(priorities);
  const takesAnyMatch = scheduling === "Distributed" && priorities.length === 0;
  let pauseAtSteps = budget.spent + STEPS_PER_SLICE;

  function drawRandomRank(): number {
    if (!takesAnyMatch) return 0;
    budget.spend(STEPS_PER_DRAW);
    return random.below(2 ** 30);
  }

  function compare(a: RankedServer, b: RankedServer): number {
    budget.spend(order.steps);
    return (
      a.eligibilityRank - b.eligibilityRank ||
      fullestFirst(a.load, b.load) ||
      a.randomRank - b.randomRank ||
      order.compare(a.server, b.server)
    );
  }

  function* shortlistFor(selector: ServerSelector): Generator<void, RankedServer[]> {
    const { accepts } = matcher.forSelector(selector);
    const shortlist: RankedServer[] = [];
    // What is read from an index is copied, because the index changes during a pause.
    const groups = [...state.index(candidateIndex).groupsFor(namespace, selector.state, selector, budget)];
    for (const group of groups) {
      // The group may have been emptied during a pause.
      if (group.size === 0) continue;
      const eligibility = state.index(eligibilityCache).of(state, group);
      if (eligibility === "ineligible") continue;
      const eligibilityRank = ELIGIBLE_LEVELS.indexOf(eligibility);
      const load = scheduling === "Packed" ? { ...state.index(nodeLoads).of(group.nodeName) } : NO_LOAD;

      for (const { server } of [...group.sorted(BY_NAME, budget)]) {
        if (budget.spent >= pauseAtSteps) {
          if (budget.spent > MAX_SCAN_STEPS) return [];
          yield;
          pauseAtSteps = budget.spent + STEPS_PER_SLICE;
        }
        // Once the shortlist is full, a server's rank is checked before the filters, as it rules most out more cheaply.
        const lastOfFullList = shortlist[SHORTLIST_LENGTH - 1];
        if (!lastOfFullList && !accepts(server)) continue;
        const ranked = { server, eligibilityRank, load, randomRank: drawRandomRank() };
        if (lastOfFullList && (compare(ranked, lastOfFullList) > 0 || !accepts(server))) continue;
        const index = binarySearch(shortlist, (other) => compare(other, ranked) > 0);
        shortlist.splice(index, 0, ranked);
        shortlist.splice(SHORTLIST_LENGTH);
      }
    }
    return shortlist;
  }

  /** The shortlist of the first selector that has one. */
  function* firstShortlist(selectors: readonly ServerSelector[]): Generator<void, GameServer[]> {
    for (const selector of selectors) {
      const shortlist = yield* shortlistFor(selector);
      if (shortlist.length > 0 || budget.spent > MAX_SCAN_STEPS) return shortlist.map(({ server }) => server);
      if (budget.spent >= pauseAtSteps) {
        yield;
        pauseAtSteps = budget.spent + STEPS_PER_SLICE;
      }
    }
    return [];
  }

  const shortlist = yield* firstShortlist(input.selectors);
  const [best] = shortlist;
  if (!best) return { is: budget.spent > MAX_SCAN_STEPS ? "tooMuchWork" : (matcher.lastSizeViolation ?? "noCapacity") };
  // The rule needs both sides of a split fleet to choose from.
  const otherSide = otherSideOf(state, best);
  if (otherSide) shortlist.push(...(yield* firstShortlist(selectorsWithin(otherSide.set, input.selectors))));
  return { is: "shortlist", among: [...new Set(shortlist.map(({ key }) => key))] };
}
