import { withDefaults } from "../../../shared/agones/defaults.ts";
import type { Fleet, GameServerSet } from "../../../shared/domain/entities.ts";
import { setsOf } from "../../../shared/domain/fleet-status.ts";
import type { GameServerTemplate } from "../../../shared/domain/specs.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { sameValue } from "../../../shared/support/records.ts";

/** A server's scheduling is always its set's, so the template's has no meaning. */
const meaningOf = ({ metadata, spec }: GameServerTemplate) => ({
  metadata,
  spec: withDefaults({ ...spec, scheduling: undefined }),
});

/** The oldest of a fleet's sets that makes the servers that the fleet now asks for. */
export function activeSet(state: StateView, fleet: Fleet): GameServerSet | undefined {
  const wanted = meaningOf(fleet.spec.template);
  return setsOf(state, fleet).find(
    (set) => set.deletionMs === undefined && sameValue(meaningOf(set.spec.template), wanted),
  );
}
