// One fleet under its autoscaler, with allocators that count their missed requests. There is no I/O and no real time.
import { allocate } from "../../services/allocator/rules/allocate.ts";
import { allocateOnce } from "../../services/allocator/rules/idempotency.ts";
import { MissCounter } from "../../services/allocator/rules/miss-counter.ts";
import { countUnmetDemand } from "../../services/allocator/rules/unmet-demand.ts";
import { autoscale } from "../../services/autoscaler/rules/autoscale.ts";
import { applyManifests } from "../../shared/domain/apply.ts";
import { isBeforeReady } from "../../shared/domain/game-server.ts";
import { allocationKey } from "../../shared/domain/keys.ts";
import { GameFleet, selectorFor } from "./game-fleet.ts";
import { autoscalerManifest, readObjects } from "./manifests.ts";

export const SCALER = "fas/default/scaler";
export const buffer = (bufferSize, minReplicas = 0, maxReplicas = 1_000) => ({
  type: "Buffer",
  buffer: { bufferSize, minReplicas, maxReplicas },
});
export const ofFleet = (name) => selectorFor({ "agones.dev/fleet": name });

export class ScaledFleet extends GameFleet {
  allocators = [new MissCounter("a"), new MissCounter("b")];

  constructor(policy, { annotations = {}, ...manifest } = {}) {
    super({ replicas: 0, ...manifest });
    this.world.run(applyManifests, readObjects([autoscalerManifest(policy, { annotations }, { fleetName: "f" })]));
    this.sync().converge();
  }

  starting = () => this.servers(isBeforeReady);
  size = () => this.fleet.desiredReplicas;
  status = () => this.world.state.get("fas", SCALER).status;

  /** What the services do between syncs. The fleet rule comes first, as it may in a real stack. */
  check() {
    this.settle();
    this.world.run(autoscale, { key: SCALER, isSync: false });
    return this.settle();
  }

  sync() {
    this.world.run(autoscale, { key: SCALER, isSync: true });
    return this.settle();
  }

  report(allocators = this.allocators) {
    const { state, now } = this.world;
    for (const each of allocators.flatMap((one) => one.takeReports(state, now))) this.world.run(countUnmetDemand, each);
    return this.check();
  }

  /** Makes a call, and returns it. It has `server` once it is served. One that waits tries again on `attempt`. */
  request({ key = undefined, waitSeconds = 0, at = 0, ...request } = {}) {
    const { world } = this;
    const counter = this.allocators[at];
    const input = { namespace: "default", scheduling: "Packed", selectors: [ofFleet("f")], ...request };
    const call = {
      key: key && allocationKey("default", key),
      waitUntilMs: waitSeconds && world.now + waitSeconds * 1_000,
      server: undefined,
      attempt() {
        const use = call.key && { key: call.key, request: "same", keepMs: 600_000 };
        const { commit, result } = use ? world.decide(allocateOnce, { ...input, use }) : world.decide(allocate, input);
        if (commit) {
          call.server = world.state.server(result.server);
          world.land(commit);
          counter.allocated(world.state, call, input, call.server, world.now);
          return call;
        }
        counter.missed(world.state, call, input, world.now);
        if (world.now >= call.waitUntilMs) counter.ended(world.state, call, "refused", world.now);
        return call;
      },
    };
    return call.attempt();
  }

  /** The sums of all reports so far. */
  totals() {
    const reports = this.logged("UnmetDemandCounted");
    const sum = (field) => [field, reports.reduce((total, report) => total + report[field], 0)];
    return Object.fromEntries(["missed", "passedOn", "served", "totalWaitMs", "refusals", "unsuitable"].map(sum));
  }
}
