// Records nodes. Agones ends a server as soon as its address is lost, which leaves no server for Matchyard to suspect.
// So the node itself is read live, for as long as any migration policy might have waited for that address.
import { ADVERTISED_TYPES } from "../../../shared/domain/addresses.ts";
import type { Node } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import { migrationPolicy } from "../../../shared/domain/migration.ts";
import { isOutdated, type NodeObservation, nodeFacts } from "../../../shared/domain/observe.ts";
import { emit, nothing, type Rule } from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import type { ObservedVersion } from "./objects.ts";

const READ_EVERY_MS = 10_000;
/** A change that takes longer than this to be logged is marked as late, because its time in the log is misleading. */
const LATE_AFTER_MS = 5_000;
/** Addresses are awaited at least this long, so that a what-if can try longer grace periods than the logged ones. */
const SHORTEST_WAIT_MS = 30 * 60_000;

const hasAddress = ({ addresses }: Pick<Node, "addresses">, address: string): boolean =>
  addresses.some((listed) => listed.address === address);

/** When the node is next to be read live, if it is. */
export function nextLiveReadMs(node: Node | undefined): number | undefined {
  if (!node?.awaited || node.observedMs >= node.awaited.untilMs) return undefined;
  const areAllBack = node.awaited.addresses.every((address) => hasAddress(node, address));
  return areAllBack ? undefined : node.observedMs + READ_EVERY_MS;
}

function awaitLostAddresses(state: StateView, node: Node, seen: NodeObservation, now: number): Event[] {
  const advertisable = node.addresses
    .filter(({ type }) => ADVERTISED_TYPES.includes(type))
    .map(({ address }) => address);
  if (advertisable.every((address) => hasAddress(seen, address))) return [];
  const earlier = node.awaited && node.awaited.untilMs > now ? node.awaited.addresses : [];
  const stillLost = node.lost.map(({ address }) => address).filter((address) => earlier.includes(address));
  const awaited = [...new Set([...stillLost, ...advertisable])].filter((address) => !hasAddress(seen, address));
  const { graceSeconds = 0, allocatedGraceSeconds = 0 } = migrationPolicy.of(state) ?? {};
  const longestGraceSeconds = Math.max(graceSeconds, allocatedGraceSeconds);
  const twiceTheGraceMs = Math.ceil(2_000 * longestGraceSeconds);
  const untilMs = now + Math.max(SHORTEST_WAIT_MS, twiceTheGraceMs);
  return [{ type: "NodeAddressesAwaited", entity: node.key, uid: seen.uid, version: seen.version, awaited, untilMs }];
}

function nodeEvents(state: StateView, seen: NodeObservation, timing: { readMs?: number; late?: true }, now: number) {
  const node = state.nodeNamed(seen.name);
  return nodeFacts(node, seen).flatMap((fact): Event[] => {
    if (!node || fact.type !== "NodeAddressChanged") return [fact];
    return [{ ...fact, ...timing }, ...awaitLostAddresses(state, node, seen, now)];
  });
}

export const recordNode: Rule<ObservedVersion<NodeObservation>> = {
  name: "record-node",
  version: 2,
  decide(state, { key, object: seen, seenMs = -Infinity, after }, { now }) {
    const isAnotherNode = state.nodeNamed(seen.name)?.uid !== seen.uid;
    const isStale = isAnotherNode ? state.versionOf(key) !== after : isOutdated(state, seen);
    if (isStale) return nothing;
    const isLate = now - seenMs > LATE_AFTER_MS;
    return emit(...nodeEvents(state, seen, isLate ? { late: true } : {}, now));
  },
};

/** Logs a live read of a node whose addresses are awaited. `readMs` is taken before the read is made. */
export const recordNodeRead: Rule<{ seen: NodeObservation; readMs: number }> = {
  name: "record-node-read",
  version: 2,
  decide(state, { seen, readMs }, { now }) {
    const node = state.nodeNamed(seen.name);
    if (node?.uid !== seen.uid || isOutdated(state, seen)) return nothing;
    // A read that is not due is another recorder's. One dated after now was timed by a wrong clock.
    if (readMs < (nextLiveReadMs(node) ?? Infinity) || readMs > now) return nothing;
    const isLate = now - node.observedMs > READ_EVERY_MS + LATE_AFTER_MS;
    const facts = nodeEvents(state, seen, { readMs, ...(isLate && { late: true }) }, now);
    if (facts.some(({ type }) => type === "NodeAddressChanged")) return emit(...facts);
    const { uid, version, addresses, ready } = seen;
    return emit(...facts, { type: "NodeRead", entity: node.key, uid, version, addresses, ready, readMs });
  },
};
