// The one place that reads the YAML and JSON files that people write.
import { isUtf8 } from "node:buffer";
import { type Budget, fileBudget, MAX_DOCUMENTS, parseYaml, TOO_MANY_DOCUMENTS, YamlFault } from "./documents-yaml.ts";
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
  // Without a byte order mark, the zero half of the first character, which is ASCII, tells the order.
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return "utf-16le";
  return (first === 0xfe && second === 0xff) || first === 0 ? "utf-16be" : "utf-8";
}

const lineAt = (text: string, offset: number): number => text.slice(0, offset).split("\n").length;

function decode(bytes: Uint8Array, file: string): { text: string; damaged: boolean } {
  const encoding = encodingOf(bytes);
  const text = new TextDecoder(encoding)
    .decode(bytes)
    .replace(/\r\n?/g, "\n")
    // Files that were joined end to end keep a mark each.
    .replace(/^\ufeff+/gm, "");
  const zero = text.indexOf("\0");
  if (zero >= 0) {
    throw new UserError(`${file}: line ${lineAt(text, zero)}: not text, or not all in one encoding; save it as UTF-8`);
  }
  return { text, damaged: encoding === "utf-8" ? !isUtf8(bytes) : text.includes(REPLACEMENT_CHARACTER) };
}

/** What comes along when a file is pasted from a web page, and that the parser's own words would not point to. */
function strayText(line: string): string | undefined {
  if (line.startsWith("```")) return "remove this Markdown fence";
  if (/^\s*\/[/*]/.test(line)) return "a comment starts with '#'";
  return /^[^"'#]*\u00a0/.test(line) ? "replace the no-break space on this line with a plain one" : undefined;
}

interface Piece {
  offset: number;
  text: string;
}

/** Cuts JSON values that follow one another, as `jq` prints them. Any other text is one piece. */
function* cut(text: string): Generator<Piece> {
  const opening = /\s*[{[]/y;
  let offset = 0;
  for (const { index, depth } of /^\s*[{[]\s*["{[\]}]/.test(text) ? brackets(text) : []) {
    if (depth > 0) continue;
    opening.lastIndex = index + 1;
    if (!opening.test(text)) break;
    yield { offset, text: text.slice(offset, index + 1) };
    offset = index + 1;
  }
  yield { offset, text: text.slice(offset) };
}

function parsePiece(text: string, budget: Budget): unknown[] {
  if (!/^\s*[{[]/.test(text)) return parseYaml(text, budget);
  try {
    return [parseJson(text)];
  } catch {
    // It may be YAML in flow style. If it is not, the YAML parser says on which line the fault lies.
    return parseYaml(text, budget);
  }
}

/** Integers beyond 2^53 come as bigint. Throws a UserError that names the file, document, line and cause. */
export function parseDocuments(bytes: Uint8Array, fileName: string): ParsedDocument[] {
  const file = escapeInvisible(fileName);
  if (bytes.length > MAX_DOCUMENT_BYTES) {
    throw new UserError(`${file}: larger than the limit of ${MAX_DOCUMENT_BYTES} bytes (3 MiB)`);
  }
  const { text, damaged } = decode(bytes, file);
  const budget = fileBudget();
  const values: unknown[] = [];
  for (const piece of cut(text)) {
    try {
      for (const value of parsePiece(piece.text, budget)) values.push(value);
    } catch (error) {
      if (!(error instanceof YamlFault)) throw error;
      const line = lineAt(text, piece.offset + error.offset);
      const cause = strayText(text.split("\n", line).at(-1) ?? "") ?? error.message;
      throw new UserError(`${file}: document ${values.length + error.document}: line ${line}: ${cause}`);
    }
    if (values.length > MAX_DOCUMENTS) throw new UserError(`${file}: ${TOO_MANY_DOCUMENTS}`);
  }
  // Another encoding does no harm in a comment, but in a value it would be a guess.
  const misread = damaged ? values.findIndex((value) => stringifyJson(value).includes(REPLACEMENT_CHARACTER)) : -1;
  if (misread >= 0) {
    const beforeAnyComment = text.search(/^[^#\n]*\ufffd/m);
    const line = lineAt(text, beforeAnyComment >= 0 ? beforeAnyComment : text.indexOf(REPLACEMENT_CHARACTER));
    throw new UserError(`${file}: document ${misread + 1}: line ${line}: not valid UTF-8; save the file as UTF-8`);
  }
  return values.map((value, index) => ({ number: index + 1, value })).filter(({ value }) => value !== null);
}
