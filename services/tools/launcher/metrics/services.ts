// The metrics that every hosted service has, labelled with its name.
import type { Writer } from "../../../../shared/log/writer.ts";
import type { FailingWork } from "../../../../shared/service/failing-work.ts";
import { MetricFamilies } from "../../../../shared/service/metrics.ts";

/** The components of a process are its services, and the task that stores its witness file. */
export function failingWorkMetrics(components: readonly { name: string; failing: FailingWork }[]): Promise<string> {
  const families = new MetricFamilies();
  const failingNow = families.gauge("matchyard_failing_work", "Pieces of work that keep failing.", ["component"]);
  const failures = families.counter("matchyard_work_failures_total", "Attempts that failed.", ["component"]);
  for (const { name, failing } of components) {
    failingNow.inc({ component: name }, failing.complaints.length);
    failures.inc({ component: name }, failing.failures);
  }
  return families.text();
}

export function writerMetrics(services: readonly { name: string; writer: Writer }[]): Promise<string> {
  const families = new MetricFamilies();
  const backlog = families.gauge("matchyard_writer_backlog", "Calls that wait for the log.", ["writer"]);
  for (const { name, writer } of services) backlog.inc({ writer: name }, writer.backlog);
  return families.text();
}
