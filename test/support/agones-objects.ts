import { expect } from "vitest";
import {
  beginTakeover,
  finishTakeover,
  takeOverObject,
} from "../../services/kube-resources/rules/takeover/adoption.ts";
import { lifecyclePolicy } from "../../services/lifecycle/rules/policy.ts";
import { templateSpec, World } from "./world.ts";

export const ADDRESS = { type: "ExternalIP", address: "203.0.113.1" };
const KIND_KEYS = { GameServer: "gs", GameServerSet: "gss", Fleet: "fleet", FleetAutoscaler: "fas" };
export const keyOf = ({ kind, metadata }) => `${KIND_KEYS[kind]}/default/${metadata.name}`;
export const stamp = (timeMs) => `${new Date(timeMs).toISOString().slice(0, -5)}Z`;

export const object = (kind, name, spec, { status = undefined, ...metadata } = {}) => ({
  apiVersion: kind === "FleetAutoscaler" ? "autoscaling.agones.dev/v1" : "agones.dev/v1",
  kind,
  metadata: {
    name,
    namespace: "default",
    uid: `uid-${name}`,
    resourceVersion: "1",
    creationTimestamp: "2025-06-01T00:00:00Z",
    ...metadata,
  },
  spec,
  status,
});
const ownedBy = (kind, name) => [{ apiVersion: "agones.dev/v1", kind, name, uid: `uid-${name}`, controller: true }];

const template = (build, resources) => ({
  metadata: { labels: { build } },
  spec: templateSpec({
    lists: { players: { capacity: 5, values: ["bot"] } },
    template: { spec: { containers: [{ name: "game", image: "example/game:1", resources }] } },
  }),
});
export const fleet = (replicas, build = "1") =>
  object(
    "Fleet",
    "duel",
    { replicas, template: template(build, { requests: { cpu: 0.5 } }) },
    { status: { allocations: 9007199254740993n } },
  );

/** With its template as Go's encoder prints it. */
export function set(name, replicas, build = "1") {
  const printed = template(build, { requests: { cpu: "500m" } });
  Object.assign(printed.spec, { health: {}, sdkServer: {}, immutableReplicas: 1 });
  printed.metadata.creationTimestamp = null;
  printed.spec.template.metadata = { creationTimestamp: null };
  const metadata = { labels: { "agones.dev/fleet": "duel" }, ownerReferences: ownedBy("Fleet", "duel") };
  return object("GameServerSet", name, { replicas, scheduling: "Packed", template: printed }, metadata);
}

export function server(name, state, { owner = "duel-a", port = 7000, status = {}, ...metadata } = {}) {
  const isPlaced = !["PortAllocation", "Creating", "Starting", "Error"].includes(state);
  const hostPort = state === "PortAllocation" ? undefined : port;
  const ports = [{ name: "default", portPolicy: "Dynamic", protocol: "UDP", containerPort: 7654, hostPort }];
  const place = {
    address: ADDRESS.address,
    nodeName: "node-1",
    addresses: [ADDRESS, { type: "PodIP", address: "10.0.0.5" }],
  };
  return object("GameServer", name, templateSpec({ ports }), {
    labels: { "agones.dev/fleet": "duel", "agones.dev/gameserverset": owner },
    ownerReferences: ownedBy("GameServerSet", owner),
    finalizers: ["agones.dev/controller"],
    status: { state, lists: { players: { capacity: 5, values: [] } }, ...(isPlaced && place), ...status },
    ...metadata,
  });
}

export function withPod(owner, container, pod) {
  const { spec } = owner.spec.template.spec.template;
  Object.assign(spec.containers[0], container);
  Object.assign(spec, pod);
  return owner;
}

export const found = (each) => ({
  key: keyOf(each),
  object: each,
  version: null,
  node: { uid: "uid-node-1", addresses: [ADDRESS] },
});
export const finish = (world, heldPorts = []) => world.run(finishTakeover, { leftAlone: 0, heldPorts });
export const allocation = {
  namespace: "default",
  scheduling: "Packed",
  selectors: [{ state: "Ready", matchLabels: {}, matchExpressions: [] }],
};

export function adopting(...objects) {
  const world = new World();
  world.node();
  world.run(lifecyclePolicy.rule, { portRanges: { default: [7000, 7002] } });
  world.run(beginTakeover, undefined);
  for (const each of objects) expect(world.run(takeOverObject, found(each)).result).toBeUndefined();
  return world;
}

export function adopted(...objects) {
  const world = adopting(...objects);
  finish(world);
  return world;
}
