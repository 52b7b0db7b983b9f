// The checks that a request makes of each server. The search and the explanation of a refusal both use these.
import type { Priority } from "../../../shared/agones/specs.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import type { Int64 } from "../../../shared/support/int64.ts";
import { getOwn } from "../../../shared/support/records.ts";
import { effectOfActions, entriesByName, quoted, stepsOfActions } from "./actions.ts";
import type { AllocationInput, CounterFilter, ServerSelector } from "./input.ts";
import { labelMatcher } from "./label-matcher.ts";
import { type Bound, isWithin } from "./measures.ts";
import { type SizeViolation, sizeChecker } from "./size-limits.ts";
import { STEPS_PER_MEASURE, type StepBudget } from "./step-budget.ts";

const STEPS_TO_MAKE_FILTER = 20;
const LIST_VALUES_SEARCHED_PER_STEP = 4;

export const LABEL_FILTER_NAME = "labels";

export interface Filter {
  /** The caller sees this in the explanation of a refusal. */
  name: string;
  passes(server: GameServer): boolean;
  /** Every server that passes is within these, so the index can skip the others without reading them. */
  bounds: Bound[];
}

const between = (min: Int64 | undefined, max: Int64 | undefined) => ({
  min: BigInt(min ?? 0),
  ...(max !== undefined && { max: BigInt(max) }),
});

function boundsOf(type: Priority["type"], key: string, limits: CounterFilter): Bound[] {
  const { minCount, maxCount, minAvailable, maxAvailable } = limits;
  const available: Bound = { type, key, of: "available", ...between(minAvailable, maxAvailable) };
  if (minCount === undefined && maxCount === undefined) return [available];
  return [available, { type, key, of: "count", ...between(minCount, maxCount) }];
}

function counterOrListFilter(
  type: Priority["type"],
  key: string,
  limits: CounterFilter,
  budget: StepBudget,
  requiredValue?: string,
): Filter {
  budget.spend(STEPS_TO_MAKE_FILTER);
  const bounds = boundsOf(type, key, limits);
  return {
    name: `${type.toLowerCase()} ${quoted(key)}`,
    bounds,
    passes(server) {
      // The value is checked first, because few servers hold it, and the index has applied the bounds already.
      if (requiredValue !== undefined) {
        const values = getOwn(server.lists, key)?.values ?? [];
        budget.spend(STEPS_PER_MEASURE + Math.ceil(values.length / LIST_VALUES_SEARCHED_PER_STEP));
        if (!values.includes(requiredValue)) return false;
      }
      budget.spend(STEPS_PER_MEASURE * bounds.length);
      return bounds.every((bound) => isWithin(server, bound));
    },
  };
}

export function selectorFilters(selector: ServerSelector, budget: StepBudget): Filter[] {
  budget.spend(STEPS_TO_MAKE_FILTER);
  const matches = labelMatcher(selector, budget);
  return [
    { name: LABEL_FILTER_NAME, bounds: [], passes: (server) => matches(server.labels) },
    ...entriesByName(selector.counters).map(([key, filter]) => counterOrListFilter("Counter", key, filter, budget)),
    ...entriesByName(selector.lists).map(([key, filter]) =>
      counterOrListFilter("List", key, filter, budget, filter.containsValue),
    ),
  ];
}

/** What a counter needs for its action to succeed in full. Lists give no bound: a full one accepts a value it holds. */
function boundsOfActions({ counters }: AllocationInput): Bound[] {
  return entriesByName(counters).flatMap(([key, { action, amount, capacity }]): Bound[] => {
    if (action === undefined || capacity !== undefined) return [];
    return [{ type: "Counter", key, of: action === "Decrement" ? "count" : "available", min: BigInt(amount ?? 0) }];
  });
}

/** An all-or-nothing request accepts only a server on which every action succeeds in full. */
export function actionFilters(input: AllocationInput, budget: StepBudget): Filter[] {
  if (!input.allOrNothing) return [];
  const passes = (server: GameServer): boolean => {
    budget.spend(stepsOfActions(server, input));
    const { clipped, skipped } = effectOfActions(server, input);
    return !clipped && skipped.length === 0;
  };
  return [{ name: "all-or-nothing", bounds: boundsOfActions(input), passes }];
}

/** Checks servers against one request. The caller checks their state and their eligibility. */
export class RequestMatcher {
  /** The limit that ruled out the last server to fail on its size alone. */
  lastSizeViolation: SizeViolation | undefined;
  readonly #budget: StepBudget;
  readonly #actionFilters: Filter[];
  readonly #checkSize: (server: GameServer) => SizeViolation | undefined;

  constructor(input: AllocationInput, budget: StepBudget) {
    this.#budget = budget;
    this.#actionFilters = actionFilters(input, budget);
    this.#checkSize = sizeChecker(input, budget);
  }

  forSelector(selector: ServerSelector): { bounds: Bound[]; accepts(server: GameServer): boolean } {
    const filters = [...selectorFilters(selector, this.#budget), ...this.#actionFilters];
    const accepts = (server: GameServer): boolean => {
      for (const { passes } of filters) {
        if (!passes(server)) return false;
      }
      // A server that would grow too large is skipped, so that one at the head of the order cannot fail every request.
      const violation = this.#checkSize(server);
      if (violation) this.lastSizeViolation = violation;
      return violation === undefined;
    };
    return { bounds: filters.flatMap((filter) => filter.bounds), accepts };
  }
}

/** Whether a request would accept the server, leaving aside the server's eligibility and its size. */
export function matchesRequest(server: GameServer, input: AllocationInput, budget: StepBudget): boolean {
  const passes = (filter: Filter) => filter.passes(server);
  const matchesSelector = (selector: ServerSelector): boolean => {
    if (selector.state !== server.state) return false;
    // Most servers fail on their labels, so those are checked before any filter is made.
    if (!labelMatcher(selector, budget)(server.labels)) return false;
    return selectorFilters(selector, budget).every(passes);
  };
  budget.spend(input.selectors.length);
  if (server.namespace !== input.namespace) return false;
  return input.selectors.some(matchesSelector) && actionFilters(input, budget).every(passes);
}
