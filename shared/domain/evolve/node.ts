import { produce } from "immer";
import type { Node } from "../entities.ts";
import type { NodeEvent } from "../events.ts";
import { nameOf } from "../keys.ts";
import type { Moment } from "./moment.ts";

export function evolveNode(node: Node | undefined, event: NodeEvent, at: Moment): Node | undefined {
  if (event.type === "NodeRegistered") {
    const { type: _, entity: key, ...seen } = event;
    return { key, position: at.position, name: nameOf(key), createdMs: at.timeMs, ...seen };
  }
  if (node?.uid !== event.uid) return node;
  if (event.type === "NodeRemoved") return undefined;
  return produce(node, (draft) => {
    draft.position = at.position;
    draft.version = event.version;
    switch (event.type) {
      case "NodeAddressChanged":
        draft.addresses = event.addresses;
        break;
      case "NodeConditionChanged":
        draft.ready = event.ready;
        draft.unschedulable = event.unschedulable;
        draft.deleting = event.deleting;
        break;
      default:
        event satisfies never;
    }
  });
}
