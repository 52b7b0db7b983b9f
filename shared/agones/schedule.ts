// Durations and cron expressions as Agones reads them, and when a schedule is active.
import { Cron } from "croner";
import type { Schedule } from "../domain/autoscaler-spec.ts";

const UNIT_MS: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, ms: 1, s: 1_000, m: 60_000, h: 3_600_000 };
const TERM = /(\d+\.?\d*|\.\d+)(ns|us|µs|ms|s|m|h)/g;
/** So that servers are Ready when the period begins. */
const OPENS_EARLY_MS = 90_000;
/** A century: the end of a longer one might not fit in a date. */
const LONGEST_MS = 100 * 365 * 24 * 3_600_000;

/** Go's form, such as `2h45m`. Nothing if the text is not one, or is negative. */
export function durationMs(text: string): number | undefined {
  if (text === "0") return 0;
  if (text === "" || text.length > 100 || text.replace(TERM, "") !== "") return undefined;
  const total = [...text.matchAll(TERM)].reduce(
    (sum, [, amount, unit = ""]) => sum + Number(amount) * (UNIT_MS[unit] ?? 0),
    0,
  );
  return Math.min(Math.round(total), LONGEST_MS);
}

/** The first firing after a time, if there is one. Throws if the expression or the zone is wrong. */
export function nextFiringMs(expression: string, timezone: string, afterMs: number): number | undefined {
  const text = expression.trim().replace(/^@midnight$/, "@daily");
  if (text.startsWith("@every ")) {
    const everyMs = durationMs(text.slice("@every ".length).trim());
    if (everyMs === undefined) throw new Error("@every needs a duration, such as 1h30m");
    return afterMs + Math.max(everyMs, 1_000);
  }
  if (!text.startsWith("@") && (text.split(/\s+/).length !== 5 || text.includes(":"))) {
    throw new Error("it needs five fields: minute, hour, day of month, month, weekday");
  }
  return new Cron(text.replaceAll("?", "*"), { timezone }).nextRun(new Date(afterMs))?.getTime();
}

export function isActive({ between = {}, activePeriod = {} }: Omit<Schedule, "policy">, now: number): boolean {
  if (between.start && now < Date.parse(between.start)) return false;
  if (between.end && now > Date.parse(between.end)) return false;
  const { startCron, timezone, duration = "" } = activePeriod;
  const lengthMs = durationMs(duration);
  if (!startCron || lengthMs === undefined) return true;
  const firingMs = nextFiringMs(startCron, timezone || "UTC", now - lengthMs);
  return firingMs !== undefined && firingMs - OPENS_EARLY_MS < now && now < firingMs + lengthMs;
}
