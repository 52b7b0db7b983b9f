// Adds up a fleet's requests over a period, and joins those that found no server into shortages. The console and
// `explain` both use it, so that they give the same answer.
import type { EventOf } from "../domain/events.ts";
import type { DemandSummary, Shortage } from "./contract.ts";

/** Times without a server that are further apart than this are two shortages. */
export const SHORTAGES_APART_MS = 60_000;
/** A shortage counts as going on for this long after a refusal, since the caller has yet to try again. */
const ONGOING_FOR_MS = 10_000;
const COUNTS = ["missed", "passedOn", "served", "totalWaitMs", "refusals", "unsuitable"] as const;

/** The sums of one or more reports of unmet demand. */
export interface MissSums extends Record<(typeof COUNTS)[number], number> {
  longestWaitMs: number;
  /** From the first moment at which one of its requests lacked a server, until the last report. */
  fromMs: number;
  toMs: number;
}

export function sumsOfReport(report: EventOf<"UnmetDemandCounted">, timeMs: number): MissSums {
  const { missed, passedOn, served, totalWaitMs, refusals, unsuitable, longestWaitMs } = report;
  // Nothing is logged while a request waits, so the report of its end reaches back to its start.
  const fromMs = Math.min(report.sinceMs, timeMs - longestWaitMs);
  return { missed, passedOn, served, totalWaitMs, refusals, unsuitable, longestWaitMs, fromMs, toMs: timeMs };
}

export function addSums(total: MissSums, later: MissSums): void {
  for (const count of COUNTS) total[count] += later[count];
  total.longestWaitMs = Math.max(total.longestWaitMs, later.longestWaitMs);
  total.fromMs = Math.min(total.fromMs, later.fromMs);
  total.toMs = later.toMs;
}

/** More servers would not have helped a request that asked for what the fleet does not have. */
const showsShortage = ({ missed, served, refusals }: MissSums): boolean => missed + served + refusals > 0;

/** The requests that are waiting at some moment, since when the first has, and until when the last may. */
export interface Waiters {
  count: number;
  sinceMs: number;
  untilMs: number;
}

/** Its memory grows only with the shortages, of which there is at most one a minute. */
export class DemandTally {
  readonly fromMs: number;
  #allocations = 0;
  #total: MissSums | undefined;
  readonly #shortages: Shortage[] = [];

  constructor(fromMs: number) {
    this.fromMs = fromMs;
  }

  addAllocations(count: number): void {
    this.#allocations += count;
  }

  /** Call it in order of time. */
  addMisses(sums: MissSums): void {
    if (this.#total) addSums(this.#total, sums);
    else this.#total = { ...sums };
    if (showsShortage(sums)) this.#join(this.#shortages, sums.fromMs, sums.toMs, sums.missed);
  }

  summaryAt(toMs: number, waiters?: Waiters): DemandSummary {
    const { missed = 0, passedOn = 0, served = 0, totalWaitMs = 0 } = this.#total ?? {};
    const { longestWaitMs = 0, refusals = 0, unsuitable = 0 } = this.#total ?? {};
    const waiting = waiters?.count ?? 0;
    const joined = [...this.#shortages];
    if (waiters) this.#join(joined, waiters.sinceMs, toMs, 0);
    const shortages = joined.map((shortage) => {
      const endMs = Math.min(shortage.toMs, toMs);
      return { ...shortage, toMs: endMs, lengthMs: endMs - shortage.fromMs, ongoing: toMs - endMs < ONGOING_FOR_MS };
    });
    // A request that was served late is among both the allocations and the misses.
    const requests = Math.max(0, this.#allocations - served) + missed;
    return {
      fromMs: Math.min(this.fromMs, toMs),
      toMs,
      requests,
      missed,
      servedLater: served,
      passedOn,
      waiting,
      neverServed: Math.max(0, missed - served - passedOn - waiting),
      meanWaitMs: served > 0 ? Math.round(totalWaitMs / served) : 0,
      longestWaitMs: Math.max(longestWaitMs, waiters ? toMs - waiters.sinceMs : 0),
      refusals,
      unsuitable,
      shortageCount: shortages.length,
      shortageMs: shortages.reduce((sum, { lengthMs }) => sum + lengthMs, 0),
      shortages,
    };
  }

  /** A long wait can span several earlier shortages, which then become one. */
  #join(shortages: Shortage[], sinceMs: number, toMs: number, missed: number): void {
    const joined = { fromMs: Math.max(sinceMs, this.fromMs), toMs, lengthMs: 0, missed, ongoing: false };
    for (
      let last = shortages.at(-1);
      last && joined.fromMs - last.toMs <= SHORTAGES_APART_MS;
      last = shortages.at(-1)
    ) {
      shortages.pop();
      joined.fromMs = Math.min(joined.fromMs, last.fromMs);
      joined.missed += last.missed;
    }
    shortages.push(joined);
  }
}

/** The longest few, in order of time. One that is going on is always among them. */
export const longestShortages = (shortages: readonly Shortage[], count: number): Shortage[] =>
  shortages
    .toSorted((a, b) => Number(b.ongoing) - Number(a.ongoing) || b.lengthMs - a.lengthMs || b.missed - a.missed)
    .slice(0, count)
    .sort((a, b) => a.fromMs - b.fromMs);
