// The fold of a server's pod. It copies and assigns as server.ts does, for the reason given there.
import type { GameServer, Pod } from "../entities.ts";
import type { EventOf, PodEvent } from "../events.ts";
import type { LogPoint } from "./resource.ts";
import { copyServer, enterState, type WithEveryField } from "./server.ts";

const copyPod = (pod: Pod): WithEveryField<Pod> => ({
  uid: pod.uid,
  version: pod.version,
  nodeName: pod.nodeName,
  ips: pod.ips,
  startedMs: pod.startedMs,
  unschedulable: pod.unschedulable,
  exit: pod.exit,
  failure: pod.failure,
  terminating: pod.terminating,
  gone: pod.gone,
});

function applyPodEvent(pod: Pod, event: Exclude<PodEvent, EventOf<"PodCreated" | "PodRefused">>): void {
  if (event.type !== "PodDeleted") pod.version = event.version;
  switch (event.type) {
    case "PodUnschedulable":
      pod.unschedulable = event.message;
      break;
    case "PodScheduled":
      pod.nodeName = event.nodeName;
      pod.unschedulable = undefined;
      break;
    case "PodIpAssigned":
      pod.ips = Array.from(new Set(pod.ips.concat(event.ips)));
      break;
    case "ContainerStarted":
      pod.startedMs = event.startedMs;
      break;
    case "ContainerExited": {
      const { type: _type, entity: _entity, podUid: _uid, version: _version, ...exit } = event;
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
      event satisfies never;
  }
}

export function evolvePod(server: GameServer, event: PodEvent, at: LogPoint): GameServer {
  const draft = copyServer(server, at.position);
  if (event.type === "PodRefused") {
    draft.podRefusal = event.message;
  } else if (event.type === "PodCreated") {
    draft.pod = copyPod({ uid: event.podUid, version: event.version, ips: [] });
    draft.agonesSidecar = event.agonesSidecar;
    if (server.state === "Creating") enterState(draft, "Starting", at);
  } else if (server.pod?.uid === event.podUid) {
    draft.pod = copyPod(server.pod);
    applyPodEvent(draft.pod, event);
  }
  return draft;
}
