// Numbers a fleet's templates as revisions, and decides how the rollout of each begins.
import { areEquivalentTemplates } from "../../../shared/agones/equivalent-templates.ts";
import { canaryPercentIn, isPausedIn } from "../../../shared/agones/rollout-annotations.ts";
import { pauseEvent } from "../../../shared/domain/control-rollout.ts";
import type { Fleet, GameServerSet, Revision } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import type { FleetInventory } from "../../../shared/domain/fleet-inventory.ts";
import type { EntityKey } from "../../../shared/domain/keys.ts";
import { crashLoopedWhileNew, currentRevisionOf, splitOf, stableRevisionOf } from "../../../shared/domain/rollout.ts";
import type { StateView } from "../../../shared/domain/state.ts";

/** Follows the annotation that pauses a rollout. A pause by command is ended only by command. */
export function followPauseAnnotation(state: StateView, fleet: Fleet): Event | undefined {
  if (!fleet.rollout) return undefined;
  const { paused } = fleet.rollout;
  if (isPausedIn(fleet.annotations)) return paused ? undefined : pauseEvent(state, fleet, "annotation");
  return paused?.by === "annotation" ? { type: "RolloutResumed", entity: fleet.key } : undefined;
}

/**
 * A fleet can come without a history in the middle of a rollout: from Agones, from an older release, or from a
 * recovery. Its largest old set is then its first revision, so that there is one to compare with and fall back on.
 */
export function olderSetInService({ old }: FleetInventory): GameServerSet | undefined {
  const inService = old.filter((set) => set.spec.replicas > 0);
  return inService.sort((a, b) => b.spec.replicas - a.spec.replicas)[0];
}

/** The revision that players can rely on at this moment. */
function servingRevisionOf(fleet: Fleet): Revision | undefined {
  const current = currentRevisionOf(fleet);
  const hasServed = current?.firstReadyMs !== undefined && !crashLoopedWhileNew(current);
  return hasServed && !splitOf(fleet) ? current : stableRevisionOf(fleet);
}

export const firstRevision = (fleet: Fleet, set: EntityKey): Event => ({
  type: "RolloutStarted",
  entity: fleet.key,
  revision: 1,
  set,
});

/** Begins the rollout of the fleet's template, whose set is `set`. */
export function startRollout(fleet: Fleet, set: EntityKey): Event {
  const current = currentRevisionOf(fleet);
  if (!fleet.rollout || !current) return firstRevision(fleet, set);
  const { revisions, paused } = fleet.rollout;
  const same = revisions.find(({ template }) => areEquivalentTemplates(template, fleet.spec.template));
  const serving = servingRevisionOf(fleet);
  const staysInService = same !== undefined && same === serving;
  // Going back one step is how an operator escapes a bad build, so it must not wait for a canary. Going back from
  // there would lead to that bad build again.
  const undoesLastStep = same !== undefined && same.number === current.previous && !current.isRollback;
  const isRollback = staysInService || undoesLastStep;
  const previous = staysInService ? same.previous : serving?.number;
  // A build that is in a crash loop is nothing to compare with, and its fix is needed at once.
  const canCompare = serving !== undefined && serving.crashLoopMs === undefined && !isRollback;
  const canaryPercent = canCompare ? canaryPercentIn(fleet.annotations) : undefined;
  return {
    type: "RolloutStarted",
    entity: fleet.key,
    revision: current.number + 1,
    set,
    ...(previous !== undefined && { previous }),
    ...(same && { replaces: same.number }),
    ...(isRollback && { isRollback }),
    ...(canaryPercent !== undefined && { canaryPercent }),
    ...(paused && !staysInService && { isHeld: true }),
  };
}
