import { UserError } from "../support/errors.ts";
import { quote } from "../support/quote.ts";
import { checkLabelSelector, type LabelExpression, type LabelSelector } from "./selectors.ts";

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
