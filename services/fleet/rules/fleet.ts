import { withDefaults } from "../../../shared/agones/defaults.ts";
import { AGONES_VERSION, FLEET_LABEL, SDK_VERSION_ANNOTATION } from "../../../shared/agones/names.ts";
import type { Fleet, GameServerSet } from "../../../shared/domain/entities.ts";
import { hasObject } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import { inventoryOf } from "../../../shared/domain/fleet-inventory.ts";
import { serverCountsOf, setsOf } from "../../../shared/domain/fleet-status.ts";
import { kindOf, setKey } from "../../../shared/domain/keys.ts";
import { cappedReplicas } from "../../../shared/domain/replicas.ts";
import {
  type Controller,
  type Decision,
  type DecisionContext,
  earliest,
  emit,
  nothing,
  type WakeAtMs,
} from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { afterAdoption } from "../../../shared/domain/takeover.ts";
import type { Random } from "../../../shared/support/random.ts";
import { sameValue } from "../../../shared/support/records.ts";
import { resumesAtMs } from "./breaker.ts";
import { ownerOfChanged } from "./members.ts";
import { fallbackOf, rollOut } from "./rollout.ts";
import { unusedKeys } from "./unused-name.ts";

function createSet(state: StateView, fleet: Fleet, replicas: number, random: Random): Event[] {
  const { strategy: _strategy, ...spec } = fleet.spec;
  const { labels, annotations } = spec.template.metadata;
  const { template: _template, ...serverSpec } = withDefaults({ ...spec.template.spec, scheduling: spec.scheduling });
  return unusedKeys(state, 1, (name) => setKey(fleet.namespace, name), fleet.name, random).map((entity) => ({
    type: "GameServerSetApplied",
    entity,
    uid: random.uuid(),
    owner: { key: fleet.key, uid: fleet.uid },
    metadata: {
      labels: { ...labels, [FLEET_LABEL]: fleet.name },
      annotations: { ...annotations, [SDK_VERSION_ANNOTATION]: AGONES_VERSION },
    },
    spec: { ...spec, replicas },
    serverSpec,
  }));
}

const scale = ({ key: entity, spec }: GameServerSet, to: number): Event[] =>
  spec.replicas === to ? [] : [{ type: "GameServerSetScaled", entity, from: spec.replicas, to }];

function reconfigure({ key: entity, spec }: GameServerSet, { spec: { scheduling, priorities } }: Fleet): Event[] {
  if (spec.scheduling === scheduling && sameValue(spec.priorities, priorities)) return [];
  return [{ type: "GameServerSetReconfigured", entity, scheduling, ...(priorities && { priorities }) }];
}

function dissolve(state: StateView, fleet: Fleet): Event[] {
  const sets = setsOf(state, fleet).filter((set) => !fleet.object || !hasObject(set));
  if (sets.length === 0) return hasObject(fleet) ? [] : [{ type: "FleetDeleted", entity: fleet.key }];
  const why = { reason: "OwnerDeleted", message: `its fleet ${fleet.name} was deleted` };
  return sets
    .filter((set) => set.deletionMs === undefined)
    .map((set) => ({ type: "GameServerSetDeletionRequested", entity: set.key, ...why }));
}

function arrange(state: StateView, fleet: Fleet, context: DecisionContext): Decision<WakeAtMs> {
  const census = inventoryOf(state, fleet);
  const { active, old } = census;
  const inOld = (field: "held" | "replicas") => old.reduce((sum, set) => sum + serverCountsOf(state, set)[field], 0);
  const share = Math.max(0, cappedReplicas(fleet.desiredReplicas) - inOld("held"));
  if (!active) return emit(...createSet(state, fleet, inOld("replicas") > inOld("held") ? 0 : share, context.random));
  // The order of removals follows these, so they come first.
  const reconfigured = reconfigure(active, fleet);
  if (reconfigured.length > 0) return emit(...reconfigured);

  const { events, growth } = rollOut(state, fleet, { ...census, active }, context);
  const replicasOf = (set: GameServerSet) => serverCountsOf(state, set).replicas + (growth.get(set.uid) ?? 0);
  const hasIdle = (set: GameServerSet) => replicasOf(set) > serverCountsOf(state, set).held;
  const kept = fallbackOf(census);
  const sizes = old.flatMap((set): Event[] => {
    const { replicas, leaving } = serverCountsOf(state, set);
    if (replicas + leaving > 0 || hasIdle(set) || (set === kept && share > 0))
      return scale(set, hasIdle(set) ? replicasOf(set) : 0);
    return [
      {
        type: "GameServerSetDeletionRequested",
        entity: set.key,
        reason: "Drained",
        message: "its last server is gone",
      },
    ];
  });
  const size = old.some(hasIdle) ? Math.min(share, replicasOf(active)) : share;
  return {
    events: [...scale(active, size), ...sizes, ...events],
    alsoChanges: [active, ...old].filter((set) => growth.has(set.uid)).map((set) => set.key),
    result: earliest([active, ...old].map((set) => resumesAtMs(set, context.now))),
  };
}

const allFleets = (state: StateView) => Array.from(state.all("fleet"), (fleet) => fleet.key);

/** Gives each fleet a set for its template, and brings its servers to that template and to its size. */
export const fleetController: Controller = afterAdoption({
  rule: {
    name: "fleet",
    version: 3,
    logsInput: true,
    decide(state, key, context) {
      const fleet = state.fleet(key);
      if (!fleet) return nothing;
      const decision =
        fleet.deletionMs === undefined ? arrange(state, fleet, context) : emit(...dissolve(state, fleet));
      // Changing the fleet too is what keeps two replicas from filling the same gap, or spending the same spare server.
      return { ...decision, alsoChanges: [key, ...(decision.alsoChanges ?? [])] };
    },
  },
  subjects: allFleets,
  affectedBy(state, change) {
    const { event, before, after } = change;
    if (kindOf(event.entity) === "fleet") return [event.entity];
    if (event.type === "NodeConditionChanged" || event.type === "NodeRemoved" || event.type === "NodeRegistered")
      return allFleets(state);
    const setOwner = ownerOfChanged(change);
    const set = kindOf(event.entity) === "gss" ? (after ?? before) : setOwner && state.set(setOwner.key);
    return set && "owner" in set && set.owner ? [set.owner.key] : [];
  },
});
