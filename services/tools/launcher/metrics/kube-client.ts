// A process's work queues and its use of the Kubernetes API, under the names that Agones's dashboards ask for.

import type { MetricFamilies } from "../../../../shared/service/metrics.ts";
import { informerCounters, queueCounters, requestCounters } from "../../../../shared/support/process-counters.ts";

const PREFIX = "agones_k8s_client_";

/** Defines metrics that share the prefix and these labels. */
function metricsWith(families: MetricFamilies, labelNames: string[]) {
  const counter = (name: string, help: string) => families.counter(PREFIX + name, help, labelNames);
  const gauge = (name: string, help: string) => families.gauge(PREFIX + name, help, labelNames);
  /** The dashboards divide a sum by a count, and need no buckets. */
  const mean = (name: string, help: string) => {
    const sums = counter(`${name}_sum`, help);
    const counts = counter(`${name}_count`, help);
    return (labels: Record<string, string>, sum: number, count: number) => {
      sums.inc(labels, sum);
      counts.inc(labels, count);
    };
  };
  return { counter, gauge, mean };
}

function describeQueues(families: MetricFamilies): void {
  const { counter, gauge, mean } = metricsWith(families, ["queue_name"]);
  const depth = gauge("workqueue_depth", "Subjects that wait in a work queue.");
  const added = counter("workqueue_items_total", "Subjects added to it.");
  const retried = counter("workqueue_retries_total", "Work that failed, and was put back.");
  const addWait = mean("workqueue_latency_seconds", "How long subjects waited.");
  const addWork = mean("workqueue_work_duration_seconds", "How long their work took.");
  for (const [name, row] of queueCounters.rows) {
    const labels = { queue_name: name };
    depth.set(labels, row.depth);
    added.inc(labels, row.added);
    retried.inc(labels, row.retried);
    addWait(labels, row.waitedMs / 1000, row.begun);
    addWork(labels, row.workedMs / 1000, row.ended);
  }
}

function describeRequests(families: MetricFamilies): void {
  const total = metricsWith(families, ["verb", "code"]).counter(
    "http_request_total",
    "Requests to the Kubernetes API.",
  );
  const addDuration = metricsWith(families, ["verb", "endpoint"]).mean(
    "http_request_duration_seconds",
    "Time until the answer.",
  );
  for (const [key, row] of requestCounters.rows) {
    const [verb = "", endpoint = "", code = ""] = key.split(" ");
    total.inc({ verb, code }, row.count);
    addDuration({ verb, endpoint }, row.tookMs / 1000, row.count);
  }
}

function describeInformers(families: MetricFamilies): void {
  const { counter, gauge, mean } = metricsWith(families, ["resource"]);
  const version = gauge("cache_last_resource_version", "How far the copy of a resource has got.");
  const lists = counter("cache_list_total", "Whole lists that were read.");
  const watches = counter("cache_watches_total", "Watches that have ended.");
  const shortWatches = counter("cache_short_watches_total", "Those that ended within a second, with no event.");
  const addListItems = mean("cache_list_items", "Objects in a list.");
  const addWatchEvents = mean("cache_watch_events", "Events in a watch.");
  const addListDuration = mean("cache_list_duration_seconds", "How long a list took.");
  const addWatchDuration = mean("cache_watch_duration_seconds", "How long a watch lasted.");
  for (const [resource, row] of informerCounters.rows) {
    const labels = { resource };
    version.set(labels, row.version);
    lists.inc(labels, row.lists);
    watches.inc(labels, row.watches);
    shortWatches.inc(labels, row.short);
    addListItems(labels, row.listed, row.lists);
    addWatchEvents(labels, row.events, row.watches);
    addListDuration(labels, row.listMs / 1000, row.lists);
    addWatchDuration(labels, row.watchMs / 1000, row.watches);
  }
}

export function describeKubeClient(families: MetricFamilies): void {
  describeQueues(families);
  describeRequests(families);
  describeInformers(families);
}
