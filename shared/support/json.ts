// JSON that keeps int64 exact: an integer that a JavaScript number cannot hold is a bigint.
import { randomUUID } from "node:crypto";
import { isInteger, parse } from "lossless-json";
import { messageOf, UserError } from "./errors.ts";
import { escapeInvisible } from "./quote.ts";

export const MAX_NESTING = 100;

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** A number if it can hold the value exactly, and otherwise the bigint. */
export const narrowInteger = (value: bigint): number | bigint =>
  Number.isSafeInteger(Number(value)) ? Number(value) : value;

/** Far beyond int64. Making a bigint of a million digits would stall the process. */
export const MAX_INTEGER_DIGITS = 100;

const parseNumber = (text: string): number | bigint =>
  isInteger(text) && text.length <= MAX_INTEGER_DIGITS ? narrowInteger(BigInt(text)) : Number(text);

/** Each bracket outside strings, with the depth just after it. */
export function* brackets(text: string, from = 0): Generator<{ index: number; depth: number }> {
  let depth = 0;
  let inString = false;
  for (let index = from; index < text.length; index++) {
    const character = text[index];
    if (character === '"') inString = !inString;
    // An escaped character, which may be a quote, is skipped.
    else if (inString) index += character === "\\" ? 1 : 0;
    else if (character === "{" || character === "[") yield { index, depth: ++depth };
    else if (character === "}" || character === "]") yield { index, depth: --depth };
  }
}

/** Schemas and spreads would drop this key or take it for a prototype, so no reader lets it in. */
export const FORBIDDEN_KEY = "__proto__";

function refuseForbiddenKey(key: string, value: unknown): unknown {
  if (key === FORBIDDEN_KEY) throw new Error(`the key "${FORBIDDEN_KEY}" is not allowed`);
  return value;
}

/** Throws a UserError on bad syntax, a key given two values, the key `__proto__`, or too deep a nesting. */
export function parseJson(text: string): unknown {
  for (const { depth } of brackets(text)) {
    if (depth > MAX_NESTING) throw new UserError(`the JSON is nested more than ${MAX_NESTING} levels deep`);
  }
  try {
    // lossless-json would set the prototype in silence. The built-in parser shows the key, however it is escaped.
    if (text.includes(FORBIDDEN_KEY) || text.includes("\\u00")) JSON.parse(text, refuseForbiddenKey);
    return parse(text, undefined, parseNumber);
  } catch (error) {
    throw new UserError(`invalid JSON: ${escapeInvisible(messageOf(error).slice(0, 200))}`, { cause: error });
  }
}

/** Marks a bigint while it is a string. It is unguessable, so no user's text can pass for one, and is never output. */
const MARK = randomUUID();
const MARKED_INTEGER = new RegExp(`"${MARK}(-?\\d+)"`, "g");

/**
 * As `JSON.stringify`, with each bigint as a bare integer. lossless-json's writer would take any map with a key
 * `isLosslessNumber` for a number, and users choose label keys.
 */
export function stringifyJson(value: unknown, indent?: number): string {
  const mark = (_key: string, item: unknown) => (typeof item === "bigint" ? `${MARK}${item}` : item);
  return (JSON.stringify(value, mark, indent) ?? "null").replace(MARKED_INTEGER, "$1");
}
