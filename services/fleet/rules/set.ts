import type { GameServer, GameServerSet } from "../../../shared/domain/entities.ts";
import { hasObject } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import { serverCountsOf } from "../../../shared/domain/fleet-status.ts";
import { isLeaving, isLive } from "../../../shared/domain/game-server.ts";
import { groupedBy, serversBySet, setsByFleet } from "../../../shared/domain/indexes.ts";
import { kindOf } from "../../../shared/domain/keys.ts";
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
import { inScaleDownOrder } from "../../../shared/domain/scale-down-order.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { afterAdoption } from "../../../shared/domain/takeover.ts";
import { compareText } from "../../../shared/support/records.ts";
import { mayCreate, resumesAtMs, watchStarts } from "./breaker.ts";
import { grow, idleIn, ownerOfChanged, passLimit, shutDown } from "./members.ts";
import { markOverflow } from "./overflow.ts";

/** An Error server holds its place this long, so that a pod that is always refused is retried slowly. */
export const ERROR_KEPT_MS = 30_000;

const brokenBySet = groupedBy("gs", (server) => (isLive(server) || isLeaving(server) ? undefined : server.owner?.uid));

const byName = (servers: Iterable<GameServer>) => [...servers].sort((a, b) => compareText(a.name, b.name));
const removableAtMs = (server: GameServer) => (server.state === "Error" ? server.stateSinceMs + ERROR_KEPT_MS : 0);

function dissolve(state: StateView, set: GameServerSet, limit: number): Decision<undefined> {
  const members = [...state.index(serversBySet).of(set.uid).values()].filter(
    (server) => !set.object || !hasObject(server),
  );
  if (members.length === 0) return hasObject(set) ? nothing : emit({ type: "GameServerSetDeleted", entity: set.key });
  const remaining = byName(members.filter((server) => server.deletionMs === undefined));
  const why = { reason: "OwnerDeleted", message: `its set ${set.name} was deleted` };
  return emit(
    ...remaining
      .slice(0, limit)
      .map(({ key }): Event => ({ type: "GameServerDeletionRequested", entity: key, ...why })),
  );
}

function keepSize(state: StateView, set: GameServerSet, { now, random, attempt }: DecisionContext): Event[] {
  // A fleet plans for all its sets at once.
  if (set.owner && state.fleet(set.owner.key)?.uid === set.owner.uid) return [];
  const { replicas, held } = serverCountsOf(state, set);
  const desired = cappedReplicas(set.spec.replicas);
  const surplus = Math.min(replicas - desired, replicas - held, passLimit(attempt));
  if (surplus <= 0)
    return grow(state, set, Math.min(desired - replicas, mayCreate(state, set, now), passLimit(attempt)), random);
  return inScaleDownOrder(state, idleIn(state, set), set.spec)
    .slice(0, surplus)
    .map((server) => shutDown(server, "ScaledDown", `its set ${set.name} was scaled to ${desired}`));
}

function tend(state: StateView, set: GameServerSet, context: DecisionContext): Decision<WakeAtMs> {
  const { now, attempt } = context;
  const broken = byName(state.index(brokenBySet).of(set.uid).values());
  const due = broken.filter((server) => removableAtMs(server) <= now).slice(0, passLimit(attempt));
  if (due.length > 0) return emit(...due.map((server) => shutDown(server, "Replaced", `it is ${server.state}`)));
  const starts = watchStarts(state, set, now);
  return {
    events: [...starts.events, ...keepSize(state, set, context), ...markOverflow(state, set, passLimit(attempt))],
    result: earliest([starts.result, resumesAtMs(set, now), ...broken.map(removableAtMs)]),
  };
}

/** Looks after each set's own affairs: broken servers, failing starts, overflow, and its size if it has no fleet. */
export const setController: Controller = afterAdoption({
  rule: {
    name: "set",
    version: 4,
    logsInput: true,
    decide(state, key, context) {
      const set = state.set(key);
      if (!set) return nothing;
      const decision =
        set.deletionMs === undefined ? tend(state, set, context) : dissolve(state, set, passLimit(context.attempt));
      // Changing the set too is what keeps two replicas from filling the same gap.
      return { ...decision, alsoChanges: [key] };
    },
  },
  subjects: (state) => Array.from(state.all("gss"), (set) => set.key),
  affectedBy(state, change) {
    const { event, before } = change;
    if (kindOf(event.entity) === "gss") return [event.entity];
    // Its orphans are on their own from now on, or it may have new marks for the overflow.
    if ((event.type === "FleetDeleted" || event.type === "FleetApplied") && before && "uid" in before)
      return state.index(setsByFleet).of(before.uid).keys();
    const owner = ownerOfChanged(change);
    return owner ? [owner.key] : [];
  },
});
