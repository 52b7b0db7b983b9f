import { UserError } from "../support/errors.ts";
import { quote } from "../support/quote.ts";
import { checkLabelSelector, type LabelExpression, type LabelSelector } from "./selectors.ts";

const MAX_SELECTOR_LENGTH = 4096;

function parseExpression(text: string): LabelExpression {
  const [, not, bare] = /^(!\s*)?([^\s=!(),]+)$/.exec(text) ?? [];
  if (bare) return { key: bare, operator: not ? "DoesNotExist" : "Exists", values: [] };
  const [, key, sign, value = ""] = /^([^\s=!(),]+)\s*(!=|==?)\s*(\S*)$/.exec(text) ?? [];
  if (key) return { key, operator: sign === "!=" ? "NotIn" : "In", values: [value] };
  const [, name, word, list = ""] = /^([^\s=!(),]+)\s+(in|notin)\s*\(([^()]*)\)$/.exec(text) ?? [];
  const values = list.split(",").map((item) => item.trim());
  if (name) return { key: name, operator: word === "in" ? "In" : "NotIn", values };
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
