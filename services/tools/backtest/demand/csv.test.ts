import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { readDemandCsv } from "./csv.ts";

const NOON_MS = Date.UTC(2026, 2, 1, 12);
const PLAIN = "start,duration\n2026-03-01T12:00:00Z,1800\n2026-03-01T12:00:30Z,12.5\n";

function read(content) {
  const { requests, notes } = readDemandCsv(Buffer.from(content), "d.csv");
  return { times: [...requests.timesMs], lengths: [...requests.lengthsMs], notes };
}

test.each([
  ["plain", PLAIN],
  ["a byte order mark and CRLF", `\ufeff${PLAIN.replaceAll("\n", "\r\n")}`],
  ["UTF-16 with tabs", Buffer.from(`\ufeff${PLAIN.replaceAll(",", "\t")}`, "utf16le")],
  ["semicolons and decimal commas", `sep=;\n${PLAIN.replaceAll(",", ";").replace(".", ",")}`],
  ["a title and empty rows", `Matches, by "start"\n\n${PLAIN}\n,\n`],
  ["epoch seconds, in another order", 'Duration, map ,START\n12.5,"a,\nb",1772366430\n1800,#c,1772366400.0'],
  ["an offset, and no zone", "start,duration\n2026-03-01T13:00+01:00,1800\nstart,duration\n2026-03-01 12:00:30,12.5"],
])("it reads %s", (_name, content) => {
  expect(read(content)).toEqual({ times: [NOON_MS, NOON_MS + 30_000], lengths: [1_800_000, 12_500], notes: [] });
});

test.each([
  ["soon,60", 'start "soon" is not a time'],
  ["01/03/2026 12:00,60", 'start "01/03/2026 12:00" is not a time'],
  ["2026-02-30T12:00:00Z,60", 'start "2026-02-30T12:00:00Z" is not a time'],
  ["1772366400000,60", 'start "1772366400000" is too large for epoch seconds'],
  ["1.77237E+09,60", 'start "1.77237E+09" has lost its last digits'],
  ["2025-03-01T12:00:00Z,60", "its start (2025-03-01) is 365 days before that of line 2"],
  ["2062-03-01T12:00:00Z,60", "its start (2062-03-01) is 13149 days after that of line 3"],
  [",60", "start is empty"],
  ["1772366400", "duration is empty"],
  ["1772366400,-5", 'duration "-5" is not a number of seconds'],
  ["1772366400,1e9", 'duration "1e9" is over the limit of 30 days'],
  ["1772366400,12,5", "it has 3 values, but the header has 2"],
  ['1772366400,"1,800"', 'in "1,800", "," may mark thousands or decimals'],
  ['"1772366400,60\n1772366400,60', "a quote is never closed"],
])("the row %s is named by its line", (row, cause) => {
  expect(() => read(`${PLAIN}\n${row}\n`)).toThrow(`d.csv: line 5: ${cause}`);
});

test.each([
  ["", "it is empty"],
  ["start,duration\n", "it has a header, but no rows"],
  ["begin,length\n1,2", 'line 1: the header must name the columns start and duration, but is "begin,length"'],
  ["start,duration,start\n1,2,3", "line 1: two columns are named start"],
  ["start,duration\n46082.5,60\n46083.25,60", "line 2: start looks like a spreadsheet's count of days"],
  [`start,duration\n${Array.from({ length: 15 }, (_, month) => `${month * 2_592_000},1`).join("\n")}`, "it runs from"],
  [gzipSync(PLAIN), "it is compressed"],
])("a file that cannot be used is refused with the cause (%#)", (content, cause) => {
  expect(() => read(content)).toThrow(`d.csv: ${cause}`);
});

test("weeks without a request are pointed out", () => {
  expect(read(`${PLAIN}2026-04-01T12:00:00Z,60`).notes).toEqual([
    "d.csv: line 4: its start (2026-04-01) is 31 days after that of line 3 (2026-03-01), with no request between.",
  ]);
});
