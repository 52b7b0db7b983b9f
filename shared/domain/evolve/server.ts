// The fold of servers. Nearly all events in a log are about a server or its pod, and every service folds them all, so
// this file and pod.ts do without immer: they copy the server field by field, then assign to the copy.
//
// Over the whole lives of 50,000 servers (800,000 events, Node 20), an event takes 2.5 µs of CPU this way, 3.3 µs with
// a spread as the copy, and 5.7 µs with immer. Memory is the same. Every copy has all the fields, in one order and
// with the absent ones undefined, so V8 sees objects of a single shape.

import { kubeTimestamp } from "../../agones/kube-objects.ts";
import {
  DEV_ADDRESS_ANNOTATION,
  ERRORED_AT_ANNOTATION,
  FLEET_LABEL,
  LAST_ALLOCATED_ANNOTATION,
  PROBE_ANNOTATION,
  PROBE_ANNOTATIONS,
  SDK_VERSION_ANNOTATION,
  SET_LABEL,
} from "../../agones/names.ts";
import type { GameServerSpec, Metadata, StringMap } from "../../agones/specs.ts";
import { intern } from "../../support/intern.ts";
import { getOwn } from "../../support/records.ts";
import type { GameServer, GameServerSet, Owner, Resource, ServerState } from "../entities.ts";
import type { EventOf, ServerEvent } from "../events.ts";
import { PROBE_LEVEL } from "../format.ts";
import type { StateView } from "../state.ts";
import { type LogPoint, newResource } from "./resource.ts";

/** Makes it a type error to add a field and not copy it. */
export type WithEveryField<Value> = Value & Record<keyof Value, unknown>;

/** The copy is shallow, so replace a field of it and never change one in place. */
export const copyServer = (server: GameServer, position: number): WithEveryField<GameServer> => ({
  key: server.key,
  position,
  namespace: server.namespace,
  name: server.name,
  uid: server.uid,
  generation: server.generation,
  createdMs: server.createdMs,
  deletionMs: server.deletionMs,
  labels: server.labels,
  annotations: server.annotations,
  object: server.object,
  owner: server.owner,
  spec: server.spec,
  state: server.state,
  stateSinceMs: server.stateSinceMs,
  readiedMs: server.readiedMs,
  ending: server.ending,
  ports: server.ports,
  pod: server.pod,
  agonesSidecar: server.agonesSidecar,
  podRefusal: server.podRefusal,
  placement: server.placement,
  suspicion: server.suspicion,
  reservedUntilMs: server.reservedUntilMs,
  claimWithinMs: server.claimWithinMs,
  counters: server.counters,
  lists: server.lists,
  players: server.players,
  applied: server.applied,
  probe: server.probe,
  allocations: server.allocations,
  lastCall: server.lastCall,
});

export function enterState(server: GameServer, state: ServerState, at: LogPoint): void {
  if (server.state !== state) {
    server.stateSinceMs = at.timeMs;
    server.claimWithinMs = undefined;
  }
  server.state = state;
  server.reservedUntilMs = undefined;
  if (state === "Unhealthy" || state === "Error" || state === "Shutdown") server.suspicion = undefined;
}

function resetCounts(server: GameServer): void {
  const { counters, lists, players } = server.spec;
  server.counters = counters;
  server.lists = lists;
  server.players = players && { capacity: players.initialCapacity, ids: [] };
}

export function newServer(resource: Resource, spec: GameServerSpec): GameServer {
  const { labels, annotations } = resource;
  const choosesPorts = spec.ports.some((port) => port.portPolicy === "Dynamic" || port.portPolicy === "Passthrough");
  const state: ServerState = choosesPorts ? "PortAllocation" : "Creating";
  const server = copyServer(
    { spec, state, stateSinceMs: resource.createdMs, allocations: 0, ...resource },
    resource.position,
  );
  resetCounts(server);
  if (getOwn(annotations, DEV_ADDRESS_ANNOTATION) !== undefined) server.applied = { labels, annotations };
  return server;
}

/** Servers that are applied one by one mostly differ in their ports alone. */
export const withSharedParts = (spec: GameServerSpec): GameServerSpec => ({
  ...spec,
  health: intern(spec.health),
  sdkServer: intern(spec.sdkServer),
  template: intern(spec.template),
});

type MemberFields = Metadata & { owner: Owner };

/** The members of a set begin with the same objects in these fields, which saves memory. */
const memberFieldsBySet = new WeakMap<GameServerSet, MemberFields>();

function memberFieldsOf(set: GameServerSet): MemberFields {
  const { labels, annotations } = set.spec.template.metadata;
  const version = getOwn(set.annotations, SDK_VERSION_ANNOTATION);
  return {
    labels: { ...labels, [SET_LABEL]: set.name, [FLEET_LABEL]: getOwn(set.labels, FLEET_LABEL) ?? "" },
    annotations: version === undefined ? annotations : { ...annotations, [SDK_VERSION_ANNOTATION]: version },
    owner: { key: set.key, uid: set.uid },
  };
}

export function newMember(set: GameServerSet, event: EventOf<"GameServerCreated">, at: LogPoint): GameServer {
  const fields = memberFieldsBySet.get(set) ?? memberFieldsOf(set);
  memberFieldsBySet.set(set, fields);
  const server = newServer(newResource(event.entity, event.uid, fields, at), set.serverSpec);
  server.owner = fields.owner;
  return server;
}

/** The commits of one record share their time, and formatting a time is slow. */
let lastFormatted = { timeMs: 0, text: "1970-01-01T00:00:00.000" };

/** Games notice a re-allocation by this text changing, so two in one millisecond differ in their nanoseconds. */
function allocationStamp(previous: string | undefined, timeMs: number): string {
  if (lastFormatted.timeMs !== timeMs) lastFormatted = { timeMs, text: new Date(timeMs).toISOString().slice(0, -1) };
  const { text } = lastFormatted;
  const previousNanoseconds = previous?.startsWith(text) ? Number(previous.slice(text.length, -1)) : Number.NaN;
  const nanoseconds = Number.isInteger(previousNanoseconds) ? previousNanoseconds + 1 : 0;
  return `${text}${String(nanoseconds).padStart(6, "0")}Z`;
}

export function applyPatch(map: StringMap, patch: Record<string, string | null>): StringMap {
  const entries = Object.entries({ ...map, ...patch });
  return Object.fromEntries(entries.filter((entry): entry is [string, string] => entry[1] !== null));
}

function applyListEdit(values: readonly string[], change: { removed: string[]; added: string[] }): string[] {
  const removed = new Set(change.removed);
  return [...values.filter((value) => !removed.has(value)), ...change.added];
}

type ServerUpdate = Exclude<ServerEvent, EventOf<"GameServerApplied" | "GameServerCreated" | "GameServerDeleted">>;

export function evolveServer(server: GameServer, event: ServerUpdate, at: LogPoint): GameServer {
  const draft = copyServer(server, at.position);
  if ("call" in event && event.call) draft.lastCall = event.call;
  switch (event.type) {
    case "PortsAssigned":
      draft.ports = intern(event.ports);
      if (server.state === "PortAllocation") enterState(draft, "Creating", at);
      break;
    case "AddressAssigned": {
      const { type: _type, entity: _entity, message: _message, ...placement } = event;
      draft.placement = intern(placement);
      draft.suspicion = undefined;
      if (server.state === "Creating" || server.state === "Starting") enterState(draft, "Scheduled", at);
      if (server.state === "RequestReady") enterState(draft, "Ready", at);
      break;
    }
    case "MigrationSuspected": {
      const { kind, sinceMs, observation, evidence } = event;
      draft.suspicion = { kind, sinceMs, observation, deadlineMs: evidence.deadlineMs, revisedMs: sinceMs };
      break;
    }
    case "MigrationDeadlineMoved": {
      const { kind, revisedMs, evidence } = event;
      if (server.suspicion) draft.suspicion = { ...server.suspicion, kind, revisedMs, deadlineMs: evidence.deadlineMs };
      break;
    }
    case "MigrationCleared":
    case "MigrationConfirmed":
      draft.suspicion = undefined;
      break;
    case "Readied":
    case "ReservationExpired":
      // A server without an address cannot be allocated, so it waits for one.
      enterState(draft, server.placement ? "Ready" : "RequestReady", at);
      break;
    case "Reserved":
      enterState(draft, "Reserved", at);
      if (event.untilMs !== undefined) draft.reservedUntilMs = event.untilMs;
      break;
    case "Allocated": {
      enterState(draft, "Allocated", at);
      if (event.via === "sdk") draft.claimWithinMs = undefined;
      else draft.allocations += 1;
      if (event.claimWithinMs !== undefined) draft.claimWithinMs = event.claimWithinMs;
      if (event.labels) draft.labels = { ...server.labels, ...event.labels };
      const stamp = allocationStamp(getOwn(server.annotations, LAST_ALLOCATED_ANNOTATION), at.timeMs);
      draft.annotations = { ...server.annotations, ...event.annotations, [LAST_ALLOCATED_ANNOTATION]: stamp };
      break;
    }
    case "MetadataChanged":
      if (event.labels) draft.labels = applyPatch(server.labels, event.labels);
      if (event.annotations) draft.annotations = applyPatch(server.annotations, event.annotations);
      // A dev server goes back to `applied` when it is recycled, so that takes users' changes and not the game's.
      if (server.applied && !event.call) {
        const { labels, annotations } = server.applied;
        draft.applied = {
          labels: applyPatch(labels, event.labels ?? {}),
          annotations: applyPatch(annotations, event.annotations ?? {}),
        };
      }
      break;
    case "CounterChanged":
      draft.counters = { ...server.counters, [event.name]: { count: event.count, capacity: event.capacity } };
      break;
    case "ListChanged": {
      const values = applyListEdit(getOwn(server.lists, event.name)?.values ?? [], event);
      draft.lists = { ...server.lists, [event.name]: { capacity: event.capacity, values } };
      break;
    }
    case "PlayersChanged":
      draft.players = { capacity: event.capacity, ids: applyListEdit(server.players?.ids ?? [], event) };
      break;
    case "MarkedUnhealthy":
      enterState(draft, "Unhealthy", at);
      draft.ending = { reason: event.reason, message: event.message, ...(event.inferred && { inferred: true }) };
      break;
    case "EndingExplained":
      if (server.uid === event.uid) draft.ending = { reason: event.reason, message: event.message };
      break;
    case "MarkedError":
      enterState(draft, "Error", at);
      draft.ending = { reason: event.reason, message: event.message };
      draft.annotations = { ...server.annotations, [ERRORED_AT_ANNOTATION]: kubeTimestamp(at.timeMs) };
      break;
    case "ShutdownRequested":
      enterState(draft, "Shutdown", at);
      // The first cause is the one worth keeping: removing an Unhealthy server is only its consequence.
      draft.ending ??= { reason: event.reason, message: event.message };
      break;
    case "MatchEnded":
      break;
    case "GameServerRecycled":
      enterState(draft, "Scheduled", at);
      draft.ending = undefined;
      resetCounts(draft);
      Object.assign(draft, server.applied);
      break;
    case "GameServerDeletionRequested":
      draft.deletionMs ??= at.timeMs;
      draft.suspicion = undefined;
      break;
    default:
      event satisfies never;
  }
  return draft;
}

/** For a new server. Release 0.1.0 would lose the field, so at its level there are no probes. */
function withProbe(state: StateView, server: GameServer): GameServer {
  const { annotations } = server;
  if (state.level < PROBE_LEVEL || !Object.hasOwn(annotations, PROBE_ANNOTATION)) return server;
  server.probe = Object.fromEntries(Object.entries(annotations).filter(([key]) => PROBE_ANNOTATIONS.includes(key)));
  return server;
}

/** The server after one of its own events. It changes nothing in `state`. */
export function serverAfter(
  state: StateView,
  server: GameServer | undefined,
  event: ServerEvent,
  at: LogPoint,
): GameServer | undefined {
  if (event.type === "GameServerApplied") {
    const resource = newResource(event.entity, event.uid, intern(event.metadata), at);
    return withProbe(state, newServer(resource, withSharedParts(event.spec)));
  }
  if (event.type === "GameServerCreated") {
    const set = state.set(event.set);
    return set && withProbe(state, newMember(set, event, at));
  }
  if (!server || event.type === "GameServerDeleted") return undefined;
  return evolveServer(server, event, at);
}
