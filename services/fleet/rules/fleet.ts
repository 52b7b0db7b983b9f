// The fleet rule. A fleet has one active set, for its current template, and old sets that are being drained.
import { withDefaults } from "../../../shared/agones/defaults.ts";
import { AGONES_VERSION, FLEET_LABEL, SDK_VERSION_ANNOTATION } from "../../../shared/agones/names.ts";
import { type Fleet, type GameServerSet, hasKubeObject } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import { cappedReplicas, inventoryOf } from "../../../shared/domain/fleet-inventory.ts";
import { serverCountsOf, setsOf } from "../../../shared/domain/fleet-status.ts";
import { kindOf, setKey } from "../../../shared/domain/keys.ts";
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
import { backoffEndMs } from "./circuit-breaker.ts";
import { setAffectedBy, unusedKeys } from "./members.ts";
import { type ActiveInventory, fallbackSetOf, nextRolloutStep, type RolloutStep } from "./rollout.ts";

function reconcileFleet(state: StateView, fleet: Fleet, context: DecisionContext): Decision<WakeAtMs> {
  const inventory = inventoryOf(state, fleet);
  const { active, old } = inventory;
  const sumOverOldSets = (count: "held" | "replicas") =>
    old.reduce((sum, set) => sum + serverCountsOf(state, set)[count], 0);
  const heldInOldSets = sumOverOldSets("held");
  // Matches in old sets count towards the fleet's size, so the active set ends up with the rest.
  const activeTarget = Math.max(0, cappedReplicas(fleet.desiredReplicas) - heldInOldSets);

  if (!active) {
    // If there are idle servers to replace, the new set starts empty, and the rollout grows it.
    const hasIdleOldServers = sumOverOldSets("replicas") > heldInOldSets;
    return emit(...createSet(state, fleet, hasIdleOldServers ? 0 : activeTarget, context.random));
  }

  // The set's scheduling and priorities decide which servers are removed, so they are brought up to date first.
  const reconfigured = reconfigureSet(active, fleet);
  if (reconfigured.length > 0) return emit(...reconfigured);

  const activeInventory = { ...inventory, active };
  const step = nextRolloutStep(state, fleet, activeInventory, context);
  const sets = [active, ...old];
  return {
    events: [...resizeSets(state, activeInventory, step, activeTarget), ...step.events],
    alsoChanges: sets.filter((set) => step.sizeChanges.has(set.uid)).map((set) => set.key),
    result: earliest(sets.map((set) => backoffEndMs(set, context.now))),
  };
}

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

function reconfigureSet(set: GameServerSet, fleet: Fleet): Event[] {
  const { scheduling, priorities } = fleet.spec;
  if (set.spec.scheduling === scheduling && sameValue(set.spec.priorities, priorities)) return [];
  return [{ type: "GameServerSetReconfigured", entity: set.key, scheduling, ...(priorities && { priorities }) }];
}

function scaleSet(set: GameServerSet, to: number): Event[] {
  const from = set.spec.replicas;
  return from === to ? [] : [{ type: "GameServerSetScaled", entity: set.key, from, to }];
}

/** Brings each set's `spec.replicas` into line with a step of the rollout, and deletes old sets that are empty. */
function resizeSets(state: StateView, inventory: ActiveInventory, step: RolloutStep, activeTarget: number): Event[] {
  const { active, old } = inventory;
  const sizeAfterStep = (set: GameServerSet) =>
    serverCountsOf(state, set).replicas + (step.sizeChanges.get(set.uid) ?? 0);
  const hasIdleServers = (set: GameServerSet) => sizeAfterStep(set) > serverCountsOf(state, set).held;
  const fallback = fallbackSetOf(inventory);

  const resizeOldSet = (set: GameServerSet): Event[] => {
    if (hasIdleServers(set)) return scaleSet(set, sizeAfterStep(set));
    const { replicas, leaving } = serverCountsOf(state, set);
    const hasServers = replicas + leaving > 0;
    const mayBeNeededAgain = set === fallback && activeTarget > 0;
    if (hasServers || mayBeNeededAgain) return scaleSet(set, 0);
    const message = "its last server is gone";
    return [{ type: "GameServerSetDeletionRequested", entity: set.key, reason: "Drained", message }];
  };

  const isRollingOut = old.some(hasIdleServers);
  const activeSize = isRollingOut ? Math.min(activeTarget, sizeAfterStep(active)) : activeTarget;
  return [...scaleSet(active, activeSize), ...old.flatMap(resizeOldSet)];
}

/** Deletes the fleet's sets, and then the fleet. If both have Kubernetes objects, Kubernetes deletes the set. */
function finishDeletion(state: StateView, fleet: Fleet): Decision<undefined> {
  const sets = setsOf(state, fleet).filter((set) => !fleet.object || !hasKubeObject(set));
  if (sets.length === 0) return hasKubeObject(fleet) ? nothing : emit({ type: "FleetDeleted", entity: fleet.key });
  const cause = { reason: "OwnerDeleted", message: `its fleet ${fleet.name} was deleted` };
  const events = sets
    .filter((set) => set.deletionMs === undefined)
    .map((set): Event => ({ type: "GameServerSetDeletionRequested", entity: set.key, ...cause }));
  return emit(...events);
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
      const isDeleting = fleet.deletionMs !== undefined;
      const decision = isDeleting ? finishDeletion(state, fleet) : reconcileFleet(state, fleet, context);
      // The fleet counts as changed too. That keeps two replicas of this service from filling the same gap, or from
      // each removing the one server that can be spared.
      return { ...decision, alsoChanges: [key, ...(decision.alsoChanges ?? [])] };
    },
  },
  subjects: allFleets,
  affectedBy(state, change) {
    const { event, before, after } = change;
    const kind = kindOf(event.entity);
    if (kind === "fleet") return [event.entity];
    // Any of these may cordon a node, or end its cordon.
    if (event.type === "NodeConditionChanged" || event.type === "NodeRemoved" || event.type === "NodeRegistered") {
      return allFleets(state);
    }
    const serverOwner = setAffectedBy(change);
    const setOfServer = serverOwner && state.set(serverOwner.key);
    const set = kind === "gss" ? ((after ?? before) as GameServerSet | undefined) : setOfServer;
    return set?.owner ? [set.owner.key] : [];
  },
});
