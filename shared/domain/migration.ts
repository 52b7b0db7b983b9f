// What the migration service, the allocator and the runtimes must agree on.

import type { z } from "zod";
import { isUsable } from "./addresses.ts";
import type { Entity, GameServer, Node, Suspicion } from "./entities.ts";
import type { Event, Evidence } from "./events.ts";
import { migrationPolicySchema } from "./events.ts";
import { asServer } from "./game-server.ts";
import { groupedBy } from "./indexes.ts";
import { definePolicy } from "./policy.ts";

export type MigrationPolicy = z.infer<typeof migrationPolicySchema>;

export const migrationPolicy = definePolicy("migration", migrationPolicySchema);

export const isSuspect = (entity: Entity | undefined): entity is GameServer =>
  asServer(entity)?.suspicion !== undefined;

/** Servers under suspicion, by the name of their node. */
export const suspectsByNode = groupedBy("gs", (server) => server.suspicion && server.placement?.nodeName);

/**
 * How a server's advertised address compares with the node that its pod is on now.
 *
 * - `listed`: the node still has the address.
 * - `moved`: the pod is on another node, or the node has another UID.
 * - `changed`: the address is gone and a new one of its type has come.
 * - `missing`: it is gone and nothing took its place, or the node itself is gone.
 */
export type AddressStatus = "listed" | "missing" | "changed" | "moved";

export function addressStatusOf({ placement }: Pick<GameServer, "placement">, node: Node | undefined): AddressStatus {
  // A dev server has no node to disagree with.
  if (placement?.nodeUid === undefined) return "listed";
  if (!node) return "missing";
  if (node.name !== placement.nodeName || node.uid !== placement.nodeUid) return "moved";
  const { advertised, addresses: addressesAtPlacement } = placement;
  if (node.addresses.some(({ address }) => address === advertised.address)) return "listed";
  const isNew = (address: string) =>
    !addressesAtPlacement.some((old) => old.type === advertised.type && old.address === address);
  const isReplaced = node.addresses.some(
    (seen) => seen.type === advertised.type && isUsable(seen) && isNew(seen.address),
  );
  return isReplaced ? "changed" : "missing";
}

/** How many observations have lacked the address, starting with the one that raised the suspicion. */
export const mismatchCount = (node: Node, suspicion: Suspicion): number =>
  node.observations - suspicion.observation + 1;

/** The earliest time at which a live read can settle a suspicion. */
export const decisiveReadFromMs = ({ deadlineMs, revisedMs }: Suspicion): number => Math.max(deadlineMs, revisedMs);

/** Other events have evidence too, of other kinds. */
export const hasMigrationEvidence = (event: Event): event is Extract<Event, { evidence: Evidence }> =>
  "evidence" in event && "advertised" in event.evidence;

/** Whether this is a verdict that rests on another node or another UID, and not on addresses. */
export const isVerdictOnMove = (event: Event): boolean =>
  event.type === "MigrationConfirmed" && (event.reason === "NodeReplaced" || event.reason === "PodMoved");
