// Gauges of fleets and autoscalers. Those named agones_* are the ones that Agones serves.
import { NOT_EVALUATED } from "../../../shared/domain/autoscalers.ts";
import { fleetConditions } from "../../../shared/domain/fleet-conditions.ts";
import { inventoryOf } from "../../../shared/domain/fleet-inventory.ts";
import { type CapacityTotals, fleetStatus, serverCountsOf } from "../../../shared/domain/fleet-status.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import type { MetricFamilies } from "../../../shared/service/metrics.ts";

const FLEET_LABELS = ["name", "namespace"] as const;
const AUTOSCALER_LABELS = ["name", "fleet_name", "namespace"] as const;

/** Prometheus stores doubles, so totals beyond 2^53 are rounded here, and only here. */
const valuesByType = (total: CapacityTotals) =>
  Object.entries({
    allocated_count: Number(total.allocatedCount),
    allocated_capacity: Number(total.allocatedCapacity),
    total_count: Number(total.count),
    total_capacity: Number(total.capacity),
  });

export function describeFleets(state: StateView, families: MetricFamilies): void {
  const withType = [...FLEET_LABELS, "type"] as const;
  const replicas = families.gauge(
    "agones_fleets_replicas_count",
    "A fleet's servers, and how many it wants.",
    withType,
  );
  const rollout = families.gauge(
    "agones_fleet_rollout_percent",
    "The active set's size, and the fleet's goal.",
    withType,
  );
  const counters = families.gauge("agones_fleet_counters", "A fleet's counters, added up.", [...withType, "counter"]);
  const lists = families.gauge("agones_fleet_lists", "A fleet's lists, added up.", [...withType, "list"]);
  const stuck = families.gauge("matchyard_fleet_stuck", "1 while a fleet's rollout cannot go on.", FLEET_LABELS);
  for (const fleet of state.all("fleet")) {
    const { name, namespace, desiredReplicas } = fleet;
    const status = fleetStatus(state, fleet);
    const counts = {
      total: status.replicas,
      allocated: status.allocatedReplicas,
      ready: status.readyReplicas,
      reserved: status.reservedReplicas,
      desired: desiredReplicas,
    };
    for (const [type, count] of Object.entries(counts)) replicas.set({ name, namespace, type }, count);
    const { active } = inventoryOf(state, fleet);
    rollout.set({ name, namespace, type: "current_replicas" }, active ? serverCountsOf(state, active).replicas : 0);
    rollout.set({ name, namespace, type: "desired_replicas" }, desiredReplicas);
    const isStuck = fleetConditions(state, fleet).some(
      (condition) => condition.type === "Progressing" && condition.status === "False",
    );
    stuck.set({ name, namespace }, Number(isStuck));
    for (const [counter, total] of Object.entries(status.counters ?? {})) {
      for (const [type, value] of valuesByType(total)) counters.set({ name, namespace, counter, type }, value);
    }
    for (const [list, total] of Object.entries(status.lists ?? {})) {
      for (const [type, value] of valuesByType(total)) lists.set({ name, namespace, list, type }, value);
    }
  }
}

export function describeAutoscalers(state: StateView, families: MetricFamilies): void {
  const gauge = (name: string, help: string, ...extraLabels: "type"[]) =>
    families.gauge(`agones_fleet_autoscalers_${name}`, help, [...AUTOSCALER_LABELS, ...extraLabels]);
  const limits = gauge("buffer_limits", "A Buffer policy's least and most replicas.", "type");
  const size = gauge("buffer_size", "A Buffer policy's buffer, as a count or a percentage.", "type");
  const current = gauge("current_replicas_count", "The fleet's size, as the autoscaler last saw it.");
  const desired = gauge("desired_replicas_count", "The size that the autoscaler last chose.");
  const able = gauge("able_to_scale", "1 if the autoscaler can do its work.");
  const limited = gauge("limited", "1 if a limit held the autoscaler back.");
  for (const { name, namespace, spec, status = NOT_EVALUATED } of state.all("fas")) {
    const labels = { name, fleet_name: spec.fleetName, namespace };
    current.set(labels, status.currentReplicas);
    desired.set(labels, status.desiredReplicas);
    able.set(labels, Number(status.ableToScale));
    limited.set(labels, Number(status.scalingLimited));
    if (spec.policy.type !== "Buffer") continue;
    const { bufferSize, minReplicas, maxReplicas } = spec.policy.buffer;
    limits.set({ ...labels, type: "min" }, minReplicas);
    limits.set({ ...labels, type: "max" }, maxReplicas);
    const text = String(bufferSize);
    size.set({ ...labels, type: text.endsWith("%") ? "percentage" : "count" }, Number.parseInt(text, 10));
  }
}
