// Both runtimes report what they see through these rules, which log only what is new.
import { sameValue } from "../support/records.ts";
import type { Address, Node, Pod } from "./entities.ts";
import type { Event } from "./events.ts";
import { needsPod } from "./game-server.ts";
import { type EntityKey, nodeKey } from "./keys.ts";
import { emit, nothing, type Rule } from "./rule.ts";
import type { StateView } from "./state.ts";

export interface NodeObservation {
  name: string;
  uid: string;
  /** Decimal digits. It orders only the states of one UID, and goes back when etcd is restored. */
  version: string;
  addresses: Address[];
  ready: boolean;
  unschedulable: boolean;
  deleting: boolean;
  /** For a live read: the node's last commit from before the read began. */
  after?: string | null;
}

export const isOlder = (seen: { version: string }, logged: { version: string }): boolean =>
  BigInt(seen.version) < BigInt(logged.version);

/**
 * Whether the log may hold something newer than this report. A live read is newer than all that was logged before it
 * began, whatever its UID and version. Any other report is compared by version, so one of another UID must come from
 * the only reporter.
 */
export function isOutdated(state: StateView, seen: NodeObservation): boolean {
  if (seen.after !== undefined) return state.versionOf(nodeKey(seen.name)) !== seen.after;
  const node = state.nodeNamed(seen.name);
  return node?.uid === seen.uid && isOlder(seen, node);
}

/** How the observation differs from the logged node. */
export function nodeFacts(node: Node | undefined, seen: NodeObservation): Event[] {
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
  version: 2,
  decide(state, seen) {
    if (isOutdated(state, seen)) return nothing;
    return emit(...nodeFacts(state.nodeNamed(seen.name), seen));
  },
};

export const observeNodeGone: Rule<{ name: string; uid: string }> = {
  name: "observe-node-gone",
  version: 1,
  decide(state, { name, uid }) {
    if (state.nodeNamed(name)?.uid !== uid) return nothing;
    return emit({ type: "NodeRemoved", entity: nodeKey(name), uid });
  },
};

/** The UID keeps a report about a deleted server from reaching a new one of the same name. */
export interface ServerReference {
  key: EntityKey;
  uid: string;
}

/** All that is known of a pod now. `gone` means that it was seen deleted, or is absent from a live read. */
export interface PodObservation extends Omit<Pod, "ips"> {
  ips?: string[];
  agonesSidecar?: true;
  /** For a live read: the pod's logged version from before the read began. */
  afterVersion?: string;
}

/**
 * After a restore of etcd, a pod shows its state from the backup until its kubelet reports again. So only what a pod
 * cannot take back is believed: its node, its first address, a later start, and its end.
 */
function irreversiblePart(seen: PodObservation, logged: Pod): PodObservation {
  const { ips, startedMs = 0, exit, failure, unschedulable: _, ...irreversible } = seen;
  const loggedStartMs = logged.startedMs ?? 0;
  const isOfEarlierRun = startedMs > 0 && startedMs < loggedStartMs;
  return {
    ...irreversible,
    ...(logged.ips.length === 0 && { ips }),
    ...(startedMs > loggedStartMs && { startedMs }),
    ...(!isOfEarlierRun && !logged.exit && !logged.failure && { exit, failure }),
  };
}

/** How the report differs from the logged pod. */
export function podFacts(entity: EntityKey, logged: Pod | undefined, reported: PodObservation): Event[] {
  if (logged && (logged.uid !== reported.uid || logged.gone)) return [];
  const fact = { entity, podUid: reported.uid, version: reported.version };
  const gone: Event[] = reported.gone ? [{ type: "PodDeleted", entity, podUid: reported.uid }] : [];
  const hasLowerVersion = logged && isOlder(reported, logged);
  // A lower version comes from a lagging replica. But if a live read found it after the logged one, etcd was restored.
  if (hasLowerVersion && reported.afterVersion !== logged.version) return gone;
  const seen = hasLowerVersion ? irreversiblePart(reported, logged) : reported;
  const { nodeName, unschedulable, startedMs, exit, failure } = seen;
  const ips = (seen.ips ?? []).filter((ip) => !logged?.ips.includes(ip));
  const events: Event[] = [];
  if (!logged) events.push({ type: "PodCreated", ...fact, ...(seen.agonesSidecar && { agonesSidecar: true }) });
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

/** The result says whether this pod is the server's own: if two were made for it, that is the first to be logged. */
export const observePod: Rule<{ server: ServerReference; pod: PodObservation }, boolean> = {
  name: "observe-pod",
  version: 2,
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
    if (server?.uid !== uid || !needsPod(server)) return nothing;
    return emit({ type: "PodRefused", entity: key, message });
  },
};
