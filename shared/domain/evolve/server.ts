import {
  DEV_ADDRESS_ANNOTATION,
  ERRORED_AT_ANNOTATION,
  FLEET_LABEL,
  LAST_ALLOCATED_ANNOTATION,
  SDK_VERSION_ANNOTATION,
  SET_LABEL,
} from "../../agones/names.ts";
import type { GameServerSpec, Metadata, StringMap } from "../../agones/specs.ts";
import { own } from "../../support/records.ts";
import type { GameServer, GameServerSet, Owner, Resource, ServerState } from "../entities.ts";
import type { EventOf, ServerEvent } from "../events.ts";
import { copyServer } from "./copy.ts";
import { type LogPoint, newResource } from "./moment.ts";

export function enter(server: GameServer, state: ServerState, at: LogPoint): void {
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
  if (own(annotations, DEV_ADDRESS_ANNOTATION) !== undefined) server.applied = { labels, annotations };
  return server;
}

/** What the members of a set begin with. They share the objects, which saves memory. */
const inheritances = new WeakMap<GameServerSet, Metadata & { owner: Owner }>();

function inheritanceFrom(set: GameServerSet): Metadata & { owner: Owner } {
  const { labels, annotations } = set.spec.template.metadata;
  const version = own(set.annotations, SDK_VERSION_ANNOTATION);
  return {
    labels: { ...labels, [SET_LABEL]: set.name, [FLEET_LABEL]: own(set.labels, FLEET_LABEL) ?? "" },
    annotations: version === undefined ? annotations : { ...annotations, [SDK_VERSION_ANNOTATION]: version },
    owner: { key: set.key, uid: set.uid },
  };
}

export function newMember(set: GameServerSet, event: EventOf<"GameServerCreated">, at: LogPoint): GameServer {
  const inheritance = inheritances.get(set) ?? inheritanceFrom(set);
  inheritances.set(set, inheritance);
  const server = newServer(newResource(event.entity, event.uid, inheritance, at), set.serverSpec);
  server.owner = inheritance.owner;
  return server;
}

/** The commits of one record share their time, and formatting it is slow. */
let formatted = { timeMs: 0, text: "1970-01-01T00:00:00.000" };

/** Games notice a re-allocation by this text changing, so two in one millisecond differ in their nanoseconds. */
function allocationStamp(previous: string | undefined, timeMs: number): string {
  if (formatted.timeMs !== timeMs) formatted = { timeMs, text: new Date(timeMs).toISOString().slice(0, -1) };
  const milliseconds = formatted.text;
  const earlier = previous?.startsWith(milliseconds) ? Number(previous.slice(milliseconds.length, -1)) : Number.NaN;
  return `${milliseconds}${String(Number.isInteger(earlier) ? earlier + 1 : 0).padStart(6, "0")}Z`;
}

function patched(map: StringMap, patch: Record<string, string | null>): StringMap {
  const entries = Object.entries({ ...map, ...patch });
  return Object.fromEntries(entries.filter((entry): entry is [string, string] => entry[1] !== null));
}

function edited(values: readonly string[], change: { removed: string[]; added: string[] }): string[] {
  const removed = new Set(change.removed);
  return [...values.filter((value) => !removed.has(value)), ...change.added];
}

type Change = Exclude<ServerEvent, EventOf<"GameServerApplied" | "GameServerCreated" | "GameServerDeleted">>;

export function evolveServer(server: GameServer, event: Change, at: LogPoint): GameServer {
  const draft = copyServer(server, at.position);
  if ("call" in event && event.call) draft.lastCall = event.call;
  switch (event.type) {
    case "PortsAssigned":
      draft.ports = event.ports;
      if (server.state === "PortAllocation") enter(draft, "Creating", at);
      break;
    case "AddressAssigned": {
      const { type: _type, entity: _entity, message: _message, ...placement } = event;
      draft.placement = placement;
      draft.suspicion = undefined;
      if (server.state === "Creating" || server.state === "Starting") enter(draft, "Scheduled", at);
      if (server.state === "RequestReady") enter(draft, "Ready", at);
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
      // Without an address it cannot be handed out, so it waits for one.
      enter(draft, server.placement ? "Ready" : "RequestReady", at);
      break;
    case "Reserved":
      enter(draft, "Reserved", at);
      if (event.untilMs !== undefined) draft.reservedUntilMs = event.untilMs;
      break;
    case "Allocated": {
      enter(draft, "Allocated", at);
      if (event.via === "sdk") draft.claimWithinMs = undefined;
      else draft.allocations += 1;
      if (event.claimWithinMs !== undefined) draft.claimWithinMs = event.claimWithinMs;
      if (event.labels) draft.labels = { ...server.labels, ...event.labels };
      const stamp = allocationStamp(own(server.annotations, LAST_ALLOCATED_ANNOTATION), at.timeMs);
      draft.annotations = { ...server.annotations, ...event.annotations, [LAST_ALLOCATED_ANNOTATION]: stamp };
      break;
    }
    case "MetadataChanged":
      if (event.labels) draft.labels = patched(server.labels, event.labels);
      if (event.annotations) draft.annotations = patched(server.annotations, event.annotations);
      if (server.applied && !event.call) {
        const { labels, annotations } = server.applied;
        draft.applied = {
          labels: patched(labels, event.labels ?? {}),
          annotations: patched(annotations, event.annotations ?? {}),
        };
      }
      break;
    case "CounterChanged":
      draft.counters = { ...server.counters, [event.name]: { count: event.count, capacity: event.capacity } };
      break;
    case "ListChanged": {
      const values = edited(own(server.lists, event.name)?.values ?? [], event);
      draft.lists = { ...server.lists, [event.name]: { capacity: event.capacity, values } };
      break;
    }
    case "PlayersChanged":
      draft.players = { capacity: event.capacity, ids: edited(server.players?.ids ?? [], event) };
      break;
    case "MarkedUnhealthy":
      enter(draft, "Unhealthy", at);
      draft.ending = { reason: event.reason, message: event.message, ...(event.inferred && { inferred: true }) };
      break;
    case "EndingExplained":
      if (server.uid === event.uid) draft.ending = { reason: event.reason, message: event.message };
      break;
    case "MarkedError":
      enter(draft, "Error", at);
      draft.ending = { reason: event.reason, message: event.message };
      draft.annotations = {
        ...server.annotations,
        [ERRORED_AT_ANNOTATION]: `${new Date(at.timeMs).toISOString().slice(0, -5)}Z`,
      };
      break;
    case "ShutdownRequested":
      enter(draft, "Shutdown", at);
      // The first cause is the one worth keeping: removing an Unhealthy server is only its consequence.
      draft.ending ??= { reason: event.reason, message: event.message };
      break;
    case "GameServerRecycled":
      enter(draft, "Scheduled", at);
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
