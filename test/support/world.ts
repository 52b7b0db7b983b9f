// Rules under test, on the real fold and commit rule, with no I/O and a clock that moves only when told to.
import { withDefaults } from "../../shared/agones/defaults.ts";
import { serverKey } from "../../shared/domain/keys.ts";
import { observeNode } from "../../shared/domain/observe.ts";
import { emit } from "../../shared/domain/rule.ts";
import { State } from "../../shared/domain/state.ts";
import { decide } from "../../shared/log/decide.ts";
import { foldRecord } from "../../shared/log/fold.ts";
import { checkRecord } from "../../shared/log/record.ts";

export const START_MS = Date.UTC(2026, 0, 1);

/** Commits the events that it is given. Works with a real writer too. */
export const givenEvents = { name: "given", version: 1, decide: (_state, events) => emit(...events) };

export const templateSpec = (overrides = {}) => ({
  ports: [{ name: "default", containerPort: 7654 }],
  template: { spec: { containers: [{ name: "game", image: "example/game:1" }] } },
  ...overrides,
});

export const fleetSpec = (replicas, overrides = {}) => ({
  replicas,
  scheduling: "Packed",
  strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: "25%", maxUnavailable: "25%" } },
  template: { metadata: { labels: {}, annotations: {} }, spec: templateSpec() },
  ...overrides,
});

export function serverApplied(name, { namespace = "default", labels = {}, annotations = {}, spec = {} } = {}) {
  const entity = serverKey(namespace, name);
  const metadata = { labels, annotations };
  return { type: "GameServerApplied", entity, uid: `uid-${name}`, metadata, spec: withDefaults(templateSpec(spec)) };
}

/** The events that take an existing server to Ready on a node whose UID is `uid-NODE`. */
export function becomesReady(entity, { node = "node-1", address = "203.0.113.1", port = 7000 } = {}) {
  const advertised = { type: "ExternalIP", address };
  const pod = { entity, podUid: `pod-${entity}`, version: "1" };
  const ports = [{ ...withDefaults(templateSpec()).ports[0], hostPort: port }];
  return [
    { type: "PortsAssigned", entity, ports },
    { type: "PodCreated", ...pod },
    { type: "PodScheduled", ...pod, nodeName: node },
    { type: "AddressAssigned", entity, nodeName: node, nodeUid: `uid-${node}`, advertised, addresses: [advertised] },
    { type: "PodIpAssigned", ...pod, ips: ["10.244.0.5"] },
    { type: "ContainerStarted", ...pod, startedMs: START_MS },
    { type: "Readied", entity },
  ];
}

export function readyServer(name, options = {}) {
  const applied = serverApplied(name, options);
  return [applied, ...becomesReady(applied.entity, options)];
}

export class World {
  state = new State("world");
  now = START_MS;
  /** Every record, as a reader would decode it. */
  records = [];
  #ids = 0;

  /** Decides without committing, as a writer that is about to lose a race has. */
  decide(rule, input, attempt = 0) {
    return decide(this.state, rule, input, { id: `c${++this.#ids}`, by: "test", now: this.now, attempt });
  }

  /** Appends a commit, through JSON and the schema, and says whether it counted. */
  land(commit) {
    const json = JSON.parse(
      JSON.stringify({ format: this.state.level, log: "world", id: `r${++this.#ids}`, commits: [commit] }),
    );
    const record = checkRecord(json, this.state.position + 1, this.now);
    this.records.push(record);
    return foldRecord(this.state, record).commits[0].counted;
  }

  run(rule, input) {
    const { commit, result } = this.decide(rule, input);
    if (commit) this.land(commit);
    return { events: commit?.events ?? [], result };
  }

  given(...events) {
    this.run(givenEvents, events.flat());
    return this;
  }

  /** Reports a node. `addresses` maps a type to an address. */
  node(name = "node-1", addresses = { ExternalIP: "203.0.113.1" }, overrides = {}) {
    const list = Object.entries(addresses).map(([type, address]) => ({ type, address }));
    const seen = { name, uid: `uid-${name}`, version: String(++this.#ids), addresses: list };
    return this.run(observeNode, { ...seen, ready: true, unschedulable: false, deleting: false, ...overrides });
  }

  /** Runs controllers until none has anything to say, and returns what they said. */
  settle(...controllers) {
    const all = [];
    for (let pass = 0; pass < 1_000; pass++) {
      const events = controllers.flatMap(({ rule, subjects }) =>
        [...subjects(this.state)].sort().flatMap((key) => this.run(rule, key).events),
      );
      if (events.length === 0) return all;
      all.push(...events);
    }
    throw new Error("the controllers never came to rest");
  }

  server(name, namespace = "default") {
    return this.state.server(serverKey(namespace, name));
  }
}

export const typesOf = (events) => events.map((event) => event.type);
