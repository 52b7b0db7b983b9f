import type { Entity, Owner } from "../../../shared/domain/entities.ts";
import type { Change } from "../../../shared/domain/evolve/evolve.ts";

const standing = (entity: Entity | undefined): string | undefined =>
  entity && "state" in entity ? `${entity.state} ${entity.deletionMs} ${entity.object?.uid}` : undefined;

/** The set of a server that appeared, went, or changed state. Counters and labels do not concern its size. */
export function ownerOfChanged({ before, after }: Change): Owner | undefined {
  const entity = after ?? before;
  return entity && "state" in entity && standing(before) !== standing(after) ? entity.owner : undefined;
}
