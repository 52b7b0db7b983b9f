import type { StringMap } from "../../../shared/agones/specs.ts";
import type { GameServer, GameServerSet } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import { serverCountsOf } from "../../../shared/domain/fleet-status.ts";
import { isLeaving } from "../../../shared/domain/game-server.ts";
import { serversBySet } from "../../../shared/domain/indexes.ts";
import { inScaleDownOrder } from "../../../shared/domain/scale-down-order.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { own } from "../../../shared/support/records.ts";

const holdsAll = (map: StringMap, wanted: StringMap): boolean =>
  Object.entries(wanted).every(([key, value]) => own(map, key) === value);

/** Marks the Allocated servers that a set has beyond its size, so that matchmakers and games can wind them down. */
export function markOverflow(state: StateView, set: GameServerSet, limit: number): Event[] {
  // A set has the setting of the time when it was made, and its fleet may have been given one since.
  const fleet = set.owner && state.fleet(set.owner.key);
  const marks = (fleet?.uid === set.owner?.uid && fleet?.spec.allocationOverflow) || set.spec.allocationOverflow;
  const overflow = serverCountsOf(state, set).allocated - set.spec.replicas;
  if (!marks || overflow <= 0) return [];
  const isMarked = (server: GameServer) =>
    holdsAll(server.labels, marks.labels) && holdsAll(server.annotations, marks.annotations);
  const allocated = [...state.index(serversBySet).of(set.uid).values()].filter(
    (server) => server.state === "Allocated" && !isLeaving(server),
  );
  const unmarked = allocated.filter((server) => !isMarked(server));
  const count = Math.min(overflow - (allocated.length - unmarked.length), limit);
  if (count <= 0) return [];
  return inScaleDownOrder(state, unmarked, set.spec)
    .slice(0, count)
    .map(({ key: entity }) => ({ type: "MetadataChanged", entity, ...marks }));
}
