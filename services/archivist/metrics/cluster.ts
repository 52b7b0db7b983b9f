import { serversByNode } from "../../../shared/domain/indexes.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import type { Reader } from "../../../shared/log/reader.ts";
import { MetricFamilies } from "../../../shared/service/metrics.ts";
import { Activity } from "./activity.ts";
import { describeAutoscalers, describeFleets } from "./fleets.ts";
import { describeServers, describeSuspicions } from "./servers.ts";

/** Agones's bounds, digit for digit, since queries select buckets by their text. */
const SERVERS_PER_NODE = [...Array(17).keys(), 32, 40, 50, 60, 70, 80, 90, 100, 110, 120].map((count) =>
  Number(`${count}.00001`),
);

/** The series that describe the whole installation. Dashboards sum over pods, so only one process may serve them. */
export class ClusterMetrics {
  readonly stop: () => void;
  readonly #reader: Reader;
  readonly #running = new MetricFamilies();
  readonly #activity = new Activity(this.#running);
  readonly #serversPerNode = this.#running.histogram(
    "agones_gameservers_node_count",
    "Servers on a node, observed for each node at each scrape.",
    SERVERS_PER_NODE,
  );

  constructor(reader: Reader) {
    this.#reader = reader;
    // History is not news: counted now, it would show as a burst that never was.
    this.stop = reader.onRecord.add((record) => {
      if (reader.current) this.#activity.observe(reader.state, record);
    });
  }

  async text(): Promise<string> {
    const { state } = this.#reader;
    // Gauges are made anew for each scrape, so nothing that was deleted can linger in them.
    const present = new MetricFamilies();
    for (const describe of [describeFleets, describeAutoscalers, describeServers, describeSuspicions]) {
      describe(state, present);
    }
    this.#describeNodes(state, present);
    this.#activity.dropDeletedFleets(state);
    return (await Promise.all([present.text(), this.#running.text()])).join("");
  }

  #describeNodes(state: StateView, present: MetricFamilies): void {
    const nodes = present.gauge("agones_nodes_count", "Nodes without and with game servers.", ["empty"]);
    for (const empty of ["true", "false"]) nodes.set({ empty }, 0);
    for (const { name } of state.all("node")) {
      const servers = state.index(serversByNode).of(name).size;
      nodes.inc({ empty: String(servers === 0) });
      this.#serversPerNode.observe(servers);
    }
  }
}
