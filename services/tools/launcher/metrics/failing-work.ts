import type { FailingWork } from "../../../../shared/service/failing-work.ts";
import { MetricFamilies } from "../../../../shared/service/metrics.ts";

/** For the parts of one process: its services, and the keeper of its witness file. */
export function failingWorkMetrics(parts: readonly { name: string; failing: FailingWork }[]): Promise<string> {
  const families = new MetricFamilies();
  const lasting = families.gauge("matchyard_failing_work", "Pieces of work that keep failing.", ["component"]);
  const failures = families.counter("matchyard_work_failures_total", "Attempts that failed.", ["component"]);
  for (const { name, failing } of parts) {
    lasting.inc({ component: name }, failing.complaints.length);
    failures.inc({ component: name }, failing.failures);
  }
  return families.text();
}
