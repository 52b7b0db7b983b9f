import { kubeTimestamp } from "../agones/kube-objects.ts";
import type { Address, Node } from "./entities.ts";
import type { Evidence } from "./events.ts";

export const countOf = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** UTC, to the second. A game may reserve itself for longer than a date can say. */
export function describeTime(timeMs: number): string {
  return Number.isNaN(new Date(timeMs).getTime()) ? "the far future" : kubeTimestamp(timeMs);
}

export const describeAddresses = (addresses: readonly Address[]): string =>
  addresses.map(({ type, address }) => `${type} ${address}`).join(", ") || "no address";

export function describeCondition(node: Pick<Node, "ready" | "unschedulable" | "deleting">): string {
  const parts = [node.ready ? "Ready" : "NotReady"];
  if (node.unschedulable) parts.push("cordoned");
  if (node.deleting) parts.push("being deleted");
  return parts.join(", ");
}

/** What a suspicion or verdict rested on, a line for each part. */
export function describeEvidence(evidence: Evidence): string[] {
  const { advertised, seen, nodeName, nodeUid, nodeReady, count, readMs, deadlineMs, policy } = evidence;
  const node = seen
    ? `${nodeName} (UID ${nodeUid}, ${nodeReady ? "Ready" : "NotReady"}) had ${describeAddresses(seen)}`
    : `${nodeName} was gone`;
  const read = readMs === undefined ? "" : `, last read live at ${describeTime(readMs)}`;
  return [
    `advertised: ${describeAddresses([advertised])}`,
    `node:       ${node}`,
    `mismatches: ${count}${read}; deadline ${describeTime(deadlineMs)}`,
    `policy:     grace ${policy.graceSeconds} s, allocated grace ${policy.allocatedGraceSeconds} s, ` +
      `${countOf(policy.confirmations, "confirmation")}, brake above ${policy.brakePercent}%`,
  ];
}
