// A cluster that Agones runs, as the recorder's rules see it. Times are in seconds.
import { beginRecording } from "../../services/shadow/rules/begin.ts";
import { causeIn, recordCause } from "../../services/shadow/rules/cause.ts";
import { nextLiveReadMs, recordNode, recordNodeRead } from "../../services/shadow/rules/nodes.ts";
import { recordGone } from "../../services/shadow/rules/objects.ts";
import { recordServer } from "../../services/shadow/rules/servers.ts";
import { observePod } from "../../shared/domain/observe.ts";
import { State } from "../../shared/domain/state.ts";
import { foldRecord } from "../../shared/log/fold.ts";
import { START_MS, templateSpec, World } from "./world.ts";

export const POLICY = { graceSeconds: 60, allocatedGraceSeconds: 600, confirmations: 3, brakePercent: 30 };
export const MIGRATED = "Node migration occurred";
export const ADDRESS = "203.0.113.1";

export class Shadowed extends World {
  /** While false, nothing is read, and the changes that are then given were found after a gap. */
  watching = true;
  #version = 0;
  #nodes = new Map();

  constructor() {
    super();
    this.run(beginRecording, POLICY);
  }

  observed(key, object) {
    return { key, object, after: this.state.versionOf(key), ...(this.watching && { seenMs: this.now }) };
  }

  /** Moves the clock, and makes the reads that fall due. */
  at(seconds) {
    const untilMs = START_MS + seconds * 1000;
    const dueOf = (name) => nextLiveReadMs(this.state.nodeNamed(name)) ?? Infinity;
    while (this.watching) {
      const [name] = [...this.#nodes.keys()].sort((a, b) => dueOf(a) - dueOf(b));
      if (!name || dueOf(name) > untilMs) break;
      this.now = Math.max(this.now, dueOf(name));
      this.run(recordNodeRead, { seen: this.#nodes.get(name), readMs: this.now });
    }
    this.now = untilMs;
    return this;
  }

  addresses(external, { name = "node-1", uid = `uid-${name}` } = {}) {
    const addresses = [
      { type: "InternalIP", address: "10.0.0.1" },
      ...external.map((address) => ({ type: "ExternalIP", address })),
    ];
    const condition = { ready: true, unschedulable: false, deleting: false };
    this.#nodes.set(name, { name, uid, version: String(++this.#version), addresses, ...condition });
    this.run(recordNode, this.observed(`node/${name}`, this.#nodes.get(name)));
    return this;
  }

  object(name, state, { metadata = {}, spec = templateSpec(), ...status } = {}) {
    return {
      metadata: { name, namespace: "default", uid: `uid-${name}`, resourceVersion: `${++this.#version}`, ...metadata },
      spec,
      status: { state, address: ADDRESS, nodeName: "node-1", ...status },
    };
  }

  see(object, { event = "", ...arrivalFacts } = {}) {
    const observed = this.observed(`gs/default/${object.metadata.name}`, object);
    return this.run(recordServer, { ...observed, ...arrivalFacts, cause: causeIn(event) }).events;
  }

  starts(name, state = "Allocated", status = {}) {
    const object = this.object(name, state, status);
    this.see(object);
    const pod = { uid: `pod-${name}`, version: "1", nodeName: object.status.nodeName };
    this.run(observePod, { server: { key: `gs/default/${name}`, uid: object.metadata.uid }, pod });
    return this;
  }

  /** Agones makes it Unhealthy, and deletes it at once. */
  ends(name, event = MIGRATED, arrivalFacts = {}) {
    const { nodeName, advertised } = this.server(name).placement;
    this.see(this.object(name, "Unhealthy", { nodeName, address: advertised.address }), { event, ...arrivalFacts });
    this.run(recordGone, { key: `gs/default/${name}`, uid: `uid-${name}` });
    return this;
  }

  eventComes(name, text) {
    const key = `gs/default/${name}`;
    this.run(recordCause, { key, uid: `uid-${name}`, cause: causeIn(text), after: this.state.versionOf(key) });
    return this;
  }

  recording(from = 0) {
    const base = new State("world");
    for (const record of this.records.slice(0, from)) foldRecord(base, record);
    return { base, position: this.state.position, endMs: this.now, records: this.records.slice(from) };
  }
}
