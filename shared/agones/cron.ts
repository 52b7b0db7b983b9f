// Cron expressions with the grammar and meaning of the standard parser of robfig/cron 3, which Agones uses.
import { quote } from "../support/quote.ts";
import { getOwn } from "../support/records.ts";
import { zonedDate } from "./time-zones.ts";

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;
const DAY_MS = 24 * HOUR_MS;
/** Like robfig/cron, the search for a firing stops at the end of the fifth year from now. */
const YEARS_AHEAD = 5;
/** More than clocks are ever put forward at once. */
const LARGEST_SHIFT_MS = 3 * HOUR_MS;

interface FieldBounds {
  word: string;
  min: number;
  max: number;
  /** Names that may stand for the values, starting at `min`. */
  names?: string[];
}

const MINUTES: FieldBounds = { word: "minute", min: 0, max: 59 };
const HOURS: FieldBounds = { word: "hour", min: 0, max: 23 };
const DAYS: FieldBounds = { word: "day of month", min: 1, max: 31 };
const MONTHS: FieldBounds = {
  word: "month",
  min: 1,
  max: 12,
  names: "jan feb mar apr may jun jul aug sep oct nov dec".split(" "),
};
const WEEKDAYS: FieldBounds = { word: "weekday", min: 0, max: 6, names: "sun mon tue wed thu fri sat".split(" ") };

const DESCRIPTORS: Record<string, string> = {
  "@yearly": "0 0 1 1 *",
  "@annually": "0 0 1 1 *",
  "@monthly": "0 0 1 * *",
  "@weekly": "0 0 * * 0",
  "@daily": "0 0 * * *",
  "@midnight": "0 0 * * *",
  "@hourly": "0 * * * *",
};

interface Field {
  values: Set<number>;
  /** It holds a star with no step. A range or list of all the values does not count as one. */
  isAny: boolean;
}

export type Cron = Record<"minute" | "hour" | "day" | "month" | "weekday", Field>;

function parseValue(text: string, { word, min, max, names = [] }: FieldBounds): number {
  const index = names.indexOf(text.toLowerCase());
  if (index >= 0) return min + index;
  if (/^\+?\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
  throw new Error(`${quote(text)} is not a ${word} from ${min} to ${max}`);
}

function parseRange(text: string, bounds: FieldBounds): { values: number[]; isAny: boolean } {
  const [range = "", stepText, ...extraSteps] = text.split("/");
  const [low = "", high, ...extraEnds] = range.split("-");
  const isStar = low === "*" || low === "?";
  // robfig/cron ignores whatever follows a hyphen after a star.
  if (extraSteps.length > 0 || (extraEnds.length > 0 && !isStar)) throw new Error(`${quote(text)} is not a range`);
  const step = Number(stepText ?? 1);
  if (stepText !== undefined && (!/^\+?\d+$/.test(stepText) || step === 0)) {
    throw new Error(`the step of ${quote(text)} must be a number from 1`);
  }
  const first = isStar ? bounds.min : parseValue(low, bounds);
  // `5/10` runs from 5 to the field's end.
  const isOpen = isStar || (high === undefined && stepText !== undefined);
  const last = isOpen ? bounds.max : parseValue(high ?? low, bounds);
  if (first > last) throw new Error(`${quote(text)} ends before it begins`);
  const values = Array.from({ length: Math.floor((last - first) / step) + 1 }, (_, index) => first + index * step);
  return { values, isAny: isStar && step === 1 };
}

function parseField(text: string, bounds: FieldBounds): Field {
  const ranges = text.split(",").flatMap((range) => (range ? parseRange(range, bounds) : []));
  return { values: new Set(ranges.flatMap(({ values }) => values)), isAny: ranges.some(({ isAny }) => isAny) };
}

/** Five fields, or a word such as `@daily`. Throws if it is neither. */
export function parseCron(text: string): Cron {
  const [minute, hour, day, month, weekday, ...more] = (getOwn(DESCRIPTORS, text) ?? text).split(/\s+/);
  if (!minute || !hour || !day || !month || !weekday || more.length > 0) {
    throw new Error("it needs five fields: minute, hour, day of month, month, weekday");
  }
  return {
    minute: parseField(minute, MINUTES),
    hour: parseField(hour, HOURS),
    day: parseField(day, DAYS),
    month: parseField(month, MONTHS),
    weekday: parseField(weekday, WEEKDAYS),
  };
}

function firesOn({ day, month, weekday }: Cron, date: Date): boolean {
  if (!month.values.has(date.getUTCMonth() + 1)) return false;
  const onDay = day.values.has(date.getUTCDate());
  const onWeekday = weekday.values.has(date.getUTCDay());
  if (day.isAny || weekday.isAny) return onDay && onWeekday;
  // If both are restricted, either will do.
  return onDay || onWeekday;
}

/** The start of the first day that it fires on, from the day of `date`. Both times are as `zonedDate` gives them. */
function firstFiringDayMs(cron: Cron, date: Date, lastYear: number): number | undefined {
  const day = new Date(Math.floor(date.getTime() / DAY_MS) * DAY_MS);
  for (; day.getUTCFullYear() <= lastYear; day.setTime(day.getTime() + DAY_MS)) {
    if (firesOn(cron, day)) return day.getTime();
  }
  return undefined;
}

/**
 * The first firing after a time. A time that the zone's clocks skip never fires, and one that they repeat fires twice.
 */
export function nextFiringMs(cron: Cron, zone: string, afterMs: number): number | undefined {
  if (cron.minute.values.size === 0 || cron.hour.values.size === 0) return undefined;
  const lastYear = zonedDate(zone, afterMs).getUTCFullYear() + YEARS_AHEAD;
  let timeMs = (Math.floor(afterMs / MINUTE_MS) + 1) * MINUTE_MS;
  for (;;) {
    const local = zonedDate(zone, timeMs);
    const dayMs = firstFiringDayMs(cron, local, lastYear);
    if (dayMs === undefined) return undefined;
    const untilDayMs = dayMs - local.getTime();
    const isInHour = untilDayMs <= 0 && cron.hour.values.has(local.getUTCHours());
    if (isInHour && cron.minute.values.has(local.getUTCMinutes())) return timeMs;
    const stepMs = isInHour ? MINUTE_MS : HOUR_MS - local.getUTCMinutes() * MINUTE_MS;
    // A jump stops short of the day, in case the zone's clocks go forward on the way.
    timeMs += Math.max(stepMs, untilDayMs - LARGEST_SHIFT_MS);
  }
}
