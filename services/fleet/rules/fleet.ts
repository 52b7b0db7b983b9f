// The fleet rule. A fleet has one active set, for its current template, and old sets that are being drained.
import { withDefaults } from "../../../shared/agones/defaults.ts";
import { AGONES_VERSION, FLEET_LABEL, SDK_VERSION_ANNOTATION } from "../../../shared/agones/names.ts";
import type { GameServerTemplate } from "../../../shared/agones/specs.ts";
import { type Fleet, type GameServerSet, hasKubeObject } from "../../../shared/domain/entities.ts";
import type { Event, EventOf } from "../../../shared/domain/events.ts";
import type { Change } from "../../../shared/domain/evolve/evolve.ts";
import {
  cappedReplicas,
  type FleetInventory,
  hasRevisionForTemplate,
  inventoryOf,
  setForTemplate,
} from "../../../shared/domain/fleet-inventory.ts";
import { serverCountsOf, setsOf } from "../../../shared/domain/fleet-status.ts";
import { MATCH_LEVEL } from "../../../shared/domain/format.ts";
import { type EntityKey, kindOf, setKey } from "../../../shared/domain/keys.ts";
import { formatPolicy } from "../../../shared/domain/raise-format.ts";
import { currentRevisionOf, splitOf } from "../../../shared/domain/rollout.ts";
import {
  type Controller,
  type Decision,
  type DecisionContext,
  earliest,
  emit,
  nothing,
  type WakeAtMs,
} from "../../../shared/domain/rule.ts";
import { sizeWithoutSurplus } from "../../../shared/domain/scaling/surplus.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { afterAdoption } from "../../../shared/domain/takeover.ts";
import type { Random } from "../../../shared/support/random.ts";
import { sameValue } from "../../../shared/support/records.ts";
import { backoffEndMs } from "./circuit-breaker.ts";
import { setAffectedBy, unusedKeys } from "./members.ts";
import { firstRevision, followPauseAnnotation, olderSetInService, startRollout } from "./revisions.ts";
import { type ActiveInventory, fallbackSetOf, nextRolloutStep, type RolloutGoal, type RolloutStep } from "./rollout.ts";
import { splitGoals } from "./split.ts";

const sumOver = (state: StateView, sets: GameServerSet[], count: "held" | "replicas"): number =>
  sets.reduce((sum, set) => sum + serverCountsOf(state, set)[count], 0);

/** Matches in old sets count towards the size, so the active set ends up with the rest. */
const activeTargetOf = (state: StateView, old: GameServerSet[], desired: number): number =>
  Math.max(0, desired - sumOver(state, old, "held"));

/** Gives the fleet's template a set and a revision, if it lacks either. */
function beginTemplate(state: StateView, fleet: Fleet, inventory: FleetInventory, random: Random): Decision<undefined> {
  const { active, old } = inventory;
  const needsRevision = state.level >= MATCH_LEVEL && !hasRevisionForTemplate(fleet);
  const olderSet = needsRevision && !fleet.rollout && olderSetInService(inventory);
  if (olderSet) return { ...emit(firstRevision(fleet, olderSet.key)), alsoChanges: [olderSet.key] };
  if (active) return needsRevision ? { ...emit(startRollout(fleet, active.key)), alsoChanges: [active.key] } : nothing;

  // If there are idle servers to replace, the new set starts empty, and the rollout grows it.
  const hasIdleOldServers = sumOver(state, old, "replicas") > sumOver(state, old, "held");
  const replicas = hasIdleOldServers ? 0 : activeTargetOf(state, old, cappedReplicas(fleet.desiredReplicas));
  const created = createSet(state, fleet, fleet.spec.template, replicas, random);
  if (needsRevision) return emit(created, startRollout(fleet, created.entity));
  // Someone deleted the set of a template that has its revision.
  const current = currentRevisionOf(fleet);
  return emit({ ...created, ...(current && { revision: current.number }) });
}

/** The autoscaler lowers the size within moments. If instead it comes to want the servers after all, nothing is logged. */
const SURPLUS_RECHECK_MS = 1_000;

function reconcileToWantedSize(state: StateView, fleet: Fleet, context: DecisionContext): Decision<WakeAtMs> {
  const desiredReplicas = sizeWithoutSurplus(state, fleet, context.now);
  if (desiredReplicas === fleet.desiredReplicas) return reconcileFleet(state, fleet, context);
  const decision = reconcileFleet(state, { ...fleet, desiredReplicas }, context);
  return { ...decision, result: earliest([decision.result, context.now + SURPLUS_RECHECK_MS]) };
}

function reconcileFleet(state: StateView, fleet: Fleet, context: DecisionContext): Decision<WakeAtMs> {
  // This comes first, so that an apply can pause a fleet and change its template at once.
  const pauseChange = followPauseAnnotation(state, fleet);
  if (pauseChange) return emit(pauseChange);

  const inventory = inventoryOf(state, fleet);
  const { active, old } = inventory;
  const begun = beginTemplate(state, fleet, inventory, context.random);
  if (!active || begun.events.length > 0) return begun;

  const split = splitOf(fleet);
  const stableSet = split && setForTemplate(old, split.stable.template);
  if (split && !stableSet) {
    const { template, number: revision } = split.stable;
    return emit({ ...createSet(state, fleet, template, 0, context.random), revision });
  }

  // A set's scheduling and priorities decide which servers are removed, so they are brought up to date first.
  const reconfigured = [active, stableSet].flatMap((set) => (set ? reconfigureSet(set, fleet) : []));
  if (reconfigured.length > 0) return emit(...reconfigured);

  const activeInventory = { ...inventory, active };
  const goals =
    split && stableSet
      ? splitGoals(state, fleet, split, activeInventory, stableSet, context.now)
      : [wholeFleetGoal(fleet, activeInventory)];
  const sets = [active, ...old];
  const events: Event[] = [];
  const alsoChanges: EntityKey[] = [];
  for (const goal of goals) {
    const step = nextRolloutStep(state, fleet, goal, context);
    events.push(...resizeSets(state, goal, step), ...step.events);
    alsoChanges.push(...sets.filter((set) => step.sizeChanges.has(set.uid)).map((set) => set.key));
  }
  return { events, alsoChanges, result: earliest(sets.map((set) => backoffEndMs(set, context.now))) };
}

function wholeFleetGoal(fleet: Fleet, inventory: ActiveInventory): RolloutGoal {
  const desired = cappedReplicas(fleet.desiredReplicas);
  const surplus = { reason: "ScaledDown", message: `its fleet was scaled to ${desired}` };
  return { inventory, desired, fallback: fallbackSetOf(fleet, inventory), surplus };
}

function createSet(
  state: StateView,
  fleet: Fleet,
  template: GameServerTemplate,
  replicas: number,
  random: Random,
): EventOf<"GameServerSetApplied"> {
  const { strategy: _strategy, ...spec } = fleet.spec;
  const { labels, annotations } = template.metadata;
  const { template: _template, ...serverSpec } = withDefaults({ ...template.spec, scheduling: spec.scheduling });
  const [entity = ""] = unusedKeys(state, 1, (name) => setKey(fleet.namespace, name), fleet.name, random);
  return {
    type: "GameServerSetApplied",
    entity,
    uid: random.uuid(),
    owner: { key: fleet.key, uid: fleet.uid },
    metadata: {
      labels: { ...labels, [FLEET_LABEL]: fleet.name },
      annotations: { ...annotations, [SDK_VERSION_ANNOTATION]: AGONES_VERSION },
    },
    spec: { ...spec, template, replicas },
    serverSpec,
  };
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
function resizeSets(state: StateView, { inventory, desired, fallback }: RolloutGoal, step: RolloutStep): Event[] {
  const { active, old } = inventory;
  const activeTarget = activeTargetOf(state, old, desired);
  const sizeAfterStep = (set: GameServerSet) =>
    serverCountsOf(state, set).replicas + (step.sizeChanges.get(set.uid) ?? 0);
  const hasIdleServers = (set: GameServerSet) => sizeAfterStep(set) > serverCountsOf(state, set).held;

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

export const allFleets = (state: StateView) => Array.from(state.all("fleet"), (fleet) => fleet.key);

/** The fleet of a set that changed, or of a server whose change bears on scaling. */
export function fleetAffectedBy(state: StateView, change: Change): EntityKey | undefined {
  const { event, before, after } = change;
  if (kindOf(event.entity) === "gss") return ((after ?? before) as GameServerSet | undefined)?.owner?.key;
  const owner = setAffectedBy(change);
  return owner && state.set(owner.key)?.owner?.key;
}

/** Gives each fleet a set for its template, and brings its servers to that template and to its size. */
export const fleetController: Controller = afterAdoption({
  rule: {
    name: "fleet",
    version: 4,
    logsInput: true,
    decide(state, key, context) {
      const fleet = state.fleet(key);
      if (!fleet) return nothing;
      const isDeleting = fleet.deletionMs !== undefined;
      const decision = isDeleting ? finishDeletion(state, fleet) : reconcileToWantedSize(state, fleet, context);
      // The fleet counts as changed too. That keeps two replicas of this service from filling the same gap, or from
      // each removing the one server that can be spared.
      return { ...decision, alsoChanges: [key, ...(decision.alsoChanges ?? [])] };
    },
  },
  subjects: allFleets,
  affectedBy(state, change) {
    const { event } = change;
    if (kindOf(event.entity) === "fleet") return [event.entity];
    // Any of these may cordon a node, or end its cordon.
    if (event.type === "NodeConditionChanged" || event.type === "NodeRemoved" || event.type === "NodeRegistered") {
      return allFleets(state);
    }
    // A higher format level lets fleets number their templates.
    if (event.entity === formatPolicy.key) return allFleets(state);
    const fleet = fleetAffectedBy(state, change);
    return fleet === undefined ? [] : [fleet];
  },
});
