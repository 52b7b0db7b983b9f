// The one place that reads the YAML and JSON files that people write.
import { isUtf8 } from "node:buffer";
import {
  fileBudget,
  MAX_DOCUMENTS,
  type ParseBudget,
  parseYaml,
  TOO_MANY_DOCUMENTS,
  YamlError,
} from "./documents-yaml.ts";
import { UserError } from "./errors.ts";
import { brackets, parseJson, stringifyJson } from "./json.ts";
import { escapeInvisible } from "./quote.ts";

export const MAX_DOCUMENT_BYTES = 3 * 1024 * 1024;

export interface ParsedDocument {
  /** Its place in the file, from 1. Empty documents count, but are not returned. */
  number: number;
  value: unknown;
}

const REPLACEMENT_CHARACTER = "\ufffd";

function encodingOf([first, second]: Uint8Array): "utf-8" | "utf-16le" | "utf-16be" {
  if (first === 0xff && second === 0xfe) return "utf-16le";
  if (first === 0xfe && second === 0xff) return "utf-16be";
  // There is no byte order mark. The first character is ASCII, so in UTF-16 one of its two bytes is zero.
  if (first === 0) return "utf-16be";
  return second === 0 ? "utf-16le" : "utf-8";
}

const lineAt = (text: string, offset: number): number => text.slice(0, offset).split("\n").length;

/** Line ends become `\n`. `damaged` says that some bytes were not valid in the encoding. */
export function decodeText(bytes: Uint8Array, file: string): { text: string; damaged: boolean } {
  const encoding = encodingOf(bytes);
  const text = new TextDecoder(encoding)
    .decode(bytes)
    .replace(/\r\n?/g, "\n")
    // Files that were joined end to end each keep their byte order mark.
    .replace(/^\ufeff+/gm, "");
  const zero = text.indexOf("\0");
  if (zero >= 0) {
    throw new UserError(`${file}: line ${lineAt(text, zero)}: not text, or not all in one encoding; save it as UTF-8`);
  }
  return { text, damaged: encoding === "utf-8" ? !isUtf8(bytes) : text.includes(REPLACEMENT_CHARACTER) };
}

/** A hint about text that came along when a file was pasted from a web page. The parser's message would not name it. */
function pasteHint(line: string): string | undefined {
  if (line.startsWith("```")) return "remove this Markdown fence";
  if (/^\s*\/[/*]/.test(line)) return "a comment starts with '#'";
  return /^[^"'#]*\u00a0/.test(line) ? "replace the no-break space on this line with a plain one" : undefined;
}

interface Piece {
  offset: number;
  text: string;
}

/** Splits JSON values that follow one another, as `jq` prints them. Any other text is one piece. */
function* splitJsonValues(text: string): Generator<Piece> {
  const opening = /\s*[{[]/y;
  let offset = 0;
  const looksLikeJson = /^\s*[{[]\s*["{[\]}]/.test(text);
  for (const { index, depth } of looksLikeJson ? brackets(text) : []) {
    if (depth > 0) continue;
    opening.lastIndex = index + 1;
    if (!opening.test(text)) break;
    yield { offset, text: text.slice(offset, index + 1) };
    offset = index + 1;
  }
  yield { offset, text: text.slice(offset) };
}

function parsePiece(text: string, budget: ParseBudget): unknown[] {
  if (!/^\s*[{[]/.test(text)) return parseYaml(text, budget);
  try {
    return [parseJson(text)];
  } catch {
    // It may be YAML in flow style. If it is not, the YAML parser says on which line the fault lies.
    return parseYaml(text, budget);
  }
}

/** Bytes in another encoding do no harm in a comment, but in a value their meaning would be a guess. */
function refuseDamagedValues(values: unknown[], text: string, file: string): void {
  const index = values.findIndex((value) => stringifyJson(value).includes(REPLACEMENT_CHARACTER));
  if (index < 0) return;
  const beforeAnyComment = text.search(/^[^#\n]*\ufffd/m);
  const line = lineAt(text, beforeAnyComment >= 0 ? beforeAnyComment : text.indexOf(REPLACEMENT_CHARACTER));
  throw new UserError(`${file}: document ${index + 1}: line ${line}: not valid UTF-8; save the file as UTF-8`);
}

/** Integers beyond 2^53 come as bigint. Throws a UserError that names the file, document, line and cause. */
export function parseDocuments(bytes: Uint8Array, fileName: string): ParsedDocument[] {
  const file = escapeInvisible(fileName);
  if (bytes.length > MAX_DOCUMENT_BYTES) {
    throw new UserError(`${file}: larger than the limit of ${MAX_DOCUMENT_BYTES} bytes (3 MiB)`);
  }
  const { text, damaged } = decodeText(bytes, file);
  const budget = fileBudget();
  const values: unknown[] = [];
  for (const piece of splitJsonValues(text)) {
    try {
      for (const value of parsePiece(piece.text, budget)) values.push(value);
    } catch (error) {
      if (!(error instanceof YamlError)) throw error;
      const line = lineAt(text, piece.offset + error.offset);
      const cause = pasteHint(text.split("\n", line).at(-1) ?? "") ?? error.message;
      throw new UserError(`${file}: document ${values.length + error.document}: line ${line}: ${cause}`);
    }
    if (values.length > MAX_DOCUMENTS) throw new UserError(`${file}: ${TOO_MANY_DOCUMENTS}`);
  }
  if (damaged) refuseDamagedValues(values, text, file);
  return values.map((value, index) => ({ number: index + 1, value })).filter(({ value }) => value !== null);
}
