// Turns one version of a GameServer into the events that bring the log's server up to date with it.
import { z } from "zod";
import { withDefaults } from "../../../shared/agones/defaults.ts";
import type { KubeObject } from "../../../shared/agones/kube-objects.ts";
import { LAST_ALLOCATED_ANNOTATION } from "../../../shared/agones/names.ts";
import { syncedFieldsOf } from "../../../shared/agones/synced-fields.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import type { Event, EventOf } from "../../../shared/domain/events.ts";
import { newResource } from "../../../shared/domain/evolve/resource.ts";
import { evolveServer, newMember, newServer } from "../../../shared/domain/evolve/server.ts";
import { isLive } from "../../../shared/domain/game-server.ts";
import { namespaceOf, setKey } from "../../../shared/domain/keys.ts";
import { emit, nothing, type Rule } from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { getOwn } from "../../../shared/support/records.ts";
import { guessedCause, type UnhealthyCause } from "./cause.ts";
import { contentEvents } from "./contents.ts";
import {
  controllerOf,
  isNewVersion,
  OBJECT_DELETED,
  type ObjectReference,
  type ObservedVersion,
  withObjectVersion,
} from "./objects.ts";
import { metadataOf, templateSpecOf } from "./specs.ts";

/** Captured when the version arrived, because a moment later Agones has deleted the pod and the address may be back. */
export interface ArrivalFacts {
  podHadEnded: boolean;
  addressWasOff: boolean;
}

interface ObservedServer extends ObservedVersion, ArrivalFacts {
  /** From Agones's Event, if one has come. */
  cause?: UnhealthyCause;
}

const text = z.string().catch("");
const statusSchema = z.object({
  state: text,
  address: text,
  nodeName: text,
  reservedUntil: text,
  addresses: z.array(z.object({ type: text, address: text })).catch([]),
  players: z
    .object({ capacity: z.int().min(0).catch(0), ids: z.array(z.string()).catch([]) })
    .transform(({ capacity, ids }) => ({ capacity: String(capacity), values: ids }))
    .optional()
    .catch(undefined),
});
type Status = z.infer<typeof statusSchema>;

export const statusOf = (object: KubeObject): Status => statusSchema.parse(object.status ?? {});

/** The set that made it, if the log has that set. */
export function setOf(state: StateView, { key, object }: Pick<ObservedVersion, "key" | "object">) {
  const owner = controllerOf(object, "GameServerSet");
  const set = owner && state.set(setKey(namespaceOf(key), owner.name));
  return set?.uid === owner?.uid ? set : undefined;
}

/** The server that is evolved here is only compared and thrown away, so its times do not matter. */
const NO_MOMENT = { position: 0, timeMs: 0 };

function creationOf(state: StateView, observed: ObservedVersion): { event: Event; server: GameServer } {
  const { key: entity, object } = observed;
  const { uid } = object.metadata;
  const set = setOf(state, observed);
  if (set) {
    const created = { type: "GameServerCreated" as const, entity, uid, set: set.key };
    return { event: created, server: newMember(set, created, NO_MOMENT) };
  }
  const metadata = metadataOf(object.metadata);
  const spec = withDefaults(templateSpecOf(object.spec));
  const applied = { type: "GameServerApplied" as const, entity, uid, metadata, spec };
  return { event: applied, server: newServer(newResource(entity, uid, metadata, NO_MOMENT), spec) };
}

type ServerEvent = Parameters<typeof evolveServer>[1];

function placementEvents(
  state: StateView,
  server: GameServer,
  { object }: ObservedVersion,
  status: Status,
): ServerEvent[] {
  const { key: entity, placement } = server;
  const { address, nodeName } = status;
  const events: ServerEvent[] = [];
  if (!server.ports && !["", "PortAllocation", "Creating"].includes(status.state)) {
    events.push({ type: "PortsAssigned", entity, ports: withDefaults(templateSpecOf(object.spec)).ports });
  }
  const node = state.nodeNamed(nodeName);
  const isSame = placement?.advertised.address === address && placement.nodeName === nodeName;
  // An unchanged address is logged again only to add the UID of a node that the log did not have before.
  const canAddNodeUid = placement?.nodeUid === undefined && node !== undefined;
  if (!address || (isSame && !canAddNodeUid)) return events;
  const reported = status.addresses.filter(({ type }) => type !== "PodIP");
  const addresses = reported.length > 0 ? reported : (node?.addresses ?? []);
  const advertised = addresses.find((each) => each.address === address) ?? { type: "ExternalIP", address };
  const assigned: EventOf<"AddressAssigned"> = { type: "AddressAssigned", entity, nodeName, advertised, addresses };
  const why = placement && !isSame && { message: "Agones changed its address" };
  return [...events, { ...assigned, ...(node && { nodeUid: node.uid }), ...why }];
}

function stateEvents(server: GameServer, { object }: ObservedVersion, status: Status): ServerEvent[] {
  const entity = server.key;
  const allocatedAt = getOwn(object.metadata.annotations, LAST_ALLOCATED_ANNOTATION);
  const isNewAllocation =
    allocatedAt !== undefined && allocatedAt !== getOwn(server.annotations, LAST_ALLOCATED_ANNOTATION);
  const allocated: ServerEvent = { type: "Allocated", entity, via: "agones" };
  const untilMs = Date.parse(status.reservedUntil);
  switch (status.state) {
    case "Ready":
      return server.state === "Ready" ? [] : [{ type: "Readied", entity }];
    case "Reserved":
      return server.state === "Reserved" ? [] : [{ type: "Reserved", entity, ...(untilMs > 0 && { untilMs }) }];
    case "Allocated":
      return server.state !== "Allocated" || isNewAllocation ? [allocated] : [];
    case "Unhealthy":
    case "Shutdown": {
      // It was allocated and ended within a gap in the recording.
      const missedAllocation = isNewAllocation || (allocatedAt !== undefined && !server.object);
      return missedAllocation && isLive(server) ? [allocated] : [];
    }
    default:
      return [];
  }
}

function looksLikeMigration(
  state: StateView,
  server: GameServer,
  { podHadEnded, addressWasOff }: ArrivalFacts,
): boolean {
  const node = server.placement && state.nodeNamed(server.placement.nodeName);
  if (podHadEnded || !node || node.deleting) return false;
  const isListed = node.addresses.some(({ address }) => address === server.placement?.advertised.address);
  return addressWasOff || !isListed;
}

function endingEvents(state: StateView, server: GameServer, observed: ObservedServer, status: Status): ServerEvent[] {
  const entity = server.key;
  const isDeleting = observed.object.metadata.deletionTimestamp !== undefined;
  const events: ServerEvent[] = [];
  // Its set shuts an Unhealthy server down at once, so after a gap the Event is all that is left of that state.
  const wasUnhealthy = status.state === "Unhealthy" || (observed.cause && status.state === "Shutdown");
  if (wasUnhealthy && isLive(server)) {
    const cause = observed.cause ?? guessedCause(looksLikeMigration(state, server, observed));
    events.push({ type: "MarkedUnhealthy", entity, ...cause });
  }
  const why = { reason: "Agones", message: "Agones or the game wrote this state" };
  if (status.state !== server.state) {
    if (status.state === "Error") events.push({ type: "MarkedError", entity, ...why });
    if (status.state === "Shutdown") events.push({ type: "ShutdownRequested", entity, ...why });
  }
  if (isDeleting && server.deletionMs === undefined) {
    events.push({ type: "GameServerDeletionRequested", entity, ...OBJECT_DELETED });
  }
  return events;
}

export const recordServer: Rule<ObservedServer> = {
  name: "record-server",
  version: 1,
  decide(state, observed) {
    const logged = state.server(observed.key);
    if (!isNewVersion(state, observed, logged)) return nothing;
    const status = statusOf(observed.object);
    const events: Event[] = [];
    let server: GameServer;
    if (logged) {
      server = logged;
    } else {
      const creation = creationOf(state, observed);
      events.push(creation.event);
      server = creation.server;
    }
    // Each group of events is decided from the server as the earlier groups have left it.
    const apply = (group: ServerEvent[]) => {
      for (const event of group) {
        events.push(event);
        server = evolveServer(server, event, NO_MOMENT);
      }
    };
    apply(placementEvents(state, server, observed, status));
    apply(stateEvents(server, observed, status));
    events.push(...contentEvents(server, syncedFieldsOf(observed.object), status.players));
    apply(endingEvents(state, server, observed, status));
    return emit(...withObjectVersion(observed, events));
  },
};

/** Logs the ending of a server that was deleted within a gap in the recording, so that only Agones's Event is left. */
export const recordMissedEnding: Rule<ObjectReference & { cause: UnhealthyCause }> = {
  name: "record-missed-ending",
  version: 1,
  decide(state, { key: entity, uid, cause }) {
    const server = state.server(entity);
    return server?.uid === uid && isLive(server) ? emit({ type: "MarkedUnhealthy", entity, ...cause }) : nothing;
  },
};
