// When a runtime reads a node under suspicion, and what it logs of the read.
import type { Node, Suspicion } from "./entities.ts";
import type { Event } from "./events.ts";
import { nodeKey } from "./keys.ts";
import { decisiveReadFromMs, migrationPolicy, mismatchCount, suspectsByNode } from "./migration.ts";
import { isOutdated, type NodeObservation, nodeFacts } from "./observe.ts";
import { emit, nothing, type Rule } from "./rule.ts";
import type { StateView } from "./state.ts";

/** Reads any closer together would be the same evidence twice. */
const SHORTEST_GAP_MS = 100;
const LONGEST_GAP_MS = 30_000;
/** The gap once the deadline has passed. It is shorter than the time for which a read counts as fresh. */
const OVERDUE_GAP_MS = 10_000;

/** How long after the last read the next one is due, for one suspicion. */
function readGapMs(node: Node, suspicion: Suspicion, confirmations: number, lastReadMs: number): number {
  const readsNeeded = confirmations - mismatchCount(node, suspicion);
  const untilDeadlineMs = decisiveReadFromMs(suspicion) - lastReadMs;
  if (untilDeadlineMs > 0) return Math.min(untilDeadlineMs / Math.max(readsNeeded, 1), LONGEST_GAP_MS);
  // After an outage, the reads that are still needed keep their spacing.
  if (readsNeeded > 0) return Math.min((suspicion.deadlineMs - suspicion.sinceMs) / confirmations, OVERDUE_GAP_MS);
  const wasReadAtDeadline = node.readMs !== undefined && node.readMs >= decisiveReadFromMs(suspicion);
  return wasReadAtDeadline ? OVERDUE_GAP_MS : 0;
}

function dueMs(node: Node, suspicion: Suspicion, confirmations: number): number {
  const lastReadMs = Math.max(node.readMs ?? node.observedMs, suspicion.sinceMs);
  const gapMs = readGapMs(node, suspicion, confirmations, lastReadMs);
  return lastReadMs + Math.max(SHORTEST_GAP_MS, Math.ceil(gapMs));
}

/**
 * When the node should next be read, or undefined if no server on it is under suspicion. The reads that a verdict needs
 * are spread over the grace period, with the last at the deadline.
 */
export function nextReadMs(state: StateView, nodeName: string): number | undefined {
  const node = state.nodeNamed(nodeName);
  const policy = migrationPolicy.of(state);
  if (!node || !policy) return undefined;
  let earliest: number | undefined;
  for (const { suspicion } of state.index(suspectsByNode).of(nodeName).values()) {
    if (suspicion) earliest = Math.min(earliest ?? Infinity, dueMs(node, suspicion, policy.confirmations));
  }
  return earliest;
}

/** `readMs` is taken before the read is made, so that a slow answer cannot pass for a late one. */
export const observeNodeRead: Rule<{ seen: NodeObservation; readMs: number }> = {
  name: "observe-node-read",
  version: 2,
  decide(state, { seen, readMs }, { now }) {
    const node = state.nodeNamed(seen.name);
    // A read that is dated after now was timed by a clock that has since been set back.
    if (!node || isOutdated(state, seen) || readMs > now) return nothing;
    const facts = nodeFacts(node, seen).map((fact) =>
      fact.type === "NodeAddressChanged" ? { ...fact, readMs } : fact,
    );
    // A change of addresses is an observation already.
    if (facts.some(({ type }) => type !== "NodeConditionChanged")) return emit(...facts);
    // If no read is due, another replica has logged this one, and a second would count one observation twice.
    if (readMs < (nextReadMs(state, seen.name) ?? Infinity)) return emit(...facts);
    const { uid, version, addresses, ready } = seen;
    const read: Event = { type: "NodeRead", entity: nodeKey(seen.name), uid, version, addresses, ready, readMs };
    return emit(...facts, read);
  },
};
