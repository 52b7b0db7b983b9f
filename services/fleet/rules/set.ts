import type { GameServer, GameServerSet } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import { tallyOf } from "../../../shared/domain/fleet-status.ts";
import { holdsMatch, isLeaving, isLive } from "../../../shared/domain/game-server.ts";
import { groupedBy, serversBySet } from "../../../shared/domain/indexes.ts";
import { kindOf, serverKey } from "../../../shared/domain/keys.ts";
import { hasObject } from "../../../shared/domain/resource.ts";
import { type Controller, type Decision, emit, nothing, type WakeAtMs } from "../../../shared/domain/rule.ts";
import { inScaleDownOrder } from "../../../shared/domain/scale-down-order.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import type { Random } from "../../../shared/support/random.ts";
import { compareText } from "../../../shared/support/records.ts";
import { activeSet } from "./active-set.ts";
import { ownerOfChanged } from "./members.ts";
import { unusedKeys } from "./unused-name.ts";

export const SERVERS_PER_PASS = 64;
export const MAX_STARTING = 5_000;
/** An Error server holds its place this long, so that a pod that is always refused is retried slowly. */
export const ERROR_KEPT_MS = 30_000;

const brokenBySet = groupedBy("gs", (server) => (isLive(server) || isLeaving(server) ? undefined : server.owner?.uid));

const byName = (servers: Iterable<GameServer>) => [...servers].sort((a, b) => compareText(a.name, b.name));
const removableAtMs = (server: GameServer) => (server.state === "Error" ? server.stateSinceMs + ERROR_KEPT_MS : 0);

const shutDown = ({ key: entity }: GameServer, reason: string, message: string): Event => ({
  type: "ShutdownRequested",
  entity,
  reason,
  message,
});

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

function shrink(state: StateView, set: GameServerSet, count: number): Event[] {
  const members = [...state.index(serversBySet).of(set.uid).values()];
  const removable = members.filter((server) => !isLeaving(server) && !holdsMatch(server));
  return inScaleDownOrder(state, removable, set.spec)
    .slice(0, count)
    .map((server) => shutDown(server, "ScaledDown", `its set ${set.name} was scaled to ${set.spec.replicas}`));
}

/** A set that its fleet has moved on from only drains. */
function mayGrow(state: StateView, set: GameServerSet): boolean {
  const fleet = set.owner && state.fleet(set.owner.key);
  return !fleet || fleet.uid !== set.owner?.uid || (fleet.deletionMs === undefined && activeSet(state, fleet) === set);
}

function grow(state: StateView, set: GameServerSet, count: number, random: Random): Event[] {
  if (count <= 0 || !mayGrow(state, set)) return [];
  const keys = unusedKeys(state, count, (name) => serverKey(set.namespace, name), set.name, random);
  return keys.map((entity) => ({ type: "GameServerCreated", entity, uid: random.uuid(), set: set.key }));
}

function keepSize(
  state: StateView,
  set: GameServerSet,
  limit: number,
  now: number,
  random: Random,
): Decision<WakeAtMs> {
  const broken = byName(state.index(brokenBySet).of(set.uid).values());
  const due = broken.filter((server) => removableAtMs(server) <= now).slice(0, limit);
  if (due.length > 0) return emit(...due.map((server) => shutDown(server, "Replaced", `it is ${server.state}`)));
  const { replicas, starting, held } = tallyOf(state, set);
  const surplus = Math.min(replicas - set.spec.replicas, replicas - held, limit);
  const shortfall = Math.min(set.spec.replicas - replicas, MAX_STARTING - starting - broken.length, limit);
  const events = surplus > 0 ? shrink(state, set, surplus) : grow(state, set, shortfall, random);
  const wakeAtMs = broken.reduce((earliest, server) => Math.min(earliest, removableAtMs(server)), Infinity);
  return { events, result: broken.length > 0 ? wakeAtMs : undefined };
}

/** Keeps each set at its size. */
export const setController: Controller = {
  rule: {
    name: "set",
    version: 1,
    logsInput: true,
    decide(state, key, { now, random, attempt }) {
      const set = state.set(key);
      if (!set) return nothing;
      // One changed server voids the whole pass, so a pass that keeps losing takes on less.
      const limit = Math.max(1, Math.floor(SERVERS_PER_PASS / 2 ** attempt));
      const decision =
        set.deletionMs === undefined ? keepSize(state, set, limit, now, random) : dissolve(state, set, limit);
      // Changing the set too is what keeps two replicas from filling the same gap.
      return { ...decision, alsoChanges: [key] };
    },
  },
  subjects: (state) => Array.from(state.all("gss"), (set) => set.key),
  affectedBy(state, change) {
    const { entity } = change.event;
    if (kindOf(entity) === "gss") return [entity];
    const fleet = state.fleet(entity);
    // Going back to an earlier template lets that set grow again, though the set itself may not change.
    const owner = fleet ? activeSet(state, fleet) : ownerOfChanged(change);
    return owner ? [owner.key] : [];
  },
};
