import { bestAddress } from "../../../shared/domain/addresses.ts";
import type { Event, Evidence } from "../../../shared/domain/events.ts";
import { holdsMatch, isBeforeReady } from "../../../shared/domain/game-server.ts";
import { type Case, evidenceOf } from "./case.ts";

function readdress({ server, node }: Case, message: string): Event[] {
  const advertised = bestAddress(node.addresses);
  const { name: nodeName, uid: nodeUid, addresses } = node;
  if (!advertised) return [];
  return [{ type: "AddressAssigned", entity: server.key, nodeName, nodeUid, advertised, addresses, message }];
}

/** Nothing, for a server that is not yet Ready on a node with no address to give it. */
export function confirm(matter: Case, reason: string, message: string, evidence: Evidence): Event[] {
  const entity = matter.server.key;
  const consequence: Event[] = isBeforeReady(matter.server)
    ? readdress(matter, "its node migrated before it was Ready")
    : [{ type: "MarkedUnhealthy", entity, reason: "NodeMigration", message: `Node migration occurred: ${message}` }];
  return consequence.length > 0
    ? [{ type: "MigrationConfirmed", entity, reason, message, evidence }, ...consequence]
    : [];
}

/** Another node or another UID is proof by itself. */
export function confirmMove(matter: Case): Event[] {
  const { node, placement, now } = matter;
  const evidence = evidenceOf(matter, 1, now);
  return node.name === placement.nodeName
    ? confirm(matter, "NodeReplaced", `node ${node.name} has UID ${node.uid}, and had ${placement.nodeUid}`, evidence)
    : confirm(matter, "PodMoved", `the pod is on node ${node.name}, and was on ${placement.nodeName}`, evidence);
}

/** A server that started during a blip took a private address. Players who hold that one keep it. */
export function preferPublicAddress(matter: Case): Event[] {
  const isPrivate = matter.placement.advertised.type.startsWith("Internal");
  if (!isPrivate || holdsMatch(matter.server)) return [];
  if (!bestAddress(matter.node.addresses)?.type.startsWith("External")) return [];
  return readdress(matter, "its node now has a public address");
}
