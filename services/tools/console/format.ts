// Times are in UTC, as in the log and on the command line, so that people in two places read the same ones.
const iso = (timeMs: number): string => new Date(timeMs).toISOString();

export const clockOf = (timeMs: number): string => iso(timeMs).slice(11, 19);
export const dayOf = (timeMs: number): string => iso(timeMs).slice(0, 10);
export const timeOf = (timeMs: number): string => `${dayOf(timeMs)} ${clockOf(timeMs)}`;

/** Without the day, if it is that of `besideMs`. */
export const shortTime = (timeMs: number, besideMs: number): string =>
  dayOf(timeMs) === dayOf(besideMs) ? clockOf(timeMs) : timeOf(timeMs);

export function duration(ms: number): string {
  const seconds = Math.round(Math.abs(ms) / 1000);
  const pair = (unit: number, name: string, lesser: number, lesserName: string) => {
    const rest = Math.floor((seconds % unit) / lesser);
    return `${Math.floor(seconds / unit)} ${name}${rest > 0 ? ` ${rest} ${lesserName}` : ""}`;
  };
  if (seconds >= 86_400) return pair(86_400, "d", 3_600, "h");
  if (seconds >= 3_600) return pair(3_600, "h", 60, "min");
  return seconds >= 100 ? pair(60, "min", 1, "s") : `${seconds} s`;
}

export const dueIn = (deadlineMs: number, nowMs: number): string =>
  deadlineMs >= nowMs ? `in ${duration(deadlineMs - nowMs)}` : `${duration(deadlineMs - nowMs)} overdue`;

export const number = (value: number): string => value.toLocaleString("en");

export const counted = (count: number, one: string, many = `${one}s`): string =>
  `${number(count)} ${count === 1 ? one : many}`;

/** The namespace is left out where it is the default one. */
export const fullName = ({ namespace, name }: { namespace: string; name: string }): string =>
  namespace === "default" ? name : `${namespace}/${name}`;

/** The search for one fleet's servers. */
export const fleetQuery = ({ namespace, name }: { namespace: string; name: string }): string =>
  `fleet:${name} namespace:${namespace}`;

const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1_800, 3_600, 7_200, 21_600, 43_200, 86_400];

/** Round times in a period, at most about so many. */
export function ticksIn(fromMs: number, toMs: number, most: number): { timeMs: number; text: string }[] {
  const leastMs = (toMs - fromMs) / most;
  const stepMs = 1000 * (TICK_SECONDS.find((step) => step * 1000 >= leastMs) ?? 86_400 * Math.ceil(leastMs / 864e5));
  const ticks = [];
  for (let timeMs = Math.ceil(fromMs / stepMs) * stepMs; timeMs <= toMs; timeMs += stepMs) {
    const text = timeMs % 864e5 === 0 ? dayOf(timeMs).slice(5) : clockOf(timeMs).slice(0, stepMs < 60_000 ? 8 : 5);
    ticks.push({ timeMs, text });
  }
  return ticks;
}
