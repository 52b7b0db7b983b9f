// Reads the times that people type, as in `--at` and `--since`.
import { UserError } from "./errors.ts";
import { quote } from "./quote.ts";

const UNITS = [
  { spelling: /^(ms|milliseconds?)$/, ms: 1 },
  { spelling: /^(s|secs?|seconds?)$/, ms: 1_000 },
  { spelling: /^(m|mins?|minutes?)$/, ms: 60_000 },
  { spelling: /^(h|hrs?|hours?)$/, ms: 3_600_000 },
  { spelling: /^(d|days?)$/, ms: 86_400_000 },
  { spelling: /^(w|weeks?)$/, ms: 604_800_000 },
];
const MAX_LENGTH = 100;
const MAX_DATE_MS = 8.64e15;

const AGO = /^((?:\d+(?:\.\d+)? ?[a-z]+ ?)+?)(?: ago)?$/;
const DATE = /(\d{4})-?(\d\d)-?(\d\d)/;
const CLOCK = /(\d\d)(?::?(\d\d)(?::?(\d\d)(?:[.,](\d+))?)?)?/;
const ZONE = /z|utc|gmt|([+-])(\d\d)(?::?(\d\d))?/;
const ISO = new RegExp(`^${DATE.source}(?:[t ]${CLOCK.source} ?(${ZONE.source})?)?$`);
const DAY_AND_CLOCK = /^(?:(today|yesterday) ?)?(?:([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?)?$/;
const WHOLE_DATE = new RegExp(`^${DATE.source}$`);
const DAY_MS = 86_400_000;

const normalize = (text: string): string => text.trim().toLowerCase().replace(/\s+/g, " ").replace("\u2212", "-");

/** That time of day, on the local day that is `days` after the one of `timeMs`. A day may not have 24 hours. */
function onLocalDay(timeMs: number, days: number, clock: (string | undefined)[] = []): number {
  const [hours = 0, minutes = 0, seconds = 0] = clock.map((digits) => Number(digits ?? 0));
  const date = new Date(timeMs);
  return new Date(date.getFullYear(), date.getMonth(), date.getDate() + days, hours, minutes, seconds).getTime();
}

const endOfDay = (timeMs: number): number => onLocalDay(timeMs, 1) - 1;

/** Just after midnight, `23:50` means yesterday's. */
function parseDayAndClock([, day, ...clock]: RegExpExecArray, nowMs: number): number {
  const todayMs = onLocalDay(nowMs, 0, clock);
  const isYesterday = day === undefined ? todayMs > nowMs : day === "yesterday";
  return isYesterday ? onLocalDay(nowMs, -1, clock) : todayMs;
}

function parseAgo(text: string, nowMs: number): number {
  const span = AGO.exec(text)?.[1];
  if (!span) return Number.NaN;
  let timeMs = nowMs;
  for (const [, amount, unit = ""] of span.matchAll(/([\d.]+) ?([a-z]+)/g)) {
    const unitMs = UNITS.find(({ spelling }) => spelling.test(unit))?.ms;
    if (unitMs === undefined) return Number.NaN;
    timeMs -= Number(amount) * unitMs;
  }
  return Math.round(timeMs);
}

function parseIso(match: RegExpExecArray, defaultZone = ""): number {
  const [, year, month, day, hour = "00", minute = "00", second = "00", fraction = "", zone, ...offset] = match;
  const [sign = "+", offsetHours = "00", offsetMinutes = "00"] = offset;
  const date = `${year}-${month}-${day}`;
  // Date.parse would roll 30 February over into March.
  if (new Date(`${date}T00:00Z`).getUTCDate() !== Number(day)) return Number.NaN;
  const local = `${date}T${hour}:${minute}:${second}.${fraction.padEnd(3, "0").slice(0, 3)}`;
  return Date.parse(zone ? `${local}${sign}${offsetHours}:${offsetMinutes}` : local + defaultZone);
}

/** For a time in a file, which must mean the same on every machine. NaN if the text is not ISO 8601. */
export function parseIsoAsUtc(text: string): number {
  const iso = text.length <= MAX_LENGTH && ISO.exec(normalize(text));
  return iso ? parseIso(iso, "Z") : Number.NaN;
}

/** A length of time, such as `1h30m` or `2 days`, in milliseconds. NaN if the text is not one. */
export const parseSpan = (text: string): number =>
  text.length <= MAX_LENGTH ? Math.abs(parseAgo(normalize(text), 0)) : Number.NaN;

/** ISO 8601, `now`, `today`, `14:03`, or a span such as `1h30m ago`. Without a zone, it is in this machine's zone. */
export function parseTime(text: string, nowMs: number): number {
  const normalized = normalize(text);
  if (normalized === "now") return nowMs;
  const dayAndClock = normalized && DAY_AND_CLOCK.exec(normalized);
  if (dayAndClock) return parseDayAndClock(dayAndClock, nowMs);
  if (normalized.length <= MAX_LENGTH) {
    const iso = ISO.exec(normalized);
    const timeMs = iso ? parseIso(iso) : parseAgo(normalized, nowMs);
    if (Math.abs(timeMs) <= MAX_DATE_MS) return timeMs;
  }
  throw new UserError(
    `${quote(text)} is not a time: write it like 14:03, today, 2h, "10m ago", 2026-03-01 or 2026-03-01T18:30:00Z`,
  );
}

/** The end of a period. `today` and `yesterday` include their whole day. */
export function parseEndTime(text: string, nowMs: number, sinceMs = -Infinity): number {
  const timeMs = parseTime(text, nowMs);
  const [, day, ...clock] = DAY_AND_CLOCK.exec(normalize(text)) ?? [];
  const hasClock = clock[0] !== undefined;
  if (day !== undefined) return hasClock ? timeMs : endOfDay(timeMs);
  if (!hasClock) return timeMs;
  // A time of day is today's, even if that is still to come, unless the period began shortly before yesterday's.
  const followsStart = sinceMs <= timeMs && sinceMs > nowMs - DAY_MS;
  return followsStart ? timeMs : onLocalDay(nowMs, 0, clock);
}

/** Here a date in `until` includes its whole day too. The commands of release 0.1.0 take it as its midnight. */
export function parsePeriod({ since, until }: { since?: string; until?: string }, nowMs: number) {
  const sinceMs = since === undefined ? undefined : parseTime(since, nowMs);
  if (until === undefined) return { sinceMs, untilMs: undefined };
  const endMs = parseEndTime(until, nowMs, sinceMs);
  const untilMs = WHOLE_DATE.test(normalize(until)) ? endOfDay(endMs) : endMs;
  if (sinceMs !== undefined && sinceMs > untilMs) throw new UserError("since is later than until");
  return { sinceMs, untilMs };
}

/** Digits alone are a position in the log. `name` is the flag or parameter, for the error. */
export function parseMoment(
  text: string,
  nowMs: number,
  name: string,
  parse = parseTime,
): { position?: number; timeMs?: number } {
  if (/^\d{1,15}$/.test(text.trim())) return { position: Number(text) };
  try {
    return { timeMs: parse(text, nowMs) };
  } catch {
    throw new UserError(
      `${name} takes a position, such as 42, or a time, such as 2026-03-01T18:30:00Z or "10m ago", not ${quote(text)}`,
    );
  }
}

/** The same for the end of a period that begins at `sinceMs`. */
export const parseEndMoment = (text: string, nowMs: number, name: string, sinceMs?: number) =>
  parseMoment(text, nowMs, name, () => parseEndTime(text, nowMs, sinceMs));

export const isoTimeOf = (timeMs: number | undefined): string | undefined =>
  timeMs === undefined ? undefined : new Date(timeMs).toISOString();
