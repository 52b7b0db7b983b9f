// A path in kubectl's dialect of JSONPath. It is rewritten as RFC 9535, whose library evaluates no code.
import { type JsonValue, query } from "jsonpath-rfc9535";
import { UserError } from "../../../../shared/support/errors.ts";
import { isRecord, MAX_INTEGER_DIGITS, narrowInteger } from "../../../../shared/support/json.ts";
import { quote } from "../../../../shared/support/quote.ts";
import { mapValues } from "../../../../shared/support/records.ts";

/** RFC 9535's text, in pieces. An integer beyond 2^53 stays apart, since the library would round it. */
type Segment = (string | bigint)[];

interface Step {
  segment: Segment;
  /** Set for `[N]`, which kubectl does not let pass the end of a list. */
  index?: number;
  isFilter?: true;
}

export type JsonPath = Step[];

export class OutOfBoundsError extends UserError {}

export const QUOTED = String.raw`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`;
const FIELD = String.raw`(?:\\.|[^\s.,[\]{}()$@\\"'=!<>])+`;
const STEP = new RegExp(
  String.raw`\s*(?:(?<dots>\.\.?)(?<field>${FIELD})?|\[\?\((?<filter>(?:${QUOTED}|[^"')])*)\)\]|\[(?<selectors>(?:${QUOTED}|[^"'\]])*)\])`,
  "y",
);
const OPERAND = `(?:${QUOTED}|[^"'=!<>])+`;
const COMPARISON = new RegExp(`^(${OPERAND})(?:(==|!=|<=|>=|<|>)(${OPERAND}))?$`);
const ESCAPES: Record<string, string> = { n: "\n", t: "\t", r: "\r", a: "\x07", b: "\b", f: "\f", v: "\v" };

/** Reads a string in quotes, with Go's escapes. */
export const unquote = (text: string): string =>
  text.slice(1, -1).replace(/\\(?:x([\da-f]{2})|u([\da-f]{4})|([0-7]{3})|(.))/gis, (_all, x, u, octal, other) => {
    if (other !== undefined) return ESCAPES[other] ?? other;
    return String.fromCharCode(octal ? Number.parseInt(octal, 8) : Number.parseInt(x ?? u, 16));
  });

export const isQuoted = (text: string): boolean => new RegExp(`^(?:${QUOTED})$`, "s").test(text);

function operandOf(written: string): Segment {
  const text = written.trim();
  if (text.startsWith("@")) return ["@", ...parseSteps(text).flatMap(({ segment }) => segment)];
  if (isQuoted(text)) return [JSON.stringify(unquote(text))];
  if (/^-?\d+$/.test(text) && text.length <= MAX_INTEGER_DIGITS) {
    const integer = narrowInteger(BigInt(text));
    return [typeof integer === "bigint" ? integer : String(integer)];
  }
  if (/^(-?\d+\.\d+|true|false|null)$/.test(text)) return [text];
  throw new UserError(`${quote(text)} is not a path from @, a number or a string in quotes`);
}

function filterStep(text: string): Step {
  const [, left, operator, right] = COMPARISON.exec(text) ?? [];
  if (!left)
    throw new UserError(`a filter is a path from @, or one comparison by == != < <= > or >=, not ${quote(text)}`);
  const subject = operandOf(left);
  // In kubectl, an item that lacks the field passes no comparison, not even `!=`.
  const presence = subject[0] === "@" ? [...subject, "&&"] : [];
  const test = operator && right ? [...presence, ...subject, operator, ...operandOf(right)] : subject;
  return { segment: ["[?", ...test, "]"], isFilter: true };
}

function selectorsStep(text: string): Step {
  const selectors = text.replace(new RegExp(QUOTED, "g"), (name) => JSON.stringify(unquote(name)));
  return { segment: [`[${selectors}]`], ...(/^\s*-?\d+\s*$/.test(text) && { index: Number(text) }) };
}

function parseSteps(text: string): Step[] {
  const steps: Step[] = [];
  let descends = false;
  for (let offset = /^[$@]/.test(text) ? 1 : 0; offset < text.length; ) {
    STEP.lastIndex = offset;
    const match = STEP.exec(text);
    if (!match?.groups)
      throw new UserError(`cannot read ${quote(text.slice(offset))}; a path looks like .status.ports[0].port`);
    offset += match[0].length;
    const { dots, field, filter, selectors } = match.groups;
    descends ||= dots === "..";
    let step: Step | undefined;
    if (field) step = { segment: [field === "*" ? "[*]" : `[${JSON.stringify(field.replace(/\\(.)/g, "$1"))}]`] };
    else if (filter !== undefined) step = filterStep(filter);
    else if (selectors !== undefined) step = selectorsStep(selectors);
    if (!step) continue;
    steps.push(descends ? { segment: ["..", ...step.segment], isFilter: step.isFilter } : step);
    descends = false;
  }
  return steps;
}

export function parsePath(text: string): JsonPath {
  const steps = parseSteps(text.trim());
  try {
    // This finds the faults that only the library knows of, before anything is printed.
    for (const { segment } of steps) query(null, `$${segment.join("")}`);
  } catch {
    throw new UserError(`${quote(text)} is not a valid path`);
  }
  return steps;
}

/** A path as a column or `--sort-by` takes it, where the braces and the first dot may be left out. */
export function parseRelaxedPath(text: string): JsonPath {
  const path = /^\{(.*)\}$/s.exec(text)?.[1] ?? text;
  return parsePath(/^[.$@[]/.test(path) ? path : `.${path}`);
}

function mapLeaves(value: unknown, convert: (leaf: unknown) => unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => mapLeaves(item, convert));
  return isRecord(value) ? mapValues(value, (item) => mapLeaves(item, convert)) : convert(value);
}

/** The library compares doubles. So each large integer is replaced by a double that has its rank, and then put back. */
function queryExactly(value: unknown, segment: Segment): unknown[] {
  const integers = new Set<bigint>();
  mapLeaves([value, segment], (leaf) => typeof leaf === "bigint" && integers.add(leaf));
  const ascending = [...integers].sort((a, b) => (a < b ? -1 : 1));
  const standIns = new Map<unknown, unknown>(
    ascending.map((integer, rank) => [integer, (integer < 0 ? -(2 ** 54) : 2 ** 53) + 2 * rank]),
  );
  const originals = new Map([...standIns].map(([integer, standIn]) => [standIn, integer]));
  const replace = (leaf: unknown) => standIns.get(leaf) ?? leaf;
  const found = query(mapLeaves(value, replace) as JsonValue, `$${segment.map(replace).join("")}`);
  return found.map((item) => mapLeaves(item, (leaf) => originals.get(leaf) ?? leaf));
}

function takeStep(value: unknown, { segment, index, isFilter }: Step): unknown[] {
  if (index !== undefined && Array.isArray(value) && value.at(index) === undefined) {
    throw new OutOfBoundsError(`array index out of bounds: index ${index}, length ${value.length}`);
  }
  return isFilter ? queryExactly(value, segment) : query(value as JsonValue, `$${segment.join("")}`);
}

/** A missing key gives no value. An index beyond a list throws an `OutOfBoundsError`. */
export const select = (path: JsonPath, root: unknown): unknown[] =>
  path.reduce((values, step) => values.flatMap((value) => takeStep(value, step)), [root]);

/** The same, but an index beyond a list gives no value either. */
export function selectIfPresent(path: JsonPath, root: unknown): unknown[] {
  try {
    return select(path, root);
  } catch (error) {
    if (error instanceof OutOfBoundsError) return [];
    throw error;
  }
}
