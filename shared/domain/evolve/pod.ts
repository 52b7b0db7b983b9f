import { produce } from "immer";
import type { GameServer, Pod } from "../entities.ts";
import type { EventOf, PodEvent } from "../events.ts";
import type { Moment } from "./moment.ts";
import { enter } from "./server.ts";

function record(pod: Pod, event: Exclude<PodEvent, EventOf<"PodCreated" | "PodRefused">>): void {
  if (event.type !== "PodDeleted") pod.version = event.version;
  switch (event.type) {
    case "PodUnschedulable":
      pod.unschedulable = event.message;
      break;
    case "PodScheduled":
      pod.nodeName = event.nodeName;
      delete pod.unschedulable;
      break;
    case "PodIpAssigned":
      pod.ips = [...new Set([...pod.ips, ...event.ips])];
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

export const evolvePod = (server: GameServer, event: PodEvent, at: Moment): GameServer =>
  produce(server, (draft) => {
    draft.position = at.position;
    if (event.type === "PodRefused") {
      draft.podRefusal = event.message;
    } else if (event.type === "PodCreated") {
      draft.pod = { uid: event.podUid, version: event.version, ips: [] };
      if (event.agonesSidecar) draft.agonesSidecar = true;
      else delete draft.agonesSidecar;
      if (server.state === "Creating") enter(draft, "Starting", at);
    } else if (draft.pod?.uid === event.podUid) {
      record(draft.pod, event);
    }
  });
