// Puts the outcomes of a back-test together with prices, and with words on what they cover.
import { duration } from "../../../shared/console/duration.ts";
import { pluralize } from "../../../shared/domain/describe.ts";
import { labelsOf } from "./columns.ts";
import { periodOf, type StartTimes } from "./demand/demand.ts";
import type { Scenario } from "./engine/simulate.ts";
import { rounded } from "./engine/tally.ts";
import type { Outcome, Report, Result } from "./results.ts";

const timeOf = (timeMs: number): string => new Date(timeMs).toISOString().replace(/\.\d+Z$/, "Z");

function priced(result: Result, price: number): Result {
  const { idleServerHours, startingServerHours, allocatedServerHours } = result;
  const hours = idleServerHours + startingServerHours + allocatedServerHours;
  return { ...result, idleCost: rounded(idleServerHours * price, 4), totalCost: rounded(hours * price, 4) };
}

function describeStarts({ takesMs }: StartTimes): string {
  const sorted = Float64Array.from(takesMs).sort();
  const secondsAt = (index: number) => `${(sorted.at(index) ?? 0) / 1000} s`;
  if (sorted.length === 1) return `Servers take ${secondsAt(0)} to start.`;
  return `Servers take as long to start as was recorded: ${secondsAt(sorted.length >> 1)} at the median, and ${secondsAt(-1)} at most.`;
}

export function reportOf(
  outcomes: Outcome[],
  scenario: Scenario,
  { source, notes, price }: { source: string; notes: string[]; price?: number },
): Report {
  const { firstMs, lastMs } = periodOf(scenario.requests);
  const countFromMs = firstMs + scenario.warmUpMs;
  const results = outcomes.map(({ result }) => result);
  const warmUp = scenario.warmUpMs > 0 ? `, after a warm-up of ${duration(scenario.warmUpMs)}` : "";
  const summary = [
    `Counted ${pluralize(results[0]?.requests ?? 0, "request")} from ${timeOf(countFromMs)} to ${timeOf(lastMs)}${warmUp}.`,
    describeStarts(scenario.startTimes),
    "Waits are those of the missed requests. Idle hours are those that servers spent Ready.",
  ];
  if (price !== undefined) {
    summary.push(
      `At ${price} a server-hour, idle cost covers idle hours. Total cost adds starting and allocated hours.`,
    );
  }
  const warnings = labelsOf(results).flatMap((label, index) => {
    const warning = results[index]?.warning;
    return warning ? `${label} could not always scale: ${warning}.` : [];
  });
  return {
    source,
    firstMs,
    countFromMs,
    lastMs,
    summary,
    notes: [...notes, ...warnings],
    outcomes: outcomes.map(({ result, series }) => ({
      result: price === undefined ? result : priced(result, price),
      series,
    })),
  };
}
