// When an autoscaler's schedule is active, and the durations that it is written with.
import { Cron as ExtendedCron } from "croner";
import type { Schedule } from "./autoscaler-spec.ts";
import { nextFiringMs, parseCron } from "./cron.ts";
import { checkZone, ianaName } from "./time-zones.ts";

/** A period opens this much early, so that its servers are Ready when it begins. */
const OPENS_EARLY_MS = 90_000;

interface Firings {
  /** The first firing after a time, if there is one. */
  next(zone: string, afterMs: number): number | undefined;
  warning?: string;
}

function intervalFirings(text: string): Firings {
  const everyMs = durationMs(text);
  if (everyMs === undefined) throw new Error("@every needs a duration, such as 1h30m");
  const wholeSeconds = (ms: number) => Math.floor(ms / 1000) * 1000;
  return { next: (_zone, afterMs) => wholeSeconds(afterMs) + wholeSeconds(Math.max(everyMs, 1_000)) };
}

/** Release 0.1.0 took more than Agones does, such as `L` and 7 for Sunday, and such schedules must go on working. */
function extendedFirings(text: string): Firings | undefined {
  if (!text.startsWith("@") && (text.split(/\s+/).length !== 5 || text.includes(":"))) return undefined;
  const next = (zone: string, afterMs: number) =>
    new ExtendedCron(text.replaceAll("?", "*"), { timezone: ianaName(zone) }).nextRun(new Date(afterMs))?.getTime();
  try {
    next("UTC", 0);
    return { next, warning: "is beyond the standard grammar, so Agones would refuse it" };
  } catch {
    return undefined;
  }
}

function firingsWithoutZone(text: string): Firings {
  if (text.startsWith("@every ")) return intervalFirings(text.slice("@every ".length).trim());
  try {
    const cron = parseCron(text);
    return { next: (zone, afterMs) => nextFiringMs(cron, zone, afterMs) };
  } catch (error) {
    const firings = extendedFirings(text);
    if (!firings) throw error;
    return firings;
  }
}

/** Throws if the expression is wrong. */
function firingsOf(expression: string): Firings {
  const [, ownZone, text = ""] = /^(?:(?:CRON_)?TZ=(\S*)\s+)?(.*)$/s.exec(expression.trim()) ?? [];
  const firings = firingsWithoutZone(text);
  // In a TZ= prefix, Local leaves the choice to the schedule's timezone.
  if (ownZone === undefined || ownZone === "Local") return firings;
  return { next: (_zone, afterMs) => firings.next(ownZone, afterMs), warning: checkZone(ownZone) ?? firings.warning };
}

/** Throws if the expression is wrong, and returns a warning if it has one. */
export function checkStartCron(expression: string): string | undefined {
  const { next, warning } = firingsOf(expression);
  if (warning !== undefined) return warning;
  return next("UTC", 0) === undefined ? "never fires" : undefined;
}

export function isScheduleActive({ between = {}, activePeriod = {} }: Omit<Schedule, "policy">, now: number): boolean {
  if (between.start && now < Date.parse(between.start)) return false;
  if (between.end && now > Date.parse(between.end)) return false;
  const { startCron, timezone = "", duration = "" } = activePeriod;
  if (!startCron) return true;
  const lengthMs = durationMs(duration) ?? LONGEST_DURATION_MS;
  const firingMs = firingsOf(startCron).next(timezone, now - lengthMs);
  return firingMs !== undefined && firingMs - OPENS_EARLY_MS < now && now < firingMs + lengthMs;
}

const UNIT_MS: Record<string, number> = { ns: 1e-6, us: 1e-3, ms: 1, s: 1_000, m: 60_000, h: 3_600_000 };
const TERM = /(\d+\.?\d*|\.\d+)(ns|us|ms|s|m|h)/g;
/** A century: the end of a longer one might not fit in a date. */
export const LONGEST_DURATION_MS = 100 * 365 * 24 * 3_600_000;

/** Parses a duration in Go's form, such as `2h45m`, which may be negative. Undefined if the text is not one. */
export function durationMs(text: string): number | undefined {
  // Go takes both the micro sign and the Greek letter mu.
  const terms = text.replace(/^[-+]/, "").replace(/[\u00b5\u03bc]s/g, "us");
  if (terms === "0") return 0;
  if (terms === "" || terms.length > 100 || terms.replace(TERM, "") !== "") return undefined;
  let totalMs = 0;
  for (const [, amount, unit = ""] of terms.matchAll(TERM)) totalMs += Number(amount) * (UNIT_MS[unit] ?? 0);
  const lengthMs = Math.min(Math.round(totalMs), LONGEST_DURATION_MS);
  return text.startsWith("-") ? -lengthMs : lengthMs;
}
