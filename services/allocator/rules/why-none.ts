// Tells a refused caller where the servers fell. Each server is counted once, at a filter that it fails.
import type { StateView } from "../../../shared/domain/state.ts";
import { quoted } from "./actions.ts";
import { actionFilters, type Filter, LABELS, selectorFilters } from "./filters.ts";
import type { AllocationInput, ServerSelector } from "./input.ts";
import { offers } from "./offers.ts";
import { roomCheck } from "./room.ts";
import { narrowing, serverAt } from "./spans.ts";
import { standingOf } from "./standing.ts";
import { unlessExhausted, Work } from "./work.ts";

/** It travels in a gRPC trailer, where escaping may triple it and clients allow 8 KiB. */
export const MAX_EXPLANATION_LENGTH = 1_500;
const MAX_SELECTORS_EXPLAINED = 8;
/** For each selector. Among more servers than this, what an index can tell comes before the order of the filters. */
const MAX_EXAMINED = 250;

const STANDING = "address or pod standing";

function explainSelector(state: StateView, input: AllocationInput, selector: ServerSelector, work: Work): string {
  const lackOf = roomCheck(input, work);
  const index = state.index(offers);
  const filters: Filter[] = [
    ...selectorFilters(selector, work),
    { name: STANDING, bounds: [], passes: (server) => standingOf(state, server) !== "never" },
    ...actionFilters(input, work),
    { name: "annotation size", bounds: [], passes: (server) => lackOf(server) !== "annotationsTooLarge" },
    { name: "server size", bounds: [], passes: (server) => lackOf(server) === undefined },
  ];
  const fallen = new Map(["state", ...filters.map(({ name }) => name)].map((name) => [name, 0]));
  const fall = (name: string, count: number) => fallen.set(name, (fallen.get(name) ?? 0) + count);
  const shelves = index.shelvesFor(input.namespace, selector.state, selector, work);
  const inState = index.countIn(input.namespace, selector.state);
  const shelved = shelves.reduce((sum, { size }) => sum + size, 0);
  fall("state", index.populationOf(input.namespace) - inState);
  fall(LABELS, inState - shelved);

  const many = shelved > MAX_EXAMINED;
  const spanOf = narrowing(many ? filters.flatMap(({ bounds }) => bounds) : [], work);
  let budget = MAX_EXAMINED;
  let unexamined = 0;
  let matching = 0;
  for (const shelf of shelves) {
    work.spend(filters.length);
    if (many && standingOf(state, shelf.sample) === "never") {
      fall(STANDING, shelf.size);
      continue;
    }
    const span = spanOf(shelf);
    const narrowedBy = filters.find(({ bounds }) => span.bound && bounds.includes(span.bound));
    if (narrowedBy) fall(narrowedBy.name, shelf.size - span.size);
    const examined = Math.min(budget, span.size);
    budget -= examined;
    unexamined += span.size - examined;
    for (let place = 0; place < examined; place++) {
      const failed = filters.find(({ passes }) => !passes(serverAt(span, place)));
      if (failed) fall(failed.name, 1);
      else matching += 1;
    }
  }
  const parts = [...fallen].filter(([, count]) => count > 0).map(([name, count]) => `${count} at ${name}`);
  if (unexamined > 0) parts.push(`${unexamined} not examined`);
  // The state may have moved on since the refusal.
  if (matching > 0) parts.push(`${matching} matching by now`);
  return parts.join(", ");
}

/** One line of printable ASCII, with no list value in it. It ends early if `work` runs out. */
export function explainNoCapacity(state: StateView, input: AllocationInput, work = new Work()): string {
  const { namespace, selectors } = input;
  const population = state.index(offers).populationOf(namespace);
  if (population === 0) return `namespace ${quoted(namespace)} has no servers`;
  const parts: string[] = [];
  for (const selector of selectors.slice(0, MAX_SELECTORS_EXPLAINED)) {
    const losses = unlessExhausted(() => explainSelector(state, input, selector, work), undefined);
    if (losses === undefined) break;
    parts.push(`selector ${parts.length + 1} (${selector.state}) lost ${losses}`);
  }
  if (parts.length === 0) parts.push("none matched, and it would take too long to count why");
  else if (selectors.length > parts.length) parts.push(`${selectors.length - parts.length} more not shown`);
  const line = `of ${population} ${population === 1 ? "server" : "servers"}, ${parts.join("; ")}`;
  return line.length > MAX_EXPLANATION_LENGTH ? `${line.slice(0, MAX_EXPLANATION_LENGTH - 3)}...` : line;
}
