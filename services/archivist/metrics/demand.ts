// What is asked of each fleet, and how well it answers.
import { activeAutoscaler } from "../../../shared/domain/autoscalers.ts";
import { rounded } from "../../../shared/domain/demand.ts";
import type { Fleet } from "../../../shared/domain/entities.ts";
import type { EventOf } from "../../../shared/domain/events.ts";
import { fleetServingIn, waitersOf } from "../../../shared/domain/requests.ts";
import { evaluate } from "../../../shared/domain/scaling/evaluate.ts";
import type { DesiredSize } from "../../../shared/domain/scaling/sizing.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import type { FoldedRecord } from "../../../shared/log/fold.ts";
import type { MetricFamilies } from "../../../shared/service/metrics.ts";
import type { FleetSeries } from "./fleet-series.ts";
import { FLEET_LABEL_NAMES, type FleetLabels, labelsOfFleet } from "./servers.ts";

export class DemandCounters {
  readonly #fleets: FleetSeries;
  readonly #counters;

  constructor(families: MetricFamilies, fleets: FleetSeries) {
    const counter = (name: string, help: string) => families.counter(name, help, FLEET_LABEL_NAMES);
    this.#fleets = fleets;
    this.#counters = {
      served: counter("matchyard_requests_served_total", "Requests that got a server of the fleet, at once or late."),
      missed: counter("matchyard_requests_missed_total", "Requests that found no Ready server."),
      servedLate: counter("matchyard_requests_served_late_total", "Missed requests that got a server later."),
      waitSeconds: counter("matchyard_requests_wait_seconds_total", "The waits of the requests that were served late."),
      passedOn: counter("matchyard_requests_passed_on_total", "Missed requests that another fleet or cluster served."),
      unsuitable: counter("matchyard_requests_unsuitable_total", "Requests that a new server would not suit either."),
      refusals: counter("matchyard_refusals_total", "Calls that ended without a server, retries included."),
    };
    const all = Object.values(this.#counters);
    fleets.register({
      add(labels) {
        for (const each of all) each.inc(labels, 0);
      },
      remove(labels) {
        for (const each of all) each.remove(labels);
      },
    });
  }

  observe(state: StateView, { commits }: FoldedRecord): void {
    for (const { changes } of commits) {
      for (const change of changes) {
        const { event } = change;
        const serving = fleetServingIn(change);
        if (serving) this.#counters.served.inc(this.#fleets.track(state, labelsOfFleet(serving)));
        if (event.type === "UnmetDemandCounted") {
          this.#countReport(this.#fleets.track(state, labelsOfFleet(event.entity)), event);
        }
      }
    }
  }

  #countReport(labels: FleetLabels, report: EventOf<"UnmetDemandCounted">): void {
    const counters = this.#counters;
    counters.missed.inc(labels, report.missed);
    counters.servedLate.inc(labels, report.served);
    counters.waitSeconds.inc(labels, report.totalWaitMs / 1_000);
    counters.passedOn.inc(labels, report.passedOn);
    counters.unsuitable.inc(labels, report.unsuitable);
    counters.refusals.inc(labels, report.refusals);
  }
}

/** What the policy that applies now asks for. In a chain or a schedule, that changes with the time. */
function sizeAt(state: StateView, fleet: Fleet, now: number): DesiredSize | undefined {
  const autoscaler = activeAutoscaler(state, fleet.key);
  if (!autoscaler) return undefined;
  const evaluation = evaluate({ state, autoscaler, fleet, now, answers: {}, isSync: false, mayShrink: false });
  return evaluation.is === "size" ? evaluation.size : undefined;
}

export function describeDemand(state: StateView, families: MetricFamilies, now: number): void {
  const gauge = (name: string, help: string) => families.gauge(name, help, FLEET_LABEL_NAMES);
  const waiting = gauge("matchyard_requests_waiting", "Requests that are waiting for a server.");
  const start = gauge("matchyard_server_start_seconds", "The recent mean time from a server's creation to Ready.");
  const target = gauge("matchyard_availability_target", "The share of requests that should be served at once, or 0.");
  const fromZero = families.gauge("matchyard_fleet_scales_from_zero", "1 while a fleet's buffer is 0.", [
    "name",
    "namespace",
  ]);
  for (const fleet of state.all("fleet")) {
    const labels = labelsOfFleet(fleet.key);
    const size = sizeAt(state, fleet, now);
    waiting.set(labels, waitersOf(fleet, now).length);
    if (fleet.demand?.starts) start.set(labels, fleet.demand.starts.meanMs / 1_000);
    target.set(labels, rounded((size?.target?.percent ?? 0) / 100));
    fromZero.set({ name: fleet.name, namespace: fleet.namespace }, Number(size?.inputs.bufferSize === "0"));
  }
}
