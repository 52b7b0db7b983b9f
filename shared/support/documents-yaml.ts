// YAML as kubectl reads it, turned into plain values within fixed limits.
import {
  Composer,
  type CST,
  isAlias,
  isCollection,
  isScalar,
  isSeq,
  Lexer,
  type ParsedNode,
  Parser,
  type ScalarTag,
} from "yaml";
import { FORBIDDEN_KEY, isRecord, MAX_INTEGER_DIGITS, MAX_NESTING, narrowInteger } from "./json.ts";
import { escapeInvisible, quote } from "./quote.ts";

/** What aliases may add to one file. A value counts as the length of its text plus `VALUE_BYTES`. */
const MAX_ALIAS_BYTES = 8 * 1024 * 1024;
const VALUE_BYTES = 16;

/**
 * Tokens are words, punctuation, spaces and line ends. A line of a manifest has about seven, and parsing time follows
 * their number.
 */
const MAX_TOKENS = 500_000;

/** What is left of one file's limits. */
export interface ParseBudget {
  aliasBytes: number;
  tokens: number;
}

export const fileBudget = (): ParseBudget => ({ aliasBytes: MAX_ALIAS_BYTES, tokens: MAX_TOKENS });

export class YamlError extends Error {
  readonly offset: number;
  /** Counted from 1 within the text that was parsed. */
  document = 1;

  constructor(message: string, offset: number) {
    super(message);
    this.offset = offset;
  }
}

const tag = (name: string, test: RegExp, resolve: (text: string) => unknown): ScalarTag => ({
  tag: `tag:yaml.org,2002:${name}`,
  default: true,
  test,
  resolve,
});

function parseInteger(text: string): number | bigint {
  if (text.length > MAX_INTEGER_DIGITS) return Number(text);
  const magnitude = BigInt(text.replace(/[-+_]/g, "").replace(/^0(?=[0-7]+$)/, "0o"));
  return narrowInteger(text.startsWith("-") ? -magnitude : magnitude);
}

/** The parts of YAML 1.1 that manifests rely on: `disabled: yes`, `defaultMode: 0644`, `1_000`. */
const KUBECTL_TAGS = [
  tag("bool", /^(?:[Yy]es|YES|[Oo]n|ON)$/, () => true),
  tag("bool", /^(?:[Nn]o|NO|[Oo]ff|OFF)$/, () => false),
  tag("int", /^[-+]?(?:\d[\d_]*|0o[0-7]+|0x[\da-fA-F]+|0b[01]+)$/, parseInteger),
];

export const MAX_DOCUMENTS = 10_000;
export const TOO_MANY_DOCUMENTS = `more than ${MAX_DOCUMENTS} documents; split the file`;
const TOO_DEEP = `nested more than ${MAX_NESTING} levels deep`;

const CLEARER_MESSAGES: Record<string, string> = {
  TAB_AS_INDENT: "a tab is used as indentation; YAML takes only spaces",
  NON_STRING_KEY: "a key must be plain text (is this a {{ template }} that was not filled in?)",
  BLOCK_AS_IMPLICIT_KEY: "check the indentation here and on the next line, and put a value that holds ': ' in quotes",
  MULTILINE_IMPLICIT_KEY: "expected 'key: value'; check the colon, the space after it, and the indentation",
};

/** A value with its size and its depth of nesting, both with aliases expanded. */
interface MeasuredValue {
  value: unknown;
  bytes: number;
  height: number;
}

/**
 * Turns parsed nodes into values. The library's own conversion is quadratic in keys and aliases, and it limits aliases
 * by count, not by size.
 */
class ValueBuilder {
  readonly #anchors = new Map<string, MeasuredValue>();
  readonly #budget: ParseBudget;
  /** The document opens with a bracket. */
  readonly #looksLikeJson: boolean;

  constructor(budget: ParseBudget, looksLikeJson: boolean) {
    this.#looksLikeJson = looksLikeJson;
    this.#budget = budget;
  }

  build(node: ParsedNode | null): MeasuredValue {
    if (node === null) return { value: null, bytes: VALUE_BYTES, height: 0 };
    if (isAlias(node)) return this.#expand(node.source, node.range[0]);
    // YAML would read `1 "b":2` as one piece of text, and so hide a broken JSON file.
    if (this.#looksLikeJson && isScalar(node) && node.type === "PLAIN" && node.source.includes('"')) {
      throw new YamlError("a comma or a quote is missing here, or this is a comment, which JSON lacks", node.range[0]);
    }
    const built = this.#convert(node);
    if (built.height > MAX_NESTING) throw new YamlError(TOO_DEEP, node.range[0]);
    if (node.anchor) this.#anchors.set(node.anchor, built);
    return built;
  }

  #expand(name: string, offset: number): MeasuredValue {
    const built = this.#anchors.get(name);
    if (!built) throw new YamlError(`the alias ${quote(name)} has no complete anchor earlier in its document`, offset);
    this.#budget.aliasBytes -= built.bytes;
    if (this.#budget.aliasBytes < 0)
      throw new YamlError(`aliases expand to more than ${MAX_ALIAS_BYTES} bytes`, offset);
    return built;
  }

  #convert(node: Exclude<ParsedNode, { source: string; resolve: unknown }>): MeasuredValue {
    if (isScalar(node)) return { value: node.value, bytes: VALUE_BYTES + node.source.length, height: 0 };
    const total = { bytes: VALUE_BYTES, height: 1 };
    const child = (item: ParsedNode | null): unknown => {
      const { value, bytes, height } = this.build(item);
      total.bytes += bytes;
      total.height = Math.max(total.height, height + 1);
      return value;
    };
    if (isSeq(node)) {
      const value = node.items.map((item) => child(item as ParsedNode));
      return { value, ...total };
    }
    const entries = new Map<string, unknown>();
    const written = new Set<string>();
    for (const pair of node.items) {
      const key = String(child(pair.key));
      const offset = pair.key.range[0];
      const value = child(pair.value);
      if (key === "<<" && isScalar(pair.key) && pair.key.type === "PLAIN") {
        merge(entries, value, offset);
        continue;
      }
      if (key === FORBIDDEN_KEY) throw new YamlError(`the key ${quote(key)} is not allowed`, offset);
      if (written.has(key)) {
        const hint = key === "apiVersion" || key === "kind" ? "; put a line of '---' between objects" : "";
        throw new YamlError(`the key ${quote(key)} is given twice${hint}`, offset);
      }
      written.add(key);
      entries.set(key, value);
    }
    return { value: Object.fromEntries(entries), ...total };
  }
}

/** YAML's `<<` key. It never replaces an entry that is there. */
function merge(entries: Map<string, unknown>, sources: unknown, offset: number): void {
  for (const source of Array.isArray(sources) ? sources : [sources]) {
    if (!isRecord(source)) throw new YamlError("'<<' merges only a map or a list of maps", offset);
    for (const [key, value] of Object.entries(source)) {
      if (!entries.has(key)) entries.set(key, value);
    }
  }
}

/** Enforces the limits while parsing, so that the recursive composer never meets too deep a nesting. */
function* limitedTokens(text: string, budget: ParseBudget): Generator<CST.Token> {
  const parser = new Parser();
  let documents = 0;
  const errorHere = (message: string) =>
    Object.assign(new YamlError(message, parser.offset), { document: documents + 1 });
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      if (token.type === "document") documents++;
      yield token;
      // The composer would go on to build an error for every token that follows.
      if (token.type === "error") return;
    }
    // The stack also holds the document and the scalar being read.
    if (parser.stack.length > MAX_NESTING + 2) throw errorHere(TOO_DEEP);
    budget.tokens -= 1;
    if (budget.tokens < 0) throw errorHere(`more than ${MAX_TOKENS} YAML tokens; split the file`);
    if (documents > MAX_DOCUMENTS) throw errorHere(TOO_MANY_DOCUMENTS);
  }
  yield* parser.end();
}

/** The value of each document; null for an empty one. */
export function parseYaml(text: string, budget: ParseBudget): unknown[] {
  const composer = new Composer({
    schema: "core",
    customTags: (core) => [...KUBECTL_TAGS, ...core],
    resolveKnownTags: false,
    merge: false,
    stringKeys: true,
    uniqueKeys: false,
  });
  const values: unknown[] = [];
  for (const { errors, warnings, contents } of composer.compose(limitedTokens(text, budget), true, text.length)) {
    try {
      const error = errors[0] ?? warnings.find(({ code }) => code === "TAG_RESOLVE_FAILED");
      if (error) {
        throw new YamlError(CLEARER_MESSAGES[error.code] ?? escapeInvisible(error.message.slice(0, 200)), error.pos[0]);
      }
      const looksLikeJson = isCollection(contents) && contents.flow === true;
      const builder = new ValueBuilder(budget, looksLikeJson);
      values.push(builder.build(contents).value);
    } catch (error) {
      if (error instanceof YamlError) error.document = values.length + 1;
      throw error;
    }
  }
  return values;
}
