import { expect, test } from "vitest";
import { MAX_DOCUMENT_BYTES, parseDocuments } from "./documents.ts";
import { UserError } from "./errors.ts";

const parse = (content) => parseDocuments(Buffer.from(content), "f.yaml");
const values = (content) => parse(content).map(({ value }) => value);
const utf16 = (text) => Buffer.from(text, "utf16le");

const TEXT = "# note\nname: Zürich 🎮\nscript: |\n  one\n  two\n";

test.each([
  ["UTF-8", TEXT],
  ["CRLF", TEXT.replaceAll("\n", "\r\n")],
  ["CR", TEXT.replaceAll("\n", "\r")],
  ["a BOM", `\ufeff${TEXT}`],
  ["UTF-16LE with a BOM", utf16(`\ufeff${TEXT}`)],
  ["UTF-16LE", utf16(TEXT)],
  ["UTF-16BE with a BOM", utf16(`\ufeff${TEXT}`).swap16()],
  ["UTF-16BE", utf16(TEXT).swap16()],
  ["a Latin-1 comment", Buffer.concat([Buffer.from("# Zürich\n", "latin1"), Buffer.from(TEXT)])],
  ["a directive and an end marker", `%YAML 1.1\n---\n${TEXT}...\n`],
])("reads %s", (_name, content) => {
  expect(values(content)).toEqual([{ name: "Zürich 🎮", script: "one\ntwo\n" }]);
});

test("empty documents count but are left out", () => {
  expect(parse("a: 1\n---\n# nothing\n---\n\ufeffb: 2\n---\n")).toEqual([
    { number: 1, value: { a: 1 } },
    { number: 3, value: { b: 2 } },
  ]);
  expect(parse("")).toEqual([]);
});

test.each(['{"a":"}"}{"b":2}', '{\n\t"a": "}"\n}\n{"b":2}\n', '{"a":"}"}\n---\n{"b":2}', "{a: '}'}\n---\n{b: 2}"])(
  "reads JSON and flow style one after another: %j",
  (text) => expect(values(text)).toEqual([{ a: "}" }, { b: 2 }]),
);

test("written keys beat merged ones, and earlier merges beat later ones", () => {
  const [{ c }] = values("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc:\n  x: 0\n  <<: [*a, *b]\n  w: *a\n");
  expect(c).toEqual({ x: 0, y: 1, z: 2, w: { x: 1, y: 1 } });
});

test.each([
  ["9223372036854775807", 9223372036854775807n],
  ["-12", -12],
  ["0644", 420],
  ["1_000", 1000],
  ["0x10", 16],
  ["yes", true],
  ["Off", false],
  ["'no'", "no"],
  ["2026-01-01", "2026-01-01"],
  ["12:30", "12:30"],
  ["25%", "25%"],
])("reads the scalar %s as kubectl does", (text, value) => expect(values(`on: ${text}`)).toEqual([{ on: value }]));

const laughs = Array.from({ length: 12 }, (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]`).join("\n");

test.each([
  ["a: 1\n---\nb:\n\tc: 1\n", "document 2: line 4: a tab"],
  ["kind: A\nkind: B\n", `document 1: line 2: the key "kind" is given twice; put a line of '---'`],
  ['{"a":1}\n{"b":1\n"c":2}', "document 2: line 2: a comma or a quote is missing"],
  ['{\n"a": 1,\n// note\n"b": 2}', "document 1: line 3"],
  ["a: 1\n]\nb: 2\n", "document 1: line 2"],
  ["{}".repeat(10_001), "more than 10000 documents"],
  ["a: {{ .Values.a }}\n", "document 1: line 1: a key must be plain text"],
  ["```yaml\na: 1\n```\n", "document 1: line 1: remove this Markdown fence"],
  ['// note\n{"a": 1}', "document 1: line 1: a comment starts with '#'"],
  ["a:\u00a01\nb: 2\n", "document 1: line 1: replace the no-break space"],
  ["a: !Ref b\n", "document 1: line 1: Unresolved tag"],
  ["a: &a [*a]\n", 'document 1: line 1: the alias "a" has no complete anchor'],
  ["a: &a 1\n---\nb: *a\n", "document 2: line 3: the alias"],
  ["a:\n  <<: 1\n", "document 1: line 2: '<<' merges only"],
  ['{"__proto__": {}}', 'document 1: line 1: the key "__proto__" is not allowed'],
  [`a0: &a0 x\n${laughs}`, "document 1: line 7: aliases expand to more than"],
  [`a: 1\n---\n${"[".repeat(100_000)}`, "document 2: line 3: nested more than 100"],
  [`a: &a ${"[".repeat(60)}${"]".repeat(60)}\nb: ${"[".repeat(60)}*a${"]".repeat(60)}`, "document 1: line 2: nested"],
  [Buffer.from("# é\na: é\n", "latin1"), "document 1: line 2: not valid UTF-8"],
  [Buffer.concat([Buffer.from("a: 1\n"), utf16("b: 2\n")]), "line 2: not text"],
  [Buffer.alloc(MAX_DOCUMENT_BYTES + 1, " "), "larger than the limit of 3145728 bytes"],
])("names the place and cause of a fault (%#)", (content, message) => {
  expect(() => parse(content)).toThrow(UserError);
  expect(() => parse(content)).toThrow(`f.yaml: ${message}`);
});

test("a file of exactly the limit is read", () => {
  expect(values(`a: ${"x".repeat(MAX_DOCUMENT_BYTES - 3)}`)[0].a).toHaveLength(MAX_DOCUMENT_BYTES - 3);
});

test("a file of too many tokens is refused", () => {
  expect(() => parse(`a: [${"1,".repeat(250_000)}]`)).toThrow("line 1: more than 500000 YAML tokens");
});
