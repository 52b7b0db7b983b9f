// Kubernetes's label selectors.

import { own } from "../support/records.ts";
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
  const value = own(labels, key);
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
  Object.keys(matchLabels).every((key) => own(labels, key) === matchLabels[key]) &&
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
