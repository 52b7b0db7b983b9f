import type { GameServer, Node, Placement, Suspicion } from "../../../shared/domain/entities.ts";
import type { Evidence } from "../../../shared/domain/events.ts";
import { holdsMatch } from "../../../shared/domain/game-server.ts";
import { BRAKE_KEY } from "../../../shared/domain/keys.ts";
import type { MigrationPolicy } from "../../../shared/domain/migration.ts";
import type { StateView } from "../../../shared/domain/state.ts";

/** What one decision about one server looks at. */
export interface Case {
  state: StateView;
  server: GameServer;
  placement: Placement;
  /** The node that the pod is on now. */
  node: Node;
  policy: MigrationPolicy;
  now: number;
}

const toMs = (seconds: number): number => Math.round(seconds * 1000);

export const graceSeconds = ({ server, node, policy }: Case, kind: Suspicion["kind"]): number =>
  kind === "missing" && holdsMatch(server) && node.ready ? policy.allocatedGraceSeconds : policy.graceSeconds;

/** It follows the server: an allocation during a suspicion earns the longer grace. */
export function deadlineOf(matter: Case, kind: Suspicion["kind"], sinceMs: number): number {
  const deadlineMs = sinceMs + toMs(graceSeconds(matter, kind));
  const brake = matter.state.get("brake", BRAKE_KEY);
  if (!brake || brake.engaged || brake.sinceMs < sinceMs || !holdsMatch(matter.server)) return deadlineMs;
  // Addresses return one node at a time, and the first to return release the brake. The rest need time to follow.
  return Math.max(deadlineMs, brake.sinceMs + toMs(matter.policy.graceSeconds));
}

export function evidenceOf(
  { placement, node, policy }: Pick<Case, "placement" | "policy"> & { node: Node | undefined },
  count: number,
  deadlineMs: number,
): Evidence {
  return {
    advertised: placement.advertised,
    nodeName: node?.name ?? placement.nodeName,
    ...(node && { seen: node.addresses, nodeUid: node.uid, nodeReady: node.ready }),
    count,
    ...(node?.readMs !== undefined && { readMs: node.readMs }),
    deadlineMs,
    policy,
  };
}

export function describeMismatch({ placement: { advertised }, node }: Case, kind: Suspicion["kind"]): string {
  if (kind === "missing") return `${advertised.type} ${advertised.address} is missing from node ${node.name}`;
  const others = node.addresses.filter(({ type }) => type === advertised.type).map(({ address }) => address);
  return `${advertised.type} ${advertised.address} of node ${node.name} changed to ${others.join(", ")}`;
}
