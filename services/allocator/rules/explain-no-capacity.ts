// Tells a caller why no server matched, by counting how many servers each filter rejected.
// Each server is counted once, at one of the filters that it fails.
import type { StateView } from "../../../shared/domain/state.ts";
import { quoted } from "./actions.ts";
import { candidateIndex } from "./candidate-index.ts";
import { eligibilityOf } from "./eligibility.ts";
import { actionFilters, type Filter, LABEL_FILTER_NAME, selectorFilters } from "./filters.ts";
import type { AllocationInput, ServerSelector } from "./input.ts";
import { rangeFinder, serverAt } from "./node-candidates.ts";
import { sizeChecker } from "./size-limits.ts";
import { StepBudget, unlessExhausted } from "./step-budget.ts";

/** The explanation travels in a gRPC trailer, where escaping may triple its length and clients allow 8 KiB. */
export const MAX_EXPLANATION_LENGTH = 1_500;
const MAX_SELECTORS_EXPLAINED = 8;
/**
 * The most servers that are read for one selector. If there are more, those that the index can rule out are counted
 * first, so a server may be counted at a filter that is not the first one it fails.
 */
const MAX_SERVERS_EXAMINED = 250;

const STATE_FILTER_NAME = "state";
const ELIGIBILITY_FILTER_NAME = "address or pod standing";

/** Every check that the allocation rule makes of a server in the right state. */
function allFilters(state: StateView, input: AllocationInput, selector: ServerSelector, budget: StepBudget): Filter[] {
  const checkSize = sizeChecker(input, budget);
  return [
    ...selectorFilters(selector, budget),
    { name: ELIGIBILITY_FILTER_NAME, bounds: [], passes: (server) => eligibilityOf(state, server) !== "ineligible" },
    ...actionFilters(input, budget),
    { name: "annotation size", bounds: [], passes: (server) => checkSize(server) !== "annotationsTooLarge" },
    { name: "server size", bounds: [], passes: (server) => checkSize(server) === undefined },
  ];
}

function explainSelector(state: StateView, input: AllocationInput, selector: ServerSelector, budget: StepBudget) {
  const index = state.index(candidateIndex);
  const filters = allFilters(state, input, selector, budget);
  // Every name is entered now, so that the counts are listed in the order of the filters.
  const filterNames = [STATE_FILTER_NAME, ...filters.map(({ name }) => name)];
  const rejections = new Map(filterNames.map((name) => [name, 0]));
  const reject = (name: string, count: number) => rejections.set(name, (rejections.get(name) ?? 0) + count);

  const groups = index.groupsFor(input.namespace, selector.state, selector, budget);
  const serversInState = index.candidateCount(input.namespace, selector.state);
  const serversInGroups = groups.reduce((sum, { size }) => sum + size, 0);
  reject(STATE_FILTER_NAME, index.serverCount(input.namespace) - serversInState);
  reject(LABEL_FILTER_NAME, serversInState - serversInGroups);

  const areTooManyToExamine = serversInGroups > MAX_SERVERS_EXAMINED;
  const rangeOf = rangeFinder(areTooManyToExamine ? filters.flatMap(({ bounds }) => bounds) : [], budget);
  let examined = 0;
  let unexamined = 0;
  let matching = 0;
  for (const group of groups) {
    budget.spend(filters.length);
    if (areTooManyToExamine && eligibilityOf(state, group.representative) === "ineligible") {
      reject(ELIGIBILITY_FILTER_NAME, group.size);
      continue;
    }
    const range = rangeOf(group);
    const narrowedBy = filters.find(({ bounds }) => range.bound && bounds.includes(range.bound));
    if (narrowedBy) reject(narrowedBy.name, group.size - range.size);

    const toExamine = Math.min(MAX_SERVERS_EXAMINED - examined, range.size);
    examined += toExamine;
    unexamined += range.size - toExamine;
    for (let offset = 0; offset < toExamine; offset++) {
      const failed = filters.find(({ passes }) => !passes(serverAt(range, offset)));
      if (failed) reject(failed.name, 1);
      else matching += 1;
    }
  }

  const parts = [...rejections].filter(([, count]) => count > 0).map(([name, count]) => `${count} at ${name}`);
  if (unexamined > 0) parts.push(`${unexamined} not examined`);
  // The state may have moved on since the refusal.
  if (matching > 0) parts.push(`${matching} matching by now`);
  return parts.join(", ");
}

/** Returns one line of printable ASCII, which holds no list value. It explains fewer selectors if `budget` runs out. */
export function explainNoCapacity(state: StateView, input: AllocationInput, budget = new StepBudget()): string {
  const { namespace, selectors } = input;
  const serverCount = state.index(candidateIndex).serverCount(namespace);
  if (serverCount === 0) return `namespace ${quoted(namespace)} has no servers`;

  const parts: string[] = [];
  for (const selector of selectors.slice(0, MAX_SELECTORS_EXPLAINED)) {
    const rejections = unlessExhausted(() => explainSelector(state, input, selector, budget), undefined);
    if (rejections === undefined) break;
    parts.push(`selector ${parts.length + 1} (${selector.state}) lost ${rejections}`);
  }
  if (parts.length === 0) parts.push("none matched, and it would take too long to count why");
  else if (selectors.length > parts.length) parts.push(`${selectors.length - parts.length} more not shown`);

  const line = `of ${serverCount} ${serverCount === 1 ? "server" : "servers"}, ${parts.join("; ")}`;
  return line.length > MAX_EXPLANATION_LENGTH ? `${line.slice(0, MAX_EXPLANATION_LENGTH - 3)}...` : line;
}
