// Matching labels at a cost that does not grow with the selector.
import { type LabelSelector, matchesLabels } from "../../../shared/agones/selectors.ts";
import type { StringMap } from "../../../shared/agones/specs.ts";
import type { Work } from "./work.ts";

/** Up to here, reading the selector for each server is quicker than making a table of it. */
const FEW_TERMS = 16;

/** All that a selector says of one key. */
interface Demand {
  isRequired: boolean;
  isForbidden: boolean;
  /** A value must be in each of these, and in none of `notIn`. */
  in: Set<string>[];
  notIn: Set<string>[];
}

interface Table {
  demands: Map<string, Demand>;
  required: number;
}

const tables = new WeakMap<LabelSelector, Table>();

const termsOf = ({ matchLabels, matchExpressions }: LabelSelector): number =>
  matchExpressions.reduce((sum, { values }) => sum + 1 + values.length, Object.keys(matchLabels).length);

function tableOf({ matchLabels, matchExpressions }: LabelSelector): Table {
  const demands = new Map<string, Demand>();
  const equalities = Object.entries(matchLabels).map(([key, value]) => ({ key, operator: "In", values: [value] }));
  for (const { key, operator, values } of [...equalities, ...matchExpressions]) {
    const demand = demands.get(key) ?? { isRequired: false, isForbidden: false, in: [], notIn: [] };
    demands.set(key, demand);
    demand.isRequired ||= operator === "In" || operator === "Exists";
    demand.isForbidden ||= operator === "DoesNotExist";
    if (operator === "In") demand.in.push(new Set(values));
    if (operator === "NotIn") demand.notIn.push(new Set(values));
  }
  return { demands, required: [...demands.values()].filter(({ isRequired }) => isRequired).length };
}

function meets({ demands, required }: Table, labels: StringMap, work: Work): boolean {
  const keys = Object.keys(labels);
  work.spend(keys.length);
  let found = 0;
  for (const key of keys) {
    const demand = demands.get(key);
    if (!demand) continue;
    work.spend(demand.in.length + demand.notIn.length);
    const holds = (values: Set<string>) => values.has(labels[key] as string);
    if (demand.isForbidden || !demand.in.every(holds) || demand.notIn.some(holds)) return false;
    if (demand.isRequired) found += 1;
  }
  return found === required;
}

/** Agrees with `matchesLabels`. */
export function labelMatcher(selector: LabelSelector, work: Work): (labels: StringMap) => boolean {
  let table = tables.get(selector);
  if (!table) {
    const terms = termsOf(selector);
    if (terms <= FEW_TERMS) {
      return (labels) => {
        work.spend(1 + terms);
        return matchesLabels(selector, labels);
      };
    }
    work.spend(terms * 4);
    table = tableOf(selector);
    tables.set(selector, table);
  }
  const known = table;
  // The members of a set share one object of labels, and stand side by side on a shelf.
  let last: StringMap | undefined;
  let lastMatched = false;
  return (labels) => {
    work.spend(1);
    if (labels !== last) lastMatched = meets(known, labels, work);
    last = labels;
    return lastMatched;
  };
}
