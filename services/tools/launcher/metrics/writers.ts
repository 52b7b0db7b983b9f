import type { Writer } from "../../../../shared/log/writer.ts";
import { MetricFamilies } from "../../../../shared/service/metrics.ts";

/** For the services of one process. */
export function writerMetrics(services: readonly { name: string; writer: Writer }[]): Promise<string> {
  const families = new MetricFamilies();
  const backlog = families.gauge("matchyard_writer_backlog", "Calls that wait for the log.", ["writer"]);
  for (const { name, writer } of services) backlog.inc({ writer: name }, writer.backlog);
  return families.text();
}
