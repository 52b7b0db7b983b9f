// Times are in UTC, as in the log and on the command line, so that people in two places read the same ones.
import { duration } from "../../../shared/console/duration.ts";

export { counted, formatNumber } from "../../../shared/console/numbers.ts";

const iso = (timeMs: number): string => new Date(timeMs).toISOString();

export const clockOf = (timeMs: number): string => iso(timeMs).slice(11, 19);
export const dayOf = (timeMs: number): string => iso(timeMs).slice(0, 10);
export const timeOf = (timeMs: number): string => `${dayOf(timeMs)} ${clockOf(timeMs)}`;

/** Leaves out the day if it is that of `referenceMs`. */
export const shortTime = (timeMs: number, referenceMs: number): string =>
  dayOf(timeMs) === dayOf(referenceMs) ? clockOf(timeMs) : timeOf(timeMs);

export const dueIn = (deadlineMs: number, nowMs: number): string =>
  deadlineMs >= nowMs ? `in ${duration(deadlineMs - nowMs)}` : `${duration(deadlineMs - nowMs)} overdue`;

/** The domain's messages begin in lower case, and have no full stop. */
export const asSentence = (text: string): string => `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;

export const causeOf = ({ reason = "", causedByBuild }: { reason?: string; causedByBuild?: boolean }): string =>
  causedByBuild ? `${reason}, caused by the build` : reason;

/** The namespace is left out where it is the default one. */
export const fullName = ({ namespace, name }: { namespace: string; name: string }): string =>
  namespace === "default" ? name : `${namespace}/${name}`;

/** The search for one fleet's servers. */
export const fleetQuery = ({ namespace, name }: { namespace: string; name: string }): string =>
  `fleet:${name} namespace:${namespace}`;

const DAY_MS = 86_400_000;
const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1_800, 3_600, 7_200, 21_600, 43_200, 86_400];

/** Midnight is labelled MM-DD. Other times have seconds only if the ticks are less than a minute apart. */
function tickLabel(timeMs: number, stepMs: number): string {
  if (timeMs % DAY_MS === 0) return dayOf(timeMs).slice(5);
  return stepMs < 60_000 ? clockOf(timeMs) : clockOf(timeMs).slice(0, 5);
}

/** Round times in a period, for an axis. There are at most about `maxCount` of them. */
export function ticksIn(fromMs: number, toMs: number, maxCount: number): { timeMs: number; text: string }[] {
  const minStepMs = (toMs - fromMs) / maxCount;
  const stepSeconds = TICK_SECONDS.find((step) => step * 1000 >= minStepMs);
  const stepMs = stepSeconds ? stepSeconds * 1000 : Math.ceil(minStepMs / DAY_MS) * DAY_MS;
  const ticks = [];
  for (let timeMs = Math.ceil(fromMs / stepMs) * stepMs; timeMs <= toMs; timeMs += stepMs) {
    ticks.push({ timeMs, text: tickLabel(timeMs, stepMs) });
  }
  return ticks;
}
