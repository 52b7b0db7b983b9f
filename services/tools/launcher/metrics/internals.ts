// A process's work queues and its use of the Kubernetes API, under the names that Agones's dashboards ask for.

import type { MetricFamilies } from "../../../../shared/service/metrics.ts";
import { mirrorTally, queueTally, requestTally } from "../../../../shared/support/process-counters.ts";

const PREFIX = "agones_k8s_client_";

function adders(families: MetricFamilies, labelNames: string[]) {
  const counter = (name: string, help: string) => families.counter(PREFIX + name, help, labelNames);
  /** The dashboards divide a sum by a count, and need no buckets. */
  const mean = (name: string, help: string) => {
    const sums = counter(`${name}_sum`, help);
    const counts = counter(`${name}_count`, help);
    return (labels: Record<string, string>, sum: number, count: number) => {
      sums.inc(labels, sum);
      counts.inc(labels, count);
    };
  };
  return { counter, mean, gauge: (name: string, help: string) => families.gauge(PREFIX + name, help, labelNames) };
}

function describeQueues(families: MetricFamilies): void {
  const { counter, gauge, mean } = adders(families, ["queue_name"]);
  const depth = gauge("workqueue_depth", "Subjects that wait in a work queue.");
  const added = counter("workqueue_items_total", "Subjects added to it.");
  const retried = counter("workqueue_retries_total", "Work that failed, and was put back.");
  const waited = mean("workqueue_latency_seconds", "How long subjects waited.");
  const worked = mean("workqueue_work_duration_seconds", "How long their work took.");
  for (const [name, row] of queueTally.rows) {
    const labels = { queue_name: name };
    depth.set(labels, row.depth);
    added.inc(labels, row.added);
    retried.inc(labels, row.retried);
    waited(labels, row.waitedMs / 1000, row.begun);
    worked(labels, row.workedMs / 1000, row.ended);
  }
}

function describeRequests(families: MetricFamilies): void {
  const total = adders(families, ["verb", "code"]).counter("http_request_total", "Requests to the Kubernetes API.");
  const took = adders(families, ["verb", "endpoint"]).mean("http_request_duration_seconds", "Time until the answer.");
  for (const [key, row] of requestTally.rows) {
    const [verb = "", endpoint = "", code = ""] = key.split(" ");
    total.inc({ verb, code }, row.count);
    took({ verb, endpoint }, row.tookMs / 1000, row.count);
  }
}

function describeMirrors(families: MetricFamilies): void {
  const { counter, gauge, mean } = adders(families, ["resource"]);
  const version = gauge("cache_last_resource_version", "How far the copy of a resource has got.");
  const lists = counter("cache_list_total", "Whole lists that were read.");
  const watches = counter("cache_watches_total", "Watches that have ended.");
  const short = counter("cache_short_watches_total", "Those that ended within a second, with no event.");
  const listed = mean("cache_list_items", "Objects in a list.");
  const events = mean("cache_watch_events", "Events in a watch.");
  const listTook = mean("cache_list_duration_seconds", "How long a list took.");
  const watchTook = mean("cache_watch_duration_seconds", "How long a watch lasted.");
  for (const [resource, row] of mirrorTally.rows) {
    const labels = { resource };
    version.set(labels, row.version);
    lists.inc(labels, row.lists);
    watches.inc(labels, row.watches);
    short.inc(labels, row.short);
    listed(labels, row.listed, row.lists);
    events(labels, row.events, row.watches);
    listTook(labels, row.listMs / 1000, row.lists);
    watchTook(labels, row.watchMs / 1000, row.watches);
  }
}

export function describeWorkings(families: MetricFamilies): void {
  describeQueues(families);
  describeRequests(families);
  describeMirrors(families);
}
