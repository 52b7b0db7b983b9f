// One fleet under the real rules, with games that do what a test tells them to. There is no I/O and no real time.
import { allocate } from "../../services/allocator/rules/allocate.ts";
import { canaryController } from "../../services/fleet/rules/canary.ts";
import { fleetController } from "../../services/fleet/rules/fleet.ts";
import { setController } from "../../services/fleet/rules/set.ts";
import { controlRollout } from "../../shared/domain/control-rollout.ts";
import { fleetConditions } from "../../shared/domain/fleet-conditions.ts";
import { isBeforeReady, isLeaving, isLive } from "../../shared/domain/game-server.ts";
import { becomesReady, fleetSpec, templateSpec, World } from "./world.ts";

export const FLEET = "fleet/default/f";
export const selectorFor = (matchLabels = {}) => ({ state: "Ready", matchLabels, matchExpressions: [] });

/** Each template differs in the label `build`. */
export class GameFleet {
  world = new World();
  #manifest = { replicas: 4, build: "1", annotations: {}, spec: {} };

  constructor(manifest = {}) {
    this.world.node();
    this.apply(manifest).converge();
  }

  get fleet() {
    return this.world.state.fleet(FLEET);
  }

  /** Fields that are left out keep their last value. */
  apply(changes) {
    const { replicas, build, annotations, spec } = Object.assign(this.#manifest, changes);
    const template = { metadata: { labels: { build }, annotations: {} }, spec: templateSpec() };
    const metadata = { labels: {}, annotations };
    this.world.given({
      type: "FleetApplied",
      entity: FLEET,
      uid: "f",
      metadata,
      spec: fleetSpec(replicas, { template, ...spec }),
    });
    return this;
  }

  servers = (which = (_server) => true) =>
    [...this.world.state.all("gs")].filter((each) => isLive(each) && which(each));
  ready = (build) => this.servers((each) => each.state === "Ready" && (!build || each.labels.build === build));
  /** The build of each Ready server, in order, such as "1112". */
  readyBuilds = () =>
    this.ready()
      .map(({ labels }) => labels.build)
      .sort()
      .join("");
  progress = () => fleetConditions(this.world.state, this.fleet).find(({ type }) => type === "Progressing");
  logged = (type) =>
    this.world.records.flatMap(({ commits }) =>
      commits.flatMap(({ events }) => events.filter((each) => each.type === type)),
    );

  /** Runs the rules, and deletes the servers that they shut down. */
  settle() {
    for (;;) {
      this.world.settle(fleetController, setController, canaryController);
      const leaving = [...this.world.state.all("gs")].filter(isLeaving);
      if (leaving.length === 0) return this;
      this.world.given(leaving.map(({ key }) => ({ type: "GameServerDeleted", entity: key })));
    }
  }

  start(servers = this.servers(isBeforeReady)) {
    if (servers.length > 0) this.world.given(servers.flatMap(({ key }) => becomesReady(key)));
    return this;
  }

  /** Every server that is made becomes Ready at once. */
  converge() {
    for (let round = 0; round < 200; round++) {
      if (this.settle().servers(isBeforeReady).length === 0) return this;
      this.start();
    }
    throw new Error("the fleet does not come to rest");
  }

  wait(seconds) {
    this.world.now += seconds * 1_000;
    return this;
  }

  /** Returns the server, if there was one. */
  allocate(request = {}) {
    const selectors = [selectorFor({ "agones.dev/fleet": "f" })];
    const { result } = this.world.run(allocate, { namespace: "default", scheduling: "Packed", selectors, ...request });
    return result.server && this.world.state.server(result.server);
  }

  #end(type, server, reason) {
    this.world.given({ type, entity: server.key, reason, message: "" });
    return this;
  }

  finish = (server) => this.#end("ShutdownRequested", server, "SdkShutdown");
  crash = (server, reason = "GameCrashed") => this.#end("MarkedUnhealthy", server, reason);
  control = (action) => this.world.run(controlRollout, { fleet: FLEET, action }).result;
}
