import { targetOf } from "../../../shared/domain/autoscalers.ts";
import type { Autoscaler } from "../../../shared/domain/entities.ts";
import type { Change } from "../../../shared/domain/evolve/evolve.ts";
import { fleetOf } from "../../../shared/domain/game-server.ts";
import { serversBySet, setsByFleet } from "../../../shared/domain/indexes.ts";
import type { EntityKey } from "../../../shared/domain/keys.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { isServer, isSynced, ownerOf, type Synced } from "./kinds.ts";

const resourceOf = ({ event, before, after }: Change) =>
  isSynced(event.entity) ? ((after ?? before) as Synced | undefined) : undefined;

/** The resource itself, and the members that were waiting for it to have an object. */
export function directlyAffected(state: StateView, change: Change): EntityKey[] {
  const resource = resourceOf(change);
  if (!resource) return [];
  const justLinked = change.event.type === "ObjectObserved" && !(change.before as Synced).object;
  if (!justLinked || isServer(resource)) return [resource.key];
  return [
    resource.key,
    ...state.index(serversBySet).of(resource.uid).keys(),
    ...state.index(setsByFleet).of(resource.uid).keys(),
  ];
}

/** The set and fleet whose status adds the resource up, or whose size an autoscaler may have left. */
export function totalsAffected(state: StateView, change: Change): EntityKey[] {
  const resource = resourceOf(change);
  if (!resource) return [];
  const owner = ownerOf(resource)?.key;
  const target = "fleetName" in resource.spec ? targetOf((change.before ?? resource) as Autoscaler) : undefined;
  const keys = [
    target,
    owner,
    owner && state.set(owner)?.owner?.key,
    isServer(resource) ? fleetOf(resource) : undefined,
  ];
  return keys.filter((key) => key !== undefined);
}
