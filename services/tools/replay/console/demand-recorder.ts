// Writes a fleet's requests into a console history, as sums over short times. Each function returns the bytes it added.
import { addSums, sumsOfReport } from "../../../../shared/console/demand-tally.ts";
import type { ConsoleHistory, FleetHistory } from "../../../../shared/console/history.ts";
import type { Fleet } from "../../../../shared/domain/entities.ts";
import type { EventOf } from "../../../../shared/domain/events.ts";
import { whyUncounted } from "../../../../shared/domain/requests.ts";
import type { StateView } from "../../../../shared/domain/state.ts";
import { waitersAt } from "../waiters.ts";
import { BYTES } from "./memory-limit.ts";

const ALLOCATIONS_SUMMED_MS = 1_000;
const MISSES_SUMMED_MS = 5_000;

export function recordAllocation({ allocations }: FleetHistory, timeMs: number): number {
  const last = allocations.at(-1);
  if (last && timeMs - last[0] < ALLOCATIONS_SUMMED_MS) {
    last[1] += 1;
    return 0;
  }
  allocations.push([timeMs, 1]);
  return BYTES.step;
}

/** `fleet` is as the report left it. */
export function recordMisses(
  { misses }: FleetHistory,
  report: EventOf<"UnmetDemandCounted">,
  fleet: Fleet | undefined,
  timeMs: number,
): number {
  const sums = sumsOfReport(report, timeMs);
  const waiters = waitersAt(fleet, timeMs);
  const last = misses.at(-1);
  if (last && timeMs - last[0] < MISSES_SUMMED_MS) {
    addSums(last[1], sums);
    last[2] = waiters;
    return 0;
  }
  misses.push([timeMs, sums, waiters]);
  return BYTES.misses;
}

export function recordWhetherCounted(history: ConsoleHistory, state: StateView): void {
  const reason = whyUncounted(state);
  if (reason) history.uncounted = { reason };
  else if (history.uncounted) history.uncounted.untilMs ??= state.timeMs;
}
