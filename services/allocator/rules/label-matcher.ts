// Matches labels against a selector, at a cost for each server that does not grow with the selector's length.
import { type LabelSelector, matchesLabels } from "../../../shared/agones/selectors.ts";
import type { StringMap } from "../../../shared/agones/specs.ts";
import type { StepBudget } from "./step-budget.ts";

/** Up to this many terms, reading the selector for each server is quicker than compiling it. */
const MAX_UNCOMPILED_TERMS = 16;
const STEPS_TO_COMPILE_TERM = 4;

type LabelMatcher = (labels: StringMap) => boolean;

/** Everything that a selector says about one label key. */
interface KeyConstraint {
  isRequired: boolean;
  isForbidden: boolean;
  /** The value must be in each of these. */
  in: Set<string>[];
  /** The value must be in none of these. */
  notIn: Set<string>[];
}

interface CompiledSelector {
  constraints: Map<string, KeyConstraint>;
  requiredKeyCount: number;
}

const compiledSelectors = new WeakMap<LabelSelector, CompiledSelector>();

const countTerms = ({ matchLabels, matchExpressions }: LabelSelector): number =>
  matchExpressions.reduce((sum, { values }) => sum + 1 + values.length, Object.keys(matchLabels).length);

function compile({ matchLabels, matchExpressions }: LabelSelector): CompiledSelector {
  const constraints = new Map<string, KeyConstraint>();
  const equalities = Object.entries(matchLabels).map(([key, value]) => ({ key, operator: "In", values: [value] }));
  for (const { key, operator, values } of [...equalities, ...matchExpressions]) {
    const constraint = constraints.get(key) ?? { isRequired: false, isForbidden: false, in: [], notIn: [] };
    constraints.set(key, constraint);
    if (operator === "In" || operator === "Exists") constraint.isRequired = true;
    if (operator === "DoesNotExist") constraint.isForbidden = true;
    if (operator === "In") constraint.in.push(new Set(values));
    if (operator === "NotIn") constraint.notIn.push(new Set(values));
  }
  const requiredKeyCount = [...constraints.values()].filter(({ isRequired }) => isRequired).length;
  return { constraints, requiredKeyCount };
}

/** Walks the server's labels, and not the selector's terms. */
function satisfies(selector: CompiledSelector, labels: StringMap, budget: StepBudget): boolean {
  const keys = Object.keys(labels);
  budget.spend(keys.length);
  let requiredKeysFound = 0;
  for (const key of keys) {
    const constraint = selector.constraints.get(key);
    if (!constraint) continue;
    budget.spend(constraint.in.length + constraint.notIn.length);
    const hasValue = (values: Set<string>) => values.has(labels[key] as string);
    if (constraint.isForbidden || !constraint.in.every(hasValue) || constraint.notIn.some(hasValue)) return false;
    if (constraint.isRequired) requiredKeysFound += 1;
  }
  return requiredKeysFound === selector.requiredKeyCount;
}

function compiledMatcher(selector: CompiledSelector, budget: StepBudget): LabelMatcher {
  // The servers of one set share a single labels object and are neighbours in the index, so the last result is reused.
  let lastLabels: StringMap | undefined;
  let lastResult = false;
  return (labels) => {
    budget.spend(1);
    if (labels !== lastLabels) lastResult = satisfies(selector, labels, budget);
    lastLabels = labels;
    return lastResult;
  };
}

/** Makes a function that gives the same results as `matchesLabels`. */
export function labelMatcher(selector: LabelSelector, budget: StepBudget): LabelMatcher {
  const cached = compiledSelectors.get(selector);
  if (cached) return compiledMatcher(cached, budget);

  const terms = countTerms(selector);
  if (terms <= MAX_UNCOMPILED_TERMS) {
    return (labels) => {
      budget.spend(1 + terms);
      return matchesLabels(selector, labels);
    };
  }

  budget.spend(terms * STEPS_TO_COMPILE_TERM);
  const compiled = compile(selector);
  compiledSelectors.set(selector, compiled);
  return compiledMatcher(compiled, budget);
}
