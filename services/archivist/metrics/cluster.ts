import { serversByNode } from "../../../shared/domain/indexes.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import type { Reader } from "../../../shared/log/reader.ts";
import { MetricFamilies } from "../../../shared/service/metrics.ts";
import { EventCounters } from "./events.ts";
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
  readonly #eventCounters = new EventCounters(this.#cumulative);
  readonly #matchCounters = new MatchCounters(this.#cumulative);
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
      this.#eventCounters.observe(reader.state, record);
      this.#matchCounters.observe(reader.state, record);
    });
  }

  async text(): Promise<string> {
    const { state } = this.#reader;
    // Gauges are made anew for each scrape, so nothing that was deleted can linger in them.
    const gauges = new MetricFamilies();
    for (const describe of [
      describeFleets,
      describeRollouts,
      describeAutoscalers,
      describeServers,
      describeSuspicions,
    ]) {
      describe(state, gauges);
    }
    this.#describeNodes(state, gauges);
    this.#eventCounters.dropDeletedFleets(state);
    this.#matchCounters.followFleets(state);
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
