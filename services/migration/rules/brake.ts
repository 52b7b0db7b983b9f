import { BRAKE_KEY } from "../../../shared/domain/keys.ts";
import { isSuspect, type MigrationPolicy, migrationPolicy, suspectsByNode } from "../../../shared/domain/migration.ts";
import { type Controller, emit, nothing } from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";

const FEWEST_NODES = 3;

/** Many nodes losing their addresses together is a fault of the cloud's API, not a migration. */
export function brakeIsDue(state: StateView, { brakePercent }: MigrationPolicy): boolean {
  const suspected = state.index(suspectsByNode).size;
  return suspected >= FEWEST_NODES && brakePercent < 100 && suspected * 100 > brakePercent * state.count("node");
}

/** Logs the brake going on and off. */
export const brakeController: Controller = {
  rule: {
    name: "migration-brake",
    version: 1,
    logsInput: true,
    decide(state, entity, { now }) {
      const policy = migrationPolicy.of(state);
      const engaged = state.get("brake", entity)?.engaged ?? false;
      if (!policy || brakeIsDue(state, policy) === engaged) return nothing;
      const decision = emit({
        type: engaged ? "MigrationBrakeReleased" : "MigrationBrakeEngaged",
        entity,
        suspectedNodes: [...state.index(suspectsByNode).names()].sort(),
        nodes: state.count("node"),
        brakePercent: policy.brakePercent,
        sinceMs: now,
      });
      return { ...decision, dependsOn: [migrationPolicy.key] };
    },
  },
  subjects: () => [BRAKE_KEY],
  affectedBy: (_state, { event, before, after }) =>
    event.entity === migrationPolicy.key ||
    event.type === "NodeRegistered" ||
    event.type === "NodeRemoved" ||
    isSuspect(before) ||
    isSuspect(after)
      ? [BRAKE_KEY]
      : [],
};
