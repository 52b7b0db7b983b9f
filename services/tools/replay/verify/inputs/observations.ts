// What a runtime saw of a node or a pod. The events do not say whether it was a live read, so each is taken for one:
// that alone may carry a lower version than the logged one, as it does after a restore of etcd.
import { isNodeEvent, isPodEvent } from "../../../../../shared/domain/events.ts";
import { nameOf } from "../../../../../shared/domain/keys.ts";
import type { NodeObservation, PodObservation } from "../../../../../shared/domain/observe.ts";
import { fieldsOf, findEvent, type Rebuild, requireServer, subjectOf } from "./rebuild.ts";

/** What the events do not mention was as the state has it. */
export const nodeSeen: Rebuild<NodeObservation> = (commit, state) => {
  const name = nameOf(subjectOf(commit));
  const known = findEvent(commit, "NodeRegistered") ?? state.nodeNamed(name);
  if (!known) throw new Error(`there is no node ${name}`);
  const latest: NodeObservation = Object.assign({ name }, known, ...commit.events.filter(isNodeEvent));
  const { uid, version, addresses, ready, unschedulable, deleting } = latest;
  return { name, uid, version, addresses, ready, unschedulable, deleting, after: state.versionOf(subjectOf(commit)) };
};

/** A read that left no time in the log was not yet due. */
export const nodeRead: Rebuild<{ seen: NodeObservation; readMs: number }> = (commit, state) => ({
  seen: nodeSeen(commit, state),
  readMs: (findEvent(commit, "NodeRead") ?? findEvent(commit, "NodeAddressChanged"))?.readMs ?? 0,
});

export const podSeen: Rebuild<PodObservation> = (commit, state) => {
  const logged = requireServer(state, subjectOf(commit)).pod;
  const pod: PodObservation = { uid: "", version: logged?.version ?? "0", afterVersion: logged?.version };
  for (const event of commit.events.filter(isPodEvent)) {
    if ("podUid" in event) pod.uid = event.podUid;
    if ("version" in event) pod.version = event.version;
    switch (event.type) {
      case "PodCreated":
        pod.agonesSidecar = event.agonesSidecar;
        break;
      case "PodUnschedulable":
        pod.unschedulable = event.message;
        break;
      case "PodScheduled":
        pod.nodeName = event.nodeName;
        break;
      case "PodIpAssigned":
        pod.ips = event.ips;
        break;
      case "ContainerStarted":
        pod.startedMs = event.startedMs;
        break;
      case "ContainerExited": {
        const { podUid: _uid, version: _version, ...exit } = fieldsOf(event);
        pod.exit = exit;
        break;
      }
      case "PodFailed":
        pod.failure = { reason: event.reason, message: event.message };
        break;
      case "PodTerminating":
        pod.terminating = true;
        break;
      case "PodDeleted":
        pod.gone = true;
        break;
      default:
        event.type satisfies "PodRefused";
    }
  }
  return pod;
};
