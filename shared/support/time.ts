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

function parseIso(match: RegExpExecArray): number {
  const [, year, month, day, hour = "00", minute = "00", second = "00", fraction = "", zone, ...offset] = match;
  const [sign = "+", offsetHours = "00", offsetMinutes = "00"] = offset;
  const date = `${year}-${month}-${day}`;
  // Date.parse would roll 30 February over into March.
  if (new Date(`${date}T00:00Z`).getUTCDate() !== Number(day)) return Number.NaN;
  const local = `${date}T${hour}:${minute}:${second}.${fraction.padEnd(3, "0").slice(0, 3)}`;
  return Date.parse(zone ? `${local}${sign}${offsetHours}:${offsetMinutes}` : local);
}

/** ISO 8601, `now`, or a span such as `1h30m ago`. A date or time without a zone is in this machine's zone. */
export function parseTime(text: string, nowMs: number): number {
  const normalized = text.trim().toLowerCase().replace(/\s+/g, " ").replace("\u2212", "-");
  if (normalized === "now") return nowMs;
  if (normalized.length <= MAX_LENGTH) {
    const iso = ISO.exec(normalized);
    const timeMs = iso ? parseIso(iso) : parseAgo(normalized, nowMs);
    if (Math.abs(timeMs) <= MAX_DATE_MS) return timeMs;
  }
  throw new UserError(
    `${quote(text)} is not a time: write it like 2026-03-01T18:30:00Z, "2026-03-01 19:30+01:00" or "10m ago"`,
  );
}

/** Digits alone are a position in the log. `name` is the flag or parameter, for the error. */
export function parseMoment(text: string, nowMs: number, name: string): { position?: number; timeMs?: number } {
  if (/^\d{1,15}$/.test(text.trim())) return { position: Number(text) };
  try {
    return { timeMs: parseTime(text, nowMs) };
  } catch {
    throw new UserError(
      `${name} takes a position, such as 42, or a time, such as 2026-03-01T18:30:00Z or "10m ago", not ${quote(text)}`,
    );
  }
}
