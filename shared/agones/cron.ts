// Cron expressions with the grammar and meaning of the standard parser of robfig/cron 3, which Agones uses.
import { quote } from "../support/quote.ts";
import { own } from "../support/records.ts";
import { wallTime } from "./time-zones.ts";

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;
const DAY_MS = 24 * HOUR_MS;
/** It looks no further than the end of the fifth year from now. */
const YEARS_AHEAD = 5;
/** More than clocks are ever put forward at once. */
const LARGEST_SHIFT_MS = 3 * HOUR_MS;

interface Bounds {
  word: string;
  min: number;
  max: number;
  /** From `min` on. */
  names?: string[];
}

const MINUTES: Bounds = { word: "minute", min: 0, max: 59 };
const HOURS: Bounds = { word: "hour", min: 0, max: 23 };
const DAYS: Bounds = { word: "day of month", min: 1, max: 31 };
const MONTHS: Bounds = {
  word: "month",
  min: 1,
  max: 12,
  names: "jan feb mar apr may jun jul aug sep oct nov dec".split(" "),
};
const WEEKDAYS: Bounds = { word: "weekday", min: 0, max: 6, names: "sun mon tue wed thu fri sat".split(" ") };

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

function parseValue(text: string, { word, min, max, names = [] }: Bounds): number {
  const index = names.indexOf(text.toLowerCase());
  if (index >= 0) return min + index;
  if (/^\+?\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
  throw new Error(`${quote(text)} is not a ${word} from ${min} to ${max}`);
}

function parseRange(text: string, bounds: Bounds): { values: number[]; isAny: boolean } {
  const [range = "", stepText, ...moreSteps] = text.split("/");
  const [low = "", high, ...moreEnds] = range.split("-");
  const isStar = low === "*" || low === "?";
  // Whatever follows a star's hyphen is passed over.
  if (moreSteps.length > 0 || (moreEnds.length > 0 && !isStar)) throw new Error(`${quote(text)} is not a range`);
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

function parseField(text: string, bounds: Bounds): Field {
  const ranges = text.split(",").flatMap((range) => (range ? parseRange(range, bounds) : []));
  return { values: new Set(ranges.flatMap(({ values }) => values)), isAny: ranges.some(({ isAny }) => isAny) };
}

/** Five fields, or a word such as `@daily`. Throws if it is neither. */
export function parseCron(text: string): Cron {
  const [minute, hour, day, month, weekday, ...more] = (own(DESCRIPTORS, text) ?? text).split(/\s+/);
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
  const onDay = day.values.has(date.getUTCDate());
  const onWeekday = weekday.values.has(date.getUTCDay());
  // If both are restricted, either will do.
  return (
    month.values.has(date.getUTCMonth() + 1) && (day.isAny || weekday.isAny ? onDay && onWeekday : onDay || onWeekday)
  );
}

/** The start of the first day from `date`'s on that it fires on. Both are wall times. */
function firstDay(cron: Cron, date: Date, lastYear: number): number | undefined {
  const day = new Date(Math.floor(date.getTime() / DAY_MS) * DAY_MS);
  for (; day.getUTCFullYear() <= lastYear; day.setTime(day.getTime() + DAY_MS)) {
    if (firesOn(cron, day)) return day.getTime();
  }
  return undefined;
}

/** The first firing after a time. A time that the zone's clocks skip never fires, and one that they repeat fires twice. */
export function nextFiringMs(cron: Cron, zone: string, afterMs: number): number | undefined {
  if (cron.minute.values.size === 0 || cron.hour.values.size === 0) return undefined;
  const lastYear = wallTime(zone, afterMs).getUTCFullYear() + YEARS_AHEAD;
  let timeMs = (Math.floor(afterMs / MINUTE_MS) + 1) * MINUTE_MS;
  for (;;) {
    const wall = wallTime(zone, timeMs);
    const dayMs = firstDay(cron, wall, lastYear);
    if (dayMs === undefined) return undefined;
    const untilDayMs = dayMs - wall.getTime();
    const isInHour = untilDayMs <= 0 && cron.hour.values.has(wall.getUTCHours());
    if (isInHour && cron.minute.values.has(wall.getUTCMinutes())) return timeMs;
    const stepMs = isInHour ? MINUTE_MS : HOUR_MS - wall.getUTCMinutes() * MINUTE_MS;
    timeMs += Math.max(stepMs, untilDayMs - LARGEST_SHIFT_MS);
  }
}
