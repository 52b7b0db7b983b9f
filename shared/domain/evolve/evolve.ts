// The one fold that every service and replay use. It is total: an event about something that is not there changes
// nothing, because a reader that threw on a counted commit could never get past it.
//
// Entities are changed with immer, through `update`. Only the most frequent events are not, and server.ts says why.
import type { Entity, GameServer } from "../entities.ts";
import {
  type Event,
  isAllocationEvent,
  isAutoscalerEvent,
  isFleetEvent,
  isNodeEvent,
  isObjectEvent,
  isPodEvent,
  isRolloutEvent,
  isServerEvent,
  type ObjectEvent,
  type ServerEvent,
} from "../events.ts";
import { asServer } from "../game-server.ts";
import type { State } from "../state.ts";
import { evolveAllocationKey, evolveAllocationPolicy, isAllocationPolicyEvent } from "./allocation.ts";
import { evolveAutoscaler, evolveFleet, evolveSet, isSetEvent } from "./fleet.ts";
import { evolveNode } from "./node.ts";
import { countMatchEnd, updateOwnerTotals } from "./owner-totals.ts";
import { evolvePod } from "./pod.ts";
import { type LogPoint, objectFieldsAfter, update } from "./resource.ts";
import { evolveRollout } from "./rollout.ts";
import { copyServer, serverAfter } from "./server.ts";

/** An event, with its entity as it was before and after. */
export interface Change {
  event: Event;
  before: Entity | undefined;
  after: Entity | undefined;
}

function nextServer(state: State, event: ServerEvent, at: LogPoint): GameServer | undefined {
  const before = state.server(event.entity);
  const after = serverAfter(state, before, event, at);
  if (!before || !after || event.type === "GameServerApplied" || event.type === "GameServerCreated") return after;
  if (event.type === "MatchEnded") countMatchEnd(state, after, event);
  else if (after.state !== before.state) updateOwnerTotals(state, before, after, at);
  return after;
}

function evolveObject(entity: Entity | undefined, event: ObjectEvent, at: LogPoint): Entity | undefined {
  const fields = entity && "namespace" in entity ? objectFieldsAfter(entity, event) : undefined;
  if (!entity || !fields) return entity;
  const server = asServer(entity);
  // In a cluster, every server has such an event.
  if (server) return Object.assign(copyServer(server, at.position), fields);
  return update(entity, at, (draft) => {
    Object.assign(draft, fields);
  });
}

/** Forgets the expired idempotency keys, and the versions of deleted entities, that lie behind the new horizon. */
function moveHorizon(state: State, position: number, at: LogPoint): void {
  state.horizon = Math.max(state.horizon, position);
  for (const usedKey of state.all("key")) {
    if (usedKey.position < state.horizon && usedKey.expiresMs <= at.timeMs) state.put(usedKey.key, undefined);
  }
  for (const [key, version] of state.versions) {
    if (version.position < state.horizon && !state.entity(key)) state.setVersion(key, undefined);
  }
}

function nextEntity(state: State, event: Event, at: LogPoint): Entity | undefined {
  const key = event.entity;
  if (isServerEvent(event)) return nextServer(state, event, at);
  if (isPodEvent(event)) {
    const server = state.server(key);
    return server && evolvePod(server, event, at);
  }
  if (isNodeEvent(event)) return evolveNode(state.get("node", key), event, at);
  if (isObjectEvent(event)) return evolveObject(state.entity(key), event, at);
  if (isAllocationEvent(event)) {
    if (isAllocationPolicyEvent(event)) return evolveAllocationPolicy(state.get("gsap", key), event, at);
    return evolveAllocationKey(state, event, at);
  }
  if (isAutoscalerEvent(event)) return evolveAutoscaler(state.get("fas", key), event, at);
  if (isFleetEvent(event)) {
    if (isSetEvent(event)) return evolveSet(state, event, at);
    return evolveFleet(state, event, at);
  }
  if (isRolloutEvent(event)) return evolveRollout(state, event, at);
  switch (event.type) {
    case "PolicySet":
      return { key, position: at.position, settings: event.settings };
    case "MigrationBrakeEngaged":
    case "MigrationBrakeReleased":
      return { key, position: at.position, engaged: event.type === "MigrationBrakeEngaged", sinceMs: event.sinceMs };
    case "HorizonMoved":
      moveHorizon(state, event.position, at);
      return undefined;
  }
}

export function evolve(state: State, event: Event, at: LogPoint): Change {
  const before = state.entity(event.entity);
  const after = nextEntity(state, event, at);
  state.put(event.entity, after);
  return { event, before, after };
}
