// Reads demand from a CSV file with the columns `start` and `duration`.
import { CsvError, type Options, parse } from "csv-parse/sync";
import { decodeText } from "../../../../shared/support/documents.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { escapeInvisible, quote } from "../../../../shared/support/quote.ts";
import { DecimalMarks, parseDuration, parseStart, rowError } from "./csv-values.ts";
import { byArrival, DAY_MS, MAX_REQUESTS, MAX_SPAN_DAYS, packRequests, type Request, type Requests } from "./demand.ts";

export const MAX_CSV_BYTES = 256 * 2 ** 20;
/** A longer time without a request is most likely a typo in a date, and would count as idle. */
const MAX_GAP_DAYS = 60;
const NOTED_GAP_DAYS = 7;
/** A title may stand above the header. */
const HEADER_WITHIN_LINES = 20;
const MAX_HEADER_LENGTH = 100_000;
const DELIMITERS = [",", ";", "\t", "|"];
const DIALECT: Options = { relax_column_count: true, relax_quotes: true, trim: true, record_delimiter: "\n" };

interface Header {
  line: number;
  delimiter: string;
  names: string[];
}

interface Row extends Request {
  line: number;
}

const nameIn = (cell: string): string => cell.trim().toLowerCase();

function namesIn(line: string, delimiter: string): string[] {
  const [cells = []] = parse(line, { ...DIALECT, delimiter, skip_records_with_error: true });
  return cells.map(nameIn);
}

function findHeader(text: string): Header {
  const lines = text.slice(0, MAX_HEADER_LENGTH).split("\n", HEADER_WITHIN_LINES);
  for (const [index, line] of lines.entries()) {
    for (const delimiter of DELIMITERS) {
      const names = namesIn(line, delimiter);
      if (!names.includes("start") || !names.includes("duration")) continue;
      const repeated = ["start", "duration"].find((name) => names.indexOf(name) !== names.lastIndexOf(name));
      if (repeated) throw rowError(index + 1, `two columns are named ${repeated}`);
      return { line: index + 1, delimiter, names };
    }
  }
  const first = lines.findIndex((line) => line.trim() !== "");
  if (first < 0) throw new UserError("it is empty");
  throw rowError(first + 1, `the header must name the columns start and duration, but is ${quote(lines[first] ?? "")}`);
}

function readRows(text: string): Row[] {
  const { line: headerLine, delimiter, names } = findHeader(text);
  const startColumn = names.indexOf("start");
  const durationColumn = names.indexOf("duration");
  const marks = new DecimalMarks(delimiter);
  const rows: Row[] = [];
  let lastLine = 0;

  function addRow(cells: string[], line: number): void {
    const start = cells[startColumn]?.trim() ?? "";
    const duration = cells[durationColumn]?.trim() ?? "";
    // Files that were joined end to end each keep their header.
    if (cells.every((cell) => cell === "") || (nameIn(start) === "start" && nameIn(duration) === "duration")) return;
    if (cells.slice(names.length).some((cell) => cell !== "")) {
      throw rowError(line, `it has ${cells.length} values, but the header has ${names.length}`);
    }
    if (rows.length === MAX_REQUESTS) throw rowError(line, `more rows than the limit of ${MAX_REQUESTS}`);
    rows.push({ timeMs: parseStart(start, line), lengthMs: parseDuration(duration, line), line });
    marks.see(duration, line);
  }

  try {
    parse(text, {
      ...DIALECT,
      delimiter,
      on_record(cells, { lines }) {
        // A quoted value may span lines, and a row is named by its first.
        if (lines > headerLine) addRow(cells, lastLine + 1);
        lastLine = lines;
        return undefined;
      },
    });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const isUnclosed = error.code === "CSV_QUOTE_NOT_CLOSED";
    throw rowError(lastLine + 1, isUnclosed ? "a quote is never closed" : escapeInvisible(error.message.slice(0, 200)));
  }
  marks.check();
  return rows;
}

const dateOf = ({ timeMs }: Row): string => new Date(timeMs).toISOString().slice(0, 10);

/** Describes the longest time without a request, from the side that has fewer rows. */
function longestGap(rows: Row[]): { days: number; description: string } {
  let longest = { days: 0, description: "" };
  for (const [index, after] of rows.entries()) {
    const before = rows[index - 1] ?? after;
    const days = (after.timeMs - before.timeMs) / DAY_MS;
    if (days <= longest.days) continue;
    const [stray, side, other] = index < rows.length / 2 ? [before, "before", after] : [after, "after", before];
    const distance = `${Math.round(days)} days ${side} that of line ${other.line} (${dateOf(other)})`;
    const description = `line ${stray.line}: its start (${dateOf(stray)}) is ${distance}, with no request between`;
    longest = { days, description };
  }
  return longest;
}

/** A spreadsheet may save a time as days since 1900. Read as seconds, a year of those would last six minutes. */
function areSpreadsheetDays(first: Row, last: Row): boolean {
  const isInRange = first.timeMs > 36_000_000 && last.timeMs < 60_000_000;
  const hasFraction = first.timeMs % 1000 !== 0 || last.timeMs % 1000 !== 0;
  return isInRange && hasFraction && last.timeMs - first.timeMs < MAX_SPAN_DAYS * 1000;
}

/** `rows` are in order of arrival. Returns a warning, if there is one. */
function checkPeriod(rows: Row[]): string | undefined {
  const [first] = rows;
  const last = rows.at(-1);
  if (!first || !last) throw new UserError("it has a header, but no rows");
  if (areSpreadsheetDays(first, last)) {
    throw rowError(first.line, "start looks like a spreadsheet's count of days; save the column as ISO 8601 times");
  }
  const gap = longestGap(rows);
  if (gap.days > MAX_GAP_DAYS) throw new UserError(`${gap.description}; the limit is ${MAX_GAP_DAYS} days`);
  if (last.timeMs - first.timeMs > MAX_SPAN_DAYS * DAY_MS) {
    const span = `from ${dateOf(first)} (line ${first.line}) to ${dateOf(last)} (line ${last.line})`;
    throw new UserError(`it runs ${span}; the limit is ${MAX_SPAN_DAYS} days`);
  }
  return gap.days > NOTED_GAP_DAYS ? gap.description : undefined;
}

export function readDemandCsv(bytes: Uint8Array, fileName: string): { requests: Requests; notes: string[] } {
  const file = escapeInvisible(fileName);
  if (bytes[0] === 0x1f && bytes[1] === 0x8b) {
    throw new UserError(`${file}: it is compressed; unpack a CSV file, or name an archive without --demand`);
  }
  const { text } = decodeText(bytes, file);
  try {
    const rows = readRows(text).sort(byArrival);
    const warning = checkPeriod(rows);
    return { requests: packRequests(rows), notes: warning ? [`${file}: ${warning}.`] : [] };
  } catch (error) {
    throw error instanceof UserError ? new UserError(`${file}: ${error.message}`) : error;
  }
}
