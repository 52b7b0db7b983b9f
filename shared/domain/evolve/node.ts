import type { Address, Node } from "../entities.ts";
import type { EventOf, NodeEvent } from "../events.ts";
import { nameOf } from "../keys.ts";
import { type LogPoint, update } from "./resource.ts";

/** This bounds a node whose addresses keep changing. It is far more than one node has at a time. */
const LOST_ADDRESSES_KEPT = 32;

function newNode(event: EventOf<"NodeRegistered">, at: LogPoint): Node {
  const { type: _type, entity: key, ...reported } = event;
  return {
    key,
    position: at.position,
    name: nameOf(key),
    createdMs: at.timeMs,
    ...reported,
    observations: 1,
    observedMs: at.timeMs,
    lost: [],
    ...(reported.unschedulable && { cordonedMs: at.timeMs }),
  };
}

/** The node's `lost` list after an observation that found `addresses`. */
function lostAddresses(node: Node, addresses: Address[], observation: number): Node["lost"] {
  const listed = new Set(addresses.map(({ address }) => address));
  const lost = node.lost.filter(({ address }) => !listed.has(address));
  for (const address of new Set(node.addresses.map(({ address }) => address))) {
    if (!listed.has(address)) lost.push({ address, observation });
  }
  return lost.slice(-LOST_ADDRESSES_KEPT);
}

export function evolveNode(node: Node | undefined, event: NodeEvent, at: LogPoint): Node | undefined {
  if (event.type === "NodeRegistered") return newNode(event, at);
  if (node?.uid !== event.uid) return node;
  if (event.type === "NodeRemoved") return undefined;
  return update(node, at, (draft) => {
    draft.version = event.version;
    switch (event.type) {
      case "NodeAddressChanged":
      case "NodeRead":
        draft.observations += 1;
        draft.lost = lostAddresses(node, event.addresses, draft.observations);
        draft.addresses = event.addresses;
        draft.observedMs = at.timeMs;
        if (event.readMs === undefined) delete draft.readMs;
        // A runtime whose clock runs ahead must not be able to date a read after the deadline.
        else draft.readMs = Math.min(event.readMs, at.timeMs);
        break;
      case "NodeAddressesAwaited":
        draft.awaited = { addresses: event.awaited, untilMs: event.untilMs };
        break;
      case "NodeConditionChanged":
        draft.ready = event.ready;
        draft.unschedulable = event.unschedulable;
        if (event.unschedulable) draft.cordonedMs ??= at.timeMs;
        else delete draft.cordonedMs;
        draft.deleting = event.deleting;
        break;
      default:
        event satisfies never;
    }
  });
}
