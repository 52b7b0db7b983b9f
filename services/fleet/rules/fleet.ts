import { withDefaults } from "../../../shared/agones/defaults.ts";
import { AGONES_VERSION, FLEET_LABEL, SDK_VERSION_ANNOTATION } from "../../../shared/agones/names.ts";
import type { Fleet, GameServerSet } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import { setsOf, tallyOf } from "../../../shared/domain/fleet-status.ts";
import { kindOf, setKey } from "../../../shared/domain/keys.ts";
import { hasObject } from "../../../shared/domain/resource.ts";
import { type Controller, nothing } from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import type { Random } from "../../../shared/support/random.ts";
import { sameValue } from "../../../shared/support/records.ts";
import { activeSet } from "./active-set.ts";
import { ownerOfChanged } from "./members.ts";
import { planSizes } from "./sizes.ts";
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

function arrangeSets(state: StateView, fleet: Fleet, random: Random): Event[] {
  const active = activeSet(state, fleet);
  const old = setsOf(state, fleet).filter((set) => set !== active && set.deletionMs === undefined);
  const census = (set: GameServerSet) => ({ size: set.spec.replicas, tally: tallyOf(state, set) });
  const sizes = planSizes(fleet.spec, active && census(active), old.map(census));
  const draining = old.flatMap((set, index): Event[] => {
    const { replicas, leaving } = tallyOf(state, set);
    if (replicas + leaving > 0) return scale(set, sizes.old[index] ?? 0);
    return [
      {
        type: "GameServerSetDeletionRequested",
        entity: set.key,
        reason: "Drained",
        message: "its last server is gone",
      },
    ];
  });
  if (!active) return [...createSet(state, fleet, sizes.active, random), ...draining];
  return [...reconfigure(active, fleet), ...scale(active, sizes.active), ...draining];
}

/** Gives each fleet a set for its template, and shares its replicas among its sets. */
export const fleetController: Controller = {
  rule: {
    name: "fleet",
    version: 1,
    logsInput: true,
    decide(state, key, { random }) {
      const fleet = state.fleet(key);
      if (!fleet) return nothing;
      const events = fleet.deletionMs === undefined ? arrangeSets(state, fleet, random) : dissolve(state, fleet);
      return { events, alsoChanges: [key], result: undefined };
    },
  },
  subjects: (state) => Array.from(state.all("fleet"), (fleet) => fleet.key),
  affectedBy(state, change) {
    const { event, before, after } = change;
    if (kindOf(event.entity) === "fleet") return [event.entity];
    const setOwner = ownerOfChanged(change);
    const set = kindOf(event.entity) === "gss" ? (after ?? before) : setOwner && state.set(setOwner.key);
    return set && "owner" in set && set.owner ? [set.owner.key] : [];
  },
};
