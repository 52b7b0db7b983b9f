import { FLEET_LABEL } from "../../shared/agones/names.ts";
import { fleetKey } from "../../shared/domain/keys.ts";
import type { StateView } from "../../shared/domain/state.ts";
import { Code, toRpcError } from "../../shared/rpc/errors.ts";
import { MetricFamilies, NONE } from "../../shared/service/metrics.ts";
import { getOwn } from "../../shared/support/records.ts";

/** Agones's buckets end at 3 s. The rest are for requests that wait for a server. */
const BUCKET_SECONDS = [0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2, 3, 5, 10, 20, 30, 60, 120, 180, 250];
const DISTRIBUTED_ON_THE_WIRE = 1;
const STATUS_OF_CODE: Readonly<Record<number, string>> = {
  [Code.ResourceExhausted]: "UnAllocated",
  [Code.Invalid]: NONE,
  [Code.InvalidArgument]: NONE,
};

interface MeasuredRequest {
  namespace: string;
  scheduling: number;
  multiClusterSetting?: { enabled: boolean };
}

interface MeasuredReply {
  source?: string;
  metadata?: { labels?: Record<string, string> };
}

const labelsOf = (fleet: string, status: string, isMultiCluster: boolean, isDistributed: boolean) => ({
  fleet_name: fleet,
  cluster_name: NONE,
  is_multicluster: String(isMultiCluster),
  status,
  scheduling_strategy: isDistributed ? "Distributed" : "Packed",
});

/** Counts and times the requests that one allocator has answered. */
export class AllocationMetrics {
  readonly #families = new MetricFamilies();
  readonly #duration = this.#families.histogram(
    "agones_gameserver_allocations_duration_seconds",
    "Time taken to answer an allocation request.",
    BUCKET_SECONDS,
    ["fleet_name", "cluster_name", "is_multicluster", "status", "scheduling_strategy"],
  );
  /** The names of the fleets that have series. */
  readonly #fleets = new Set<string>();
  readonly #reader: { readonly state: StateView };

  constructor(reader: { readonly state: StateView }) {
    this.#reader = reader;
    // A series that starts at 1 shows no increase, so an alert would miss the first failure.
    for (const status of ["UnAllocated", "error"]) this.#duration.zero(labelsOf(NONE, status, false, false));
  }

  async measure<Reply extends MeasuredReply>(request: MeasuredRequest, allocate: () => Promise<Reply>): Promise<Reply> {
    const startedMs = performance.now();
    let fleet = NONE;
    let status = "Allocated";
    try {
      const reply = await allocate();
      fleet = this.#fleetOf(request, reply);
      return reply;
    } catch (error) {
      status = STATUS_OF_CODE[toRpcError(error).code] ?? "error";
      throw error;
    } finally {
      const isMultiCluster = request.multiClusterSetting?.enabled === true;
      const labels = labelsOf(fleet, status, isMultiCluster, request.scheduling === DISTRIBUTED_ON_THE_WIRE);
      this.#duration.observe(labels, (performance.now() - startedMs) / 1000);
    }
  }

  text(): Promise<string> {
    this.#dropDeletedFleets();
    return this.#families.text();
  }

  /** Only a fleet that exists here is named, so that neither a caller nor another cluster can add series. */
  #fleetOf({ namespace }: MeasuredRequest, { source = "local", metadata }: MeasuredReply): string {
    if (source !== "local") return NONE;
    const name = getOwn(metadata?.labels, FLEET_LABEL);
    if (!name || !this.#reader.state.fleet(fleetKey(namespace, name))) return NONE;
    if (!this.#fleets.has(name)) {
      this.#dropDeletedFleets();
      this.#fleets.add(name);
    }
    return name;
  }

  #dropDeletedFleets(): void {
    // A fleet may be called "none", and then shares its series with requests that have no fleet.
    const existing = new Set([NONE, ...Array.from(this.#reader.state.all("fleet"), ({ name }) => name)]);
    for (const name of this.#fleets) {
      if (existing.has(name)) continue;
      this.#fleets.delete(name);
      for (const isMultiCluster of [false, true]) {
        for (const isDistributed of [false, true]) {
          this.#duration.remove(labelsOf(name, "Allocated", isMultiCluster, isDistributed));
        }
      }
    }
  }
}
