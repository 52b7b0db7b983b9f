// Reads the cells of a demand file.
import { UserError } from "../../../../shared/support/errors.ts";
import { quote } from "../../../../shared/support/quote.ts";
import { parseIsoAsUtc } from "../../../../shared/support/time.ts";
import { DAY_MS } from "./demand.ts";

export const MAX_MATCH_DAYS = 30;
/** As seconds this is in the year 5138, and as milliseconds in 1973. */
const MAX_EPOCH_SECONDS = 1e11;

const NUMBER = /^\+?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?$/i;
const MAY_BE_THOUSANDS = /^[1-9]\d{0,2}[.,]\d{3}$/;

const numberIn = (text: string): number => (NUMBER.test(text) ? Number(text.replace(",", ".")) : Number.NaN);

export const rowError = (line: number, cause: string): UserError => new UserError(`line ${line}: ${cause}`);

export function parseStart(text: string, line: number): number {
  if (text === "") throw rowError(line, "start is empty");
  const seconds = numberIn(text);
  if (seconds >= MAX_EPOCH_SECONDS) {
    throw rowError(line, `start ${quote(text)} is too large for epoch seconds; if it is milliseconds, divide by 1000`);
  }
  // A spreadsheet shows a long number like this, and saves what it shows.
  if (/^\d[.,]\d{1,5}E\+09$/.test(text)) {
    throw rowError(line, `start ${quote(text)} has lost its last digits; save the column as whole numbers`);
  }
  const timeMs = Number.isNaN(seconds) ? parseIsoAsUtc(text) : Math.round(seconds * 1000);
  if (!Number.isNaN(timeMs)) return timeMs;
  throw rowError(line, `start ${quote(text)} is not a time; write it like 2026-03-01T18:30:00Z, or as epoch seconds`);
}

export function parseDuration(text: string, line: number): number {
  if (text === "") throw rowError(line, "duration is empty");
  const lengthMs = Math.round(numberIn(text) * 1000);
  if (Number.isNaN(lengthMs)) {
    throw rowError(line, `duration ${quote(text)} is not a number of seconds from 0 up, such as 1800`);
  }
  if (lengthMs <= MAX_MATCH_DAYS * DAY_MS) return lengthMs;
  throw rowError(line, `duration ${quote(text)} is over the limit of ${MAX_MATCH_DAYS} days; give it in seconds`);
}

/** `1,800` is 1.8 or 1800, and so is `1.800` in a file with semicolons. Another value, such as `12,5`, can settle it. */
export class DecimalMarks {
  readonly #doubtful: RegExp;
  readonly #proven = new Set<string>();
  readonly #firstDoubts = new Map<string, { text: string; line: number }>();

  constructor(delimiter: string) {
    this.#doubtful = delimiter === ";" ? /[.,]/ : /,/;
  }

  see(text: string, line: number): void {
    const mark = this.#doubtful.exec(text)?.[0];
    if (mark === undefined) return;
    if (!MAY_BE_THOUSANDS.test(text)) this.#proven.add(mark);
    else if (!this.#firstDoubts.has(mark)) this.#firstDoubts.set(mark, { text, line });
  }

  check(): void {
    for (const [mark, { text, line }] of this.#firstDoubts) {
      if (this.#proven.has(mark)) continue;
      throw rowError(
        line,
        `in ${quote(text)}, "${mark}" may mark thousands or decimals; write whole seconds, ungrouped`,
      );
    }
  }
}
