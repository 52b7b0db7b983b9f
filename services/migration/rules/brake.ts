// The brake. When many nodes lose their addresses together, the cause is a fault of the cloud's API and not a
// migration. So while too many nodes are under suspicion, no match is ended because of its address.
import { BRAKE_KEY } from "../../../shared/domain/keys.ts";
import { isSuspect, type MigrationPolicy, migrationPolicy, suspectsByNode } from "../../../shared/domain/migration.ts";
import { type Controller, emit, nothing } from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";

/** In a small cluster, a single real migration would otherwise be a large enough share of the nodes. */
const MIN_SUSPECTED_NODES = 3;

function areTooManyNodesSuspected(state: StateView, { brakePercent }: MigrationPolicy): boolean {
  const suspectedNodes = state.index(suspectsByNode).size;
  const isDisabled = brakePercent >= 100;
  if (isDisabled || suspectedNodes < MIN_SUSPECTED_NODES) return false;
  return suspectedNodes * 100 > brakePercent * state.count("node");
}

const isLoggedAsEngaged = (state: StateView): boolean => state.get("brake", BRAKE_KEY)?.engaged ?? false;

/** The brake holds from the moment that it is needed, even before that is logged, and until its release is logged. */
export const isBrakeOn = (state: StateView, policy: MigrationPolicy): boolean =>
  isLoggedAsEngaged(state) || areTooManyNodesSuspected(state, policy);

/** Logs the brake going on and off. */
export const brakeController: Controller = {
  rule: {
    name: "migration-brake",
    version: 1,
    logsInput: true,
    decide(state, entity, { now }) {
      const policy = migrationPolicy.of(state);
      if (!policy) return nothing;
      const shouldBeEngaged = areTooManyNodesSuspected(state, policy);
      if (shouldBeEngaged === isLoggedAsEngaged(state)) return nothing;
      const decision = emit({
        type: shouldBeEngaged ? "MigrationBrakeEngaged" : "MigrationBrakeReleased",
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
  affectedBy(_state, { event, before, after }) {
    const changesPolicy = event.entity === migrationPolicy.key;
    const changesNodeCount = event.type === "NodeRegistered" || event.type === "NodeRemoved";
    const changesSuspect = isSuspect(before) || isSuspect(after);
    return changesPolicy || changesNodeCount || changesSuspect ? [BRAKE_KEY] : [];
  },
};
