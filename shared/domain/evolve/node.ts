import { produce } from "immer";
import type { Address, Node } from "../entities.ts";
import type { NodeEvent } from "../events.ts";
import { nameOf } from "../keys.ts";
import type { LogPoint } from "./moment.ts";

/** Bounds a node whose addresses keep changing. Far more than one node has at a time. */
const LOST_ADDRESSES_KEPT = 32;

function observe(node: Node, { addresses, readMs }: { addresses: Address[]; readMs?: number }, at: LogPoint): void {
  const observation = ++node.observations;
  const listed = new Set(addresses.map(({ address }) => address));
  const justLost = new Set(node.addresses.map(({ address }) => address).filter((address) => !listed.has(address)));
  const stillLost = node.lost.filter(({ address }) => !listed.has(address));
  node.lost = [...stillLost, ...[...justLost].map((address) => ({ address, observation }))].slice(-LOST_ADDRESSES_KEPT);
  node.addresses = addresses;
  node.observedMs = at.timeMs;
  if (readMs === undefined) delete node.readMs;
  // A runtime whose clock runs ahead must not be able to date a read after the deadline.
  else node.readMs = Math.min(readMs, at.timeMs);
}

export function evolveNode(node: Node | undefined, event: NodeEvent, at: LogPoint): Node | undefined {
  if (event.type === "NodeRegistered") {
    const { type: _, entity: key, ...seen } = event;
    const observed = { observations: 1, observedMs: at.timeMs, lost: [] };
    return {
      key,
      position: at.position,
      name: nameOf(key),
      createdMs: at.timeMs,
      ...seen,
      ...observed,
      ...(seen.unschedulable && { cordonedMs: at.timeMs }),
    };
  }
  if (node?.uid !== event.uid) return node;
  if (event.type === "NodeRemoved") return undefined;
  return produce(node, (draft) => {
    draft.position = at.position;
    draft.version = event.version;
    switch (event.type) {
      case "NodeAddressChanged":
      case "NodeRead":
        observe(draft, event, at);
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
