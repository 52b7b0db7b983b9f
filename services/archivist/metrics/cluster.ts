import { serversByNode } from "../../../shared/domain/indexes.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import type { Reader } from "../../../shared/log/reader.ts";
import { MetricFamilies } from "../../../shared/service/metrics.ts";
import { DemandCounters, describeDemand } from "./demand.ts";
import { EventCounters } from "./events.ts";
import { FleetSeries } from "./fleet-series.ts";
import { describeAutoscalers, describeFleets } from "./fleets.ts";
import { MatchCounters } from "./matches.ts";
import { describeRollouts } from "./rollouts.ts";
import { describeServers, describeSuspicions } from "./servers.ts";

/** Agones's bounds, digit for digit, since queries select buckets by their text. */
const SERVERS_PER_NODE = [...Array(17).keys(), 32, 40, 50, 60, 70, 80, 90, 100, 110, 120].map((count) =>
  Number(`${count}.00001`),
);

/** The series that describe the whole installation. Dashboards sum over pods, so only one process may serve them. */
export class ClusterMetrics {
  readonly stop: () => void;
  readonly #reader: Reader;
  readonly #cumulative = new MetricFamilies();
  readonly #fleets = new FleetSeries();
  readonly #counters = [EventCounters, MatchCounters, DemandCounters].map(
    (Counters) => new Counters(this.#cumulative, this.#fleets),
  );
  readonly #serversPerNode = this.#cumulative.histogram(
    "agones_gameservers_node_count",
    "Servers on a node, observed for each node at each scrape.",
    SERVERS_PER_NODE,
  );

  constructor(reader: Reader) {
    this.#reader = reader;
    // Records from before the reader caught up are not counted: they would show as a burst that never happened.
    this.stop = reader.onRecord.add((record) => {
      if (!reader.current) return;
      for (const counters of this.#counters) counters.observe(reader.state, record);
    });
  }

  async text(now: number): Promise<string> {
    const { state } = this.#reader;
    // Gauges are made anew for each scrape, so nothing that was deleted can linger in them.
    const gauges = new MetricFamilies();
    for (const describe of [
      describeFleets,
      describeRollouts,
      describeDemand,
      describeAutoscalers,
      describeServers,
      describeSuspicions,
    ]) {
      describe(state, gauges, now);
    }
    this.#describeNodes(state, gauges);
    this.#fleets.followFleets(state);
    const texts = await Promise.all([gauges.text(), this.#cumulative.text()]);
    return texts.join("");
  }

  #describeNodes(state: StateView, gauges: MetricFamilies): void {
    const nodes = gauges.gauge("agones_nodes_count", "Nodes without and with game servers.", ["empty"]);
    for (const empty of ["true", "false"]) nodes.set({ empty }, 0);
    for (const { name } of state.all("node")) {
      const servers = state.index(serversByNode).of(name).size;
      nodes.inc({ empty: String(servers === 0) });
      this.#serversPerNode.observe(servers);
    }
  }
}
