// Agones leaves no server to suspect, so a node is read for as long as a policy might have waited for its address.
import { ADVERTISED_TYPES } from "../../../shared/domain/addresses.ts";
import type { Node } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import { migrationPolicy } from "../../../shared/domain/migration.ts";
import { isOutdated, type NodeObservation, nodeFacts } from "../../../shared/domain/observe.ts";
import { emit, nothing, type Rule } from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import type { Sighting } from "./sighting.ts";

export const READ_EVERY_MS = 10_000;
/** A change that takes longer than this to be logged has lost its time. */
export const LATE_AFTER_MS = 5_000;
/** Leaves room for trying longer graces than the logged ones. */
const SHORTEST_WAIT_MS = 30 * 60_000;

export const lists = ({ addresses }: Pick<Node, "addresses">, address: string): boolean =>
  addresses.some((listed) => listed.address === address);

/** When the node is next to be read live, if it is. */
export function nextLookMs(node: Node | undefined): number | undefined {
  if (!node?.awaited || node.observedMs >= node.awaited.untilMs) return undefined;
  return node.awaited.addresses.every((address) => lists(node, address)) ? undefined : node.observedMs + READ_EVERY_MS;
}

function awaiting(state: StateView, node: Node, seen: NodeObservation, now: number): Event[] {
  const held = node.addresses.filter(({ type }) => ADVERTISED_TYPES.includes(type)).map(({ address }) => address);
  if (held.every((address) => lists(seen, address))) return [];
  const earlier = node.awaited && node.awaited.untilMs > now ? node.awaited.addresses : [];
  const stillLost = node.lost.map(({ address }) => address).filter((address) => earlier.includes(address));
  const awaited = [...new Set([...stillLost, ...held])].filter((address) => !lists(seen, address));
  const { graceSeconds = 0, allocatedGraceSeconds = 0 } = migrationPolicy.of(state) ?? {};
  const untilMs = now + Math.max(SHORTEST_WAIT_MS, Math.ceil(2_000 * Math.max(graceSeconds, allocatedGraceSeconds)));
  return [{ type: "NodeAddressesAwaited", entity: node.key, uid: seen.uid, version: seen.version, awaited, untilMs }];
}

function factsOf(state: StateView, seen: NodeObservation, marks: { readMs?: number; late?: true }, now: number) {
  const node = state.nodeNamed(seen.name);
  return nodeFacts(node, seen).flatMap((fact): Event[] =>
    node && fact.type === "NodeAddressChanged" ? [{ ...fact, ...marks }, ...awaiting(state, node, seen, now)] : [fact],
  );
}

export const recordNode: Rule<Sighting<NodeObservation>> = {
  name: "record-node",
  version: 2,
  decide(state, { key, object: seen, seenMs = -Infinity, after }, { now }) {
    const isAnotherNode = state.nodeNamed(seen.name)?.uid !== seen.uid;
    if (isAnotherNode ? state.versionOf(key) !== after : isOutdated(state, seen)) return nothing;
    return emit(...factsOf(state, seen, now - seenMs > LATE_AFTER_MS ? { late: true } : {}, now));
  },
};

/** `readMs` is taken before the read is made. */
export const recordNodeRead: Rule<{ seen: NodeObservation; readMs: number }> = {
  name: "record-node-read",
  version: 2,
  decide(state, { seen, readMs }, { now }) {
    const node = state.nodeNamed(seen.name);
    if (node?.uid !== seen.uid || isOutdated(state, seen)) return nothing;
    // A read that is not due is another recorder's. One dated after now was timed by a wrong clock.
    if (readMs < (nextLookMs(node) ?? Infinity) || readMs > now) return nothing;
    const isLate = now - node.observedMs > READ_EVERY_MS + LATE_AFTER_MS;
    const facts = factsOf(state, seen, { readMs, ...(isLate && { late: true }) }, now);
    if (facts.some(({ type }) => type === "NodeAddressChanged")) return emit(...facts);
    const { uid, version, addresses, ready } = seen;
    return emit(...facts, { type: "NodeRead", entity: node.key, uid, version, addresses, ready, readMs });
  },
};
