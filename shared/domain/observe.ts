// Both runtimes report what they see through these rules, which log only what is new.
import { sameValue } from "../support/records.ts";
import type { Address, Node, Pod } from "./entities.ts";
import type { Event } from "./events.ts";
import { needsPod } from "./game-server.ts";
import { type EntityKey, nodeKey } from "./keys.ts";
import { emit, nothing, type Rule } from "./rule.ts";

export interface NodeObservation {
  name: string;
  uid: string;
  /** Decimal digits. It grows with each change, also from one node of this name to the next. */
  version: string;
  addresses: Address[];
  ready: boolean;
  unschedulable: boolean;
  deleting: boolean;
}

export const isOlder = (seen: { version: string }, logged: { version: string }): boolean =>
  BigInt(seen.version) < BigInt(logged.version);

export function nodeFacts(node: Node | undefined, seen: NodeObservation): Event[] {
  if (node && isOlder(seen, node)) return [];
  const { name, uid, version, addresses, ready, unschedulable, deleting } = seen;
  const fact = { entity: nodeKey(name), uid, version };
  const condition = { ready, unschedulable, deleting };
  if (node?.uid !== uid) return [{ type: "NodeRegistered", ...fact, addresses, ...condition }];
  const events: Event[] = [];
  if (!sameValue(node.addresses, addresses)) events.push({ type: "NodeAddressChanged", ...fact, addresses });
  if (node.ready !== ready || node.unschedulable !== unschedulable || node.deleting !== deleting) {
    events.push({ type: "NodeConditionChanged", ...fact, ...condition });
  }
  return events;
}

export const observeNode: Rule<NodeObservation> = {
  name: "observe-node",
  version: 1,
  decide: (state, seen) => emit(...nodeFacts(state.nodeNamed(seen.name), seen)),
};

export const observeNodeGone: Rule<{ name: string; uid: string }> = {
  name: "observe-node-gone",
  version: 1,
  decide: (state, { name, uid }) =>
    state.nodeNamed(name)?.uid === uid ? emit({ type: "NodeRemoved", entity: nodeKey(name), uid }) : nothing,
};

/** The UID keeps a report about a deleted server from reaching a new one of the same name. */
export interface ServerReference {
  key: EntityKey;
  uid: string;
}

/** All that is known of a pod now. `gone` means that it was seen deleted, or is absent from a live read. */
export type PodObservation = Omit<Pod, "ips"> & { ips?: string[]; agonesSidecar?: true };

function podFacts(entity: EntityKey, logged: Pod | undefined, seen: PodObservation): Event[] {
  if (logged && (logged.uid !== seen.uid || logged.gone)) return [];
  const fact = { entity, podUid: seen.uid, version: seen.version };
  const gone: Event[] = seen.gone ? [{ type: "PodDeleted", entity, podUid: seen.uid }] : [];
  if (logged && isOlder(seen, logged)) return gone;
  const { nodeName, unschedulable, startedMs, exit, failure } = seen;
  const ips = (seen.ips ?? []).filter((ip) => !logged?.ips.includes(ip));
  const events: Event[] = logged
    ? []
    : [{ type: "PodCreated", ...fact, ...(seen.agonesSidecar && { agonesSidecar: true }) }];
  if (nodeName === undefined) {
    if (unschedulable !== undefined && unschedulable !== logged?.unschedulable) {
      events.push({ type: "PodUnschedulable", ...fact, message: unschedulable });
    }
  } else if (nodeName !== logged?.nodeName) {
    events.push({ type: "PodScheduled", ...fact, nodeName });
  }
  if (ips.length > 0) events.push({ type: "PodIpAssigned", ...fact, ips });
  if (startedMs !== undefined && startedMs !== logged?.startedMs) {
    events.push({ type: "ContainerStarted", ...fact, startedMs });
  }
  if (exit && !logged?.exit) events.push({ type: "ContainerExited", ...fact, ...exit });
  if (failure && !logged?.failure) events.push({ type: "PodFailed", ...fact, ...failure });
  if (seen.terminating && !seen.gone && !logged?.terminating) events.push({ type: "PodTerminating", ...fact });
  return [...events, ...gone];
}

/** The result says whether this pod is the server's own: of two made for one server, the first logged is. */
export const observePod: Rule<{ server: ServerReference; pod: PodObservation }, boolean> = {
  name: "observe-pod",
  version: 1,
  decide(state, { server: { key, uid }, pod }) {
    const server = state.server(key);
    if (server?.uid !== uid) return { events: [], result: false };
    return { events: podFacts(key, server.pod, pod), result: !server.pod || server.pod.uid === pod.uid };
  },
};

export const observePodRefused: Rule<{ server: ServerReference; message: string }> = {
  name: "observe-pod-refused",
  version: 1,
  decide(state, { server: { key, uid }, message }) {
    const server = state.server(key);
    return server?.uid === uid && needsPod(server) ? emit({ type: "PodRefused", entity: key, message }) : nothing;
  },
};
