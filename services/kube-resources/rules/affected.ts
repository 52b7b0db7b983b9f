// Which objects must be synced after a change in the log.
import { targetFleetKey } from "../../../shared/domain/autoscalers.ts";
import type { Autoscaler } from "../../../shared/domain/entities.ts";
import type { Change } from "../../../shared/domain/evolve/evolve.ts";
import { fleetOf } from "../../../shared/domain/game-server.ts";
import { serversBySet, setsByFleet } from "../../../shared/domain/indexes.ts";
import type { EntityKey } from "../../../shared/domain/keys.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { isServer, isSynced, ownerOf, type SyncedResource } from "./kinds.ts";

const resourceOf = ({ event, before, after }: Change) =>
  isSynced(event.entity) ? ((after ?? before) as SyncedResource | undefined) : undefined;

/** The resource itself, and the members that were waiting for it to have an object. */
export function directlyAffected(state: StateView, change: Change): EntityKey[] {
  const resource = resourceOf(change);
  if (!resource) return [];
  const justLinked = change.event.type === "ObjectObserved" && !(change.before as SyncedResource).object;
  if (!justLinked || isServer(resource)) return [resource.key];
  return [
    resource.key,
    ...state.index(serversBySet).of(resource.uid).keys(),
    ...state.index(setsByFleet).of(resource.uid).keys(),
  ];
}

/** The set and fleet whose status counts the resource or, for an autoscaler, the fleet whose size it may have left. */
export function totalsAffected(state: StateView, change: Change): EntityKey[] {
  const resource = resourceOf(change);
  if (!resource) return [];
  const owner = ownerOf(resource)?.key;
  const ownersFleet = owner && state.set(owner)?.owner?.key;
  const serversFleet = isServer(resource) ? fleetOf(resource) : undefined;
  const scaledFleet =
    "fleetName" in resource.spec ? targetFleetKey((change.before ?? resource) as Autoscaler) : undefined;
  return [scaledFleet, owner, ownersFleet, serversFleet].filter((key) => key !== undefined);
}
