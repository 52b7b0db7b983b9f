// When an autoscaler's policy is evaluated. The service and the back-test both keep to this.
import type { AutoscalerSpec } from "../../../shared/agones/autoscaler-spec.ts";

const FIRST_RETRY_MS = 250;
/** The first change is checked at once. A burst of changes then shares one check, and one commit, per interval. */
export const MIN_CHECK_INTERVAL_MS = 100;

/** After `failures` failed syncs in a row, the next comes sooner, with a back-off that grows up to the usual interval. */
export function delayUntilSync({ sync }: AutoscalerSpec, failures: number): number {
  const intervalMs = sync.fixedInterval.seconds * 1000;
  return failures === 0 ? intervalMs : Math.min(intervalMs, FIRST_RETRY_MS * 2 ** (failures - 1));
}
