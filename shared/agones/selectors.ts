// Kubernetes's label selectors.

import { UserError } from "../support/errors.ts";
import { quote } from "../support/quote.ts";
import { getOwn } from "../support/records.ts";
import { type Cause, checkLabelKey, checkLabels, checkLabelValue, required } from "./metadata.ts";
import type { StringMap } from "./specs.ts";

export const OPERATORS = ["In", "NotIn", "Exists", "DoesNotExist"] as const;
export type Operator = (typeof OPERATORS)[number];

export interface LabelExpression {
  key: string;
  operator: Operator;
  values: string[];
}

export interface LabelSelector {
  matchLabels: StringMap;
  matchExpressions: LabelExpression[];
}

function matchesExpression({ key, operator, values }: LabelExpression, labels: StringMap): boolean {
  const value = getOwn(labels, key);
  switch (operator) {
    case "In":
      return value !== undefined && values.includes(value);
    case "NotIn":
      return value === undefined || !values.includes(value);
    case "Exists":
      return value !== undefined;
    case "DoesNotExist":
      return value === undefined;
  }
}

/** An empty selector matches everything. */
export const matchesLabels = ({ matchLabels, matchExpressions }: LabelSelector, labels: StringMap): boolean =>
  Object.keys(matchLabels).every((key) => getOwn(labels, key) === matchLabels[key]) &&
  matchExpressions.every((expression) => matchesExpression(expression, labels));

function checkExpression({ key, operator, values }: LabelExpression, path: string): Cause[] {
  const causes = [
    ...checkLabelKey(key, `${path}.key`),
    ...values.flatMap((value, index) => checkLabelValue(value, `${path}.values[${index}]`)),
  ];
  const takesValues = operator === "In" || operator === "NotIn";
  if (takesValues && values.length === 0) causes.push(required(`${path}.values`, `${operator} needs a value`));
  if (!takesValues && values.length > 0) {
    causes.push({ path: `${path}.values`, type: "FieldValueForbidden", message: `${operator} takes no values` });
  }
  return causes;
}

export const checkLabelSelector = ({ matchLabels, matchExpressions }: LabelSelector, path: string): Cause[] => [
  ...checkLabels(matchLabels, `${path}.matchLabels`),
  ...matchExpressions.flatMap((expression, index) => checkExpression(expression, `${path}.matchExpressions[${index}]`)),
];

const MAX_SELECTOR_LENGTH = 4096;

/** `KEY` or `!KEY`. */
const EXISTENCE = /^(!\s*)?([^\s=!(),]+)$/;
/** `KEY=VALUE`, `KEY==VALUE` or `KEY!=VALUE`. */
const EQUALITY = /^([^\s=!(),]+)\s*(!=|==?)\s*(\S*)$/;
/** `KEY in (A,B)` or `KEY notin (A,B)`. */
const MEMBERSHIP = /^([^\s=!(),]+)\s+(in|notin)\s*\(([^()]*)\)$/;

function parseExpression(text: string): LabelExpression {
  const existence = EXISTENCE.exec(text);
  if (existence) {
    const [, negation, key = ""] = existence;
    return { key, operator: negation ? "DoesNotExist" : "Exists", values: [] };
  }
  const equality = EQUALITY.exec(text);
  if (equality) {
    const [, key = "", sign, value = ""] = equality;
    return { key, operator: sign === "!=" ? "NotIn" : "In", values: [value] };
  }
  const membership = MEMBERSHIP.exec(text);
  if (membership) {
    const [, key = "", word, list = ""] = membership;
    return { key, operator: word === "in" ? "In" : "NotIn", values: list.split(",").map((item) => item.trim()) };
  }
  throw new UserError(
    `cannot read ${quote(text)} in the selector; write KEY=VALUE, KEY!=VALUE, KEY in (A,B), KEY notin (A,B), KEY or !KEY`,
  );
}

/** A selector as kubectl's `-l` takes it. An empty one matches everything. */
export function parseSelector(text: string): LabelSelector {
  if (text.length > MAX_SELECTOR_LENGTH)
    throw new UserError(`a selector has ${MAX_SELECTOR_LENGTH} characters at most`);
  // A comma inside parentheses separates values, not expressions.
  const parts = text.trim() ? text.split(/,(?![^()]*\))/) : [];
  const selector = { matchLabels: {}, matchExpressions: parts.map((part) => parseExpression(part.trim())) };
  const [cause] = checkLabelSelector(selector, "");
  if (cause) throw new UserError(`in the selector, ${cause.message}`);
  return selector;
}
