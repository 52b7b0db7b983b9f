import fc from "fast-check";
import { expect, test } from "vitest";
import { matchesLabels, OPERATORS } from "../../../shared/agones/selectors.ts";
import { labelMatcher } from "./label-matcher.ts";
import { StepBudget } from "./step-budget.ts";

const key = fc.constantFrom("a", "b", "constructor");
const value = fc.constantFrom("", "1", "2");
const labels = (maxKeys) => fc.dictionary(key, value, { maxKeys, noNullPrototype: true });
const expression = fc.record({
  key,
  operator: fc.constantFrom(...OPERATORS),
  values: fc.array(value, { maxLength: 3 }),
});
const padding = Array.from({ length: 200 }, (_, n) => ({ key: `absent${n}`, operator: "DoesNotExist", values: [] }));

test("a long selector matches what it would term by term, in steps that depend on the labels alone", () => {
  const seen = new Set();
  const agrees = (matchLabels, expressions, servers) => {
    const selector = { matchLabels, matchExpressions: [...padding, ...expressions] };
    const budget = new StepBudget();
    const matches = labelMatcher(selector, budget);
    const before = budget.spent;
    for (const each of servers) {
      seen.add(matches(each));
      expect(matches(each)).toBe(matchesLabels(selector, each));
    }
    expect(budget.spent - before).toBeLessThanOrEqual(servers.length * 10);
  };
  const property = fc.property(labels(1), fc.array(expression, { maxLength: 3 }), fc.array(labels(3)), agrees);
  fc.assert(property, { seed: 1, numRuns: 300 });
  expect(seen.size).toBe(2);
});
