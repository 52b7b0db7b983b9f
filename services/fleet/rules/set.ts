// The set rule. It replaces broken servers, backs off when servers fail to start, and marks allocation overflow.
// It also keeps a set at its size, unless the set belongs to a fleet.
import type { StringMap } from "../../../shared/agones/specs.ts";
import { type GameServer, type GameServerSet, hasKubeObject } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import { cappedReplicas } from "../../../shared/domain/fleet-inventory.ts";
import { serverCountsOf } from "../../../shared/domain/fleet-status.ts";
import { isLeaving, isLive } from "../../../shared/domain/game-server.ts";
import { groupedBy, setsByFleet } from "../../../shared/domain/indexes.ts";
import { kindOf } from "../../../shared/domain/keys.ts";
import { fleetOwning } from "../../../shared/domain/rollout.ts";
import {
  type Controller,
  type Decision,
  type DecisionContext,
  earliest,
  emit,
  nothing,
  type WakeAtMs,
} from "../../../shared/domain/rule.ts";
import { inScaleDownOrder } from "../../../shared/domain/server-order.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { afterAdoption } from "../../../shared/domain/takeover.ts";
import { compareText, getOwn } from "../../../shared/support/records.ts";
import { backoffEndMs, checkProgress, creationLimit } from "./circuit-breaker.ts";
import { checkCrashLoop } from "./crash-loop.ts";
import { batchSize, createServers, idleServersOf, serversOf, setAffectedBy, shutDown } from "./members.ts";

/** An Error server keeps its place for this long, so that a pod that is always refused is retried slowly. */
export const ERROR_KEPT_MS = 30_000;

const isBroken = (server: GameServer): boolean => !isLive(server) && !isLeaving(server);
const brokenBySet = groupedBy("gs", (server) => (isBroken(server) ? server.owner?.uid : undefined));

const sortedByName = (servers: Iterable<GameServer>) => [...servers].sort((a, b) => compareText(a.name, b.name));
const replaceAtMs = (server: GameServer) => (server.state === "Error" ? server.stateSinceMs + ERROR_KEPT_MS : 0);

function reconcileSet(state: StateView, set: GameServerSet, context: DecisionContext): Decision<WakeAtMs> {
  const { now, attempt } = context;
  const limit = batchSize(attempt);
  const broken = sortedByName(state.index(brokenBySet).of(set.uid).values());
  const toReplace = broken.filter((server) => replaceAtMs(server) <= now).slice(0, limit);
  if (toReplace.length > 0) {
    return emit(...toReplace.map((server) => shutDown(server, "Replaced", `it is ${server.state}`)));
  }
  const progress = checkProgress(state, set, now);
  const crashLoop = checkCrashLoop(state, set, now);
  return {
    events: [
      ...progress.events,
      ...crashLoop.events,
      ...keepSize(state, set, context),
      ...markOverflow(state, set, limit),
    ],
    result: earliest([progress.result, crashLoop.result, backoffEndMs(set, now), ...broken.map(replaceAtMs)]),
  };
}

function keepSize(state: StateView, set: GameServerSet, { now, random, attempt }: DecisionContext): Event[] {
  // The fleet rule plans for all of a fleet's sets at once.
  if (fleetOwning(state, set)) return [];
  const { replicas, held } = serverCountsOf(state, set);
  const desired = cappedReplicas(set.spec.replicas);
  const limit = batchSize(attempt);
  const toRemove = Math.min(replicas - desired, replicas - held, limit);
  if (toRemove > 0) {
    return inScaleDownOrder(state, idleServersOf(state, set), set.spec)
      .slice(0, toRemove)
      .map((server) => shutDown(server, "ScaledDown", `its set ${set.name} was scaled to ${desired}`));
  }
  const toCreate = Math.min(desired - replicas, creationLimit(state, set, now), limit);
  return createServers(state, set, toCreate, random);
}

const includesAll = (map: StringMap, wanted: StringMap): boolean =>
  Object.entries(wanted).every(([key, value]) => getOwn(map, key) === value);

/** Marks the Allocated servers that a set has beyond its size, so that matchmakers and games can wind them down. */
function markOverflow(state: StateView, set: GameServerSet, limit: number): Event[] {
  // A set keeps the setting that it was made with, and its fleet may have been given one since.
  const marks = fleetOwning(state, set)?.spec.allocationOverflow ?? set.spec.allocationOverflow;
  const overflow = serverCountsOf(state, set).allocated - set.spec.replicas;
  if (!marks || overflow <= 0) return [];

  const isMarked = (server: GameServer) =>
    includesAll(server.labels, marks.labels) && includesAll(server.annotations, marks.annotations);
  const allocated = serversOf(state, set).filter((server) => server.state === "Allocated" && !isLeaving(server));
  const unmarked = allocated.filter((server) => !isMarked(server));
  const alreadyMarked = allocated.length - unmarked.length;
  const toMark = Math.min(overflow - alreadyMarked, limit);
  if (toMark <= 0) return [];
  return inScaleDownOrder(state, unmarked, set.spec)
    .slice(0, toMark)
    .map(({ key: entity }) => ({ type: "MetadataChanged", entity, ...marks }));
}

/** Deletes the set's servers, and then the set. If both have Kubernetes objects, Kubernetes deletes the server. */
function finishDeletion(state: StateView, set: GameServerSet, { attempt }: DecisionContext): Decision<undefined> {
  const servers = serversOf(state, set).filter((server) => !set.object || !hasKubeObject(server));
  if (servers.length === 0)
    return hasKubeObject(set) ? nothing : emit({ type: "GameServerSetDeleted", entity: set.key });
  const cause = { reason: "OwnerDeleted", message: `its set ${set.name} was deleted` };
  const events = sortedByName(servers.filter((server) => server.deletionMs === undefined))
    .slice(0, batchSize(attempt))
    .map(({ key }): Event => ({ type: "GameServerDeletionRequested", entity: key, ...cause }));
  return emit(...events);
}

export const setController: Controller = afterAdoption({
  rule: {
    name: "set",
    version: 4,
    logsInput: true,
    decide(state, key, context) {
      const set = state.set(key);
      if (!set) return nothing;
      const isDeleting = set.deletionMs !== undefined;
      const decision = isDeleting ? finishDeletion(state, set, context) : reconcileSet(state, set, context);
      // The set counts as changed too, which keeps two replicas of this service from filling the same gap.
      return { ...decision, alsoChanges: [key] };
    },
  },
  subjects: (state) => Array.from(state.all("gss"), (set) => set.key),
  affectedBy(state, change) {
    const { event, before } = change;
    if (kindOf(event.entity) === "gss") return [event.entity];
    // A deleted fleet may leave sets that must now keep their own size. An applied one may have new overflow marks.
    const isFleetChange = event.type === "FleetDeleted" || event.type === "FleetApplied";
    if (isFleetChange && before && "uid" in before) return state.index(setsByFleet).of(before.uid).keys();
    const set = setAffectedBy(change);
    return set ? [set.key] : [];
  },
});
