// The real migration rules and read pacing on a virtual clock, between a pretend cloud and the real fold.
import { migrationControllers } from "../../services/migration/rules/migration.ts";
import { migrationPolicy } from "../../shared/domain/migration.ts";
import { nextReadMs, observeNodeRead } from "../../shared/domain/node-reads.ts";
import { observeNode, observeNodeGone } from "../../shared/domain/observe.ts";
import { readyServer, START_MS, World } from "../support/world.ts";

export const DEFAULT_POLICY = { graceSeconds: 60, allocatedGraceSeconds: 600, confirmations: 3, brakePercent: 30 };

export const publicIp = (node) => `203.0.113.${node}`;
const internal = (node) => ({ type: "InternalIP", address: `10.0.0.${node}` });

const STATE_EVENTS = {
  Allocated: { type: "Allocated", via: "allocator" },
  Reserved: { type: "Reserved" },
  Ready: { type: "Readied" },
};

/** Nodes are numbers, from 1. `servers` maps a name to its node and state. */
export class Incident {
  world = new World();
  /** `[seconds, server or entity, type]` for each event that the migration service logged. */
  logged = [];
  events = [];
  #cloud = new Map();
  #version = 0;
  #runtimeUp = true;
  #migrationUp = true;

  constructor({ nodes = 1, servers, policy = {} }) {
    this.world.run(migrationPolicy.rule, { ...DEFAULT_POLICY, ...policy });
    for (let node = 1; node <= nodes; node++) {
      this.#cloud.set(node, {
        name: `node-${node}`,
        uid: `uid-node-${node}`,
        ready: true,
        unschedulable: false,
        deleting: false,
      });
      this.restore(node);
    }
    for (const [name, [node, state]] of Object.entries(servers)) this.start(name, node, state);
  }

  /** A server comes up with the best address that its node has now. */
  start(name, node, state) {
    const { addresses } = this.#cloud.get(node);
    const assigned = { addresses, advertised: addresses.at(-1) };
    const events = readyServer(name, { node: `node-${node}` }).filter(({ type }) => type !== "Readied");
    this.world.given(events.map((event) => (event.type === "AddressAssigned" ? { ...event, ...assigned } : event)));
    if (state !== "Scheduled") this.become(name, state);
  }

  become(name, state) {
    this.world.given({ ...STATE_EVENTS[state], entity: `gs/default/${name}` });
  }

  movePod(name, node) {
    const { key: entity, pod } = this.world.server(name);
    this.world.given({ type: "PodScheduled", entity, podUid: pod.uid, version: "2", nodeName: `node-${node}` });
  }

  edit(node, changes) {
    const seen = { ...this.#cloud.get(node), ...changes, version: String(++this.#version) };
    this.#cloud.set(node, seen);
    if (this.#runtimeUp) this.world.run(observeNode, seen);
  }

  change(node, ...publicIps) {
    this.edit(node, { addresses: [internal(node), ...publicIps.map((address) => ({ type: "ExternalIP", address }))] });
  }

  lose(...nodes) {
    for (const node of nodes) this.change(node);
  }

  restore(...nodes) {
    for (const node of nodes) this.change(node, publicIp(node));
  }

  remove(node) {
    this.world.run(observeNodeGone, this.#cloud.get(node));
    this.#cloud.delete(node);
  }

  runtime(state) {
    this.#runtimeUp = state === "up";
  }

  /** The service keeps nothing outside the log, so this is all that killing it does. */
  migration(state) {
    this.#migrationUp = state === "up";
  }

  #settle() {
    if (!this.#migrationUp) return;
    for (const event of this.world.settle(...migrationControllers)) {
      this.events.push(event);
      this.logged.push([(this.world.now - START_MS) / 1000, event.entity.replace("gs/default/", ""), event.type]);
    }
  }

  /** Lets the services work until just before `seconds`. */
  runUntil(seconds) {
    const { world } = this;
    const endMs = START_MS + Math.round(seconds * 1000);
    while (world.now < endMs) {
      this.#settle();
      const due = [...this.#cloud.values()]
        .map((seen) => ({ seen, atMs: nextReadMs(world.state, seen.name) ?? Infinity }))
        .sort((a, b) => a.atMs - b.atMs)[0];
      world.now = this.#runtimeUp && due ? Math.min(endMs, Math.max(world.now, due.atMs)) : endMs;
      if (world.now < endMs) world.run(observeNodeRead, { seen: due.seen, readMs: world.now });
    }
  }
}
