// The rules of a take-over: they begin it, adopt each object that Agones left, and finish it. An object's state is
// trusted as it stands, unlike after a recovery.

import { z } from "zod";
import type { KubeObject } from "../../../../shared/agones/kube-objects.ts";
import {
  DEV_ADDRESS_ANNOTATION,
  FLEET_LABEL,
  LAST_ALLOCATED_ANNOTATION,
  SET_LABEL,
} from "../../../../shared/agones/names.ts";
import type { Metadata, StringMap } from "../../../../shared/agones/specs.ts";
import { reservedUntilOfObject, syncedFieldsOf, toInt64 } from "../../../../shared/agones/synced-fields.ts";
import { ADVERTISED_TYPES } from "../../../../shared/domain/addresses.ts";
import {
  type Address,
  addressSchema,
  type GameServerSet,
  type ServerState,
  serverStateSchema,
} from "../../../../shared/domain/entities.ts";
import type { Event, EventOf } from "../../../../shared/domain/events.ts";
import { mayBeLost } from "../../../../shared/domain/recovery.ts";
import { type Decision, emit, nothing, type Rule } from "../../../../shared/domain/rule.ts";
import type { StateView } from "../../../../shared/domain/state.ts";
import { isAdopting, type Takeover, takeoverPolicy } from "../../../../shared/domain/takeover.ts";
import type { Random } from "../../../../shared/support/random.ts";
import { getOwn } from "../../../../shared/support/records.ts";
import { baselineOf, baselineStampOf, fingerprintOf } from "../baseline.ts";
import { creationOf, deletionEvents, type ObservedObject, objectObserved } from "../import.ts";
import { controllerOf, resourceAt, syncedKind } from "../kinds.ts";
import { counterAndListEvents } from "../readopt.ts";
import { playerChanges } from "./agones-sidecar.ts";
import { respellActiveSet } from "./encoded-template.ts";
import { type PodPort, runningPorts } from "./running-ports.ts";

export interface AgonesObject extends ObservedObject {
  /** The key's last commit from before the object was read. */
  version: string | null;
  /** A server's node, from a live read, if it is there. */
  node?: { uid: string; addresses: Address[] };
  /** The ports of a server's Pod, from a live read, if the object's own are in doubt. */
  podPorts?: PodPort[];
}

/** Stands for the UID of a node that is gone, so that a later node of the same name counts as another node. */
const UNKNOWN_NODE = "unknown";
const ENDED_STATES = ["Unhealthy", "Error", "Shutdown"];

const placementSchema = z.object({
  address: z.string().min(1),
  nodeName: z.string().min(1),
  addresses: z.array(addressSchema).catch([]),
});

export const hasEnded = (object: KubeObject): boolean => ENDED_STATES.includes(syncedFieldsOf(object).state);

/** Another control plane has worked on it, so it must not be taken for a user's new object. */
export const isFromAgones = (object: KubeObject): boolean =>
  !baselineOf(object) &&
  Boolean(controllerOf(object, "Fleet") || controllerOf(object, "GameServerSet") || object.status?.nodeName);

/**
 * Whether only `takeOverObject` may adopt it. If a set of Agones's fleet were adopted as a user's object, it would
 * stand alone, and start a new server beside each that it has.
 */
export const needsTakeover = (state: StateView, object: KubeObject): boolean =>
  isFromAgones(object) && Boolean(takeoverPolicy.of(state) || object.status?.nodeName || controllerOf(object, "Fleet"));

function placementEvents({ key: entity, object, node }: AgonesObject, isDev: boolean): Event[] {
  const { data: observed } = placementSchema.safeParse(object.status);
  if (!observed) return [];
  const recorded = observed.addresses.filter(({ type }) => type !== "PodIP");
  const addresses = recorded.length > 0 ? recorded : (node?.addresses ?? []);
  const listedType = ADVERTISED_TYPES.find((candidate) =>
    addresses.some(({ type, address }) => type === candidate && address === observed.address),
  );
  const fallbackType = isDev ? "InternalIP" : "ExternalIP";
  const advertised = { type: listedType ?? fallbackType, address: observed.address };
  const nodeUid = !isDev && { nodeUid: node?.uid ?? UNKNOWN_NODE };
  return [{ type: "AddressAssigned", entity, nodeName: observed.nodeName, ...nodeUid, advertised, addresses }];
}

function stateEvents(entity: string, state: ServerState, untilMs: number | undefined): Event[] {
  const why = { reason: "TakenOver", message: `it was ${state} under Agones` };
  switch (state) {
    case "RequestReady":
    case "Ready":
      return [{ type: "Readied", entity }];
    case "Reserved":
      return [{ type: "Reserved", entity, ...(untilMs !== undefined && { untilMs }) }];
    case "Allocated":
      return [{ type: "Allocated", entity, via: "agones" }];
    case "Unhealthy":
      return [{ type: "MarkedUnhealthy", entity, ...why }];
    case "Error":
      return [{ type: "MarkedError", entity, ...why }];
    case "Shutdown":
      return [{ type: "ShutdownRequested", entity, ...why }];
    default:
      return [];
  }
}

/** A patch that removes each of the `inherited` keys, unless `wanted` has it. */
function patchReplacing(inherited: string[], wanted: StringMap): Record<string, string | null> {
  return { ...Object.fromEntries(inherited.map((key) => [key, null])), ...wanted };
}

/** Sets exactly the object's labels and annotations, also where someone has taken off what the template gave. */
function metadataEvent(entity: string, { labels, annotations }: Metadata, set: GameServerSet | undefined): Event {
  const template = set?.spec.template.metadata;
  return {
    type: "MetadataChanged",
    entity,
    labels: patchReplacing([...Object.keys(template?.labels ?? {}), FLEET_LABEL], labels),
    annotations: patchReplacing([...Object.keys(template?.annotations ?? {}), LAST_ALLOCATED_ANNOTATION], annotations),
  };
}

/** Agones counts a server to its set only while it has both the owner reference and the label. */
function setOf(state: StateView, object: KubeObject): GameServerSet | undefined {
  const owner = controllerOf(object, "GameServerSet");
  const set = owner && state.set(owner.key);
  return set && set.uid === owner.uid && getOwn(object.metadata.labels, SET_LABEL) === set.name ? set : undefined;
}

function takenOverEvent(
  input: AgonesObject,
  more: Partial<EventOf<"ObjectObserved">["takenOver"]>,
): EventOf<"ObjectObserved"> {
  const createdMs = Date.parse(String(input.object.metadata.creationTimestamp)) || 0;
  return { ...objectObserved(input), takenOver: { createdMs, ...more } };
}

function serverEvents(state: StateView, input: AgonesObject, random: Random): Event[] | string {
  const { key: entity, object } = input;
  const observed = syncedFieldsOf(object);
  const set = setOf(state, object);
  const { data: serverState } = serverStateSchema.safeParse(observed.state || "PortAllocation");
  if (!serverState) return "status.state: it is none of Agones's states";
  const creation = set
    ? ({ type: "GameServerCreated", entity, uid: object.metadata.uid, set: set.key } as const)
    : creationOf(state, input, random);
  if (typeof creation === "string") return creation;
  const isDev = getOwn(observed.annotations, DEV_ADDRESS_ANNOTATION) !== undefined;
  const placement = placementEvents(input, isDev);
  const awaitsPorts = serverState === "PortAllocation" && placement.length === 0;
  const ports = awaitsPorts ? undefined : runningPorts(object, input.podPorts);
  const spec = creation.type === "GameServerApplied" ? creation.spec : set?.serverSpec;
  const allocations = serverState === "Allocated" ? 1 : 0;
  const edit = { stamp: baselineStampOf(object), fingerprint: fingerprintOf(observed, allocations) };
  // A lost log may have handed it out before it wrote to the object.
  const mayBeAllocated = serverState.endsWith("Ready") && mayBeLost(state, entity) && !isAdopting(state);
  const events: Event[] = [creation];
  if (ports) events.push({ type: "PortsAssigned", entity, ports });
  events.push(...placement);
  if (mayBeAllocated) events.push({ type: "Allocated", entity, via: "recovery" });
  else events.push(...stateEvents(entity, serverState, reservedUntilOfObject(object)));
  events.push(
    metadataEvent(entity, observed, set),
    ...counterAndListEvents(input, spec?.lists),
    ...playerChanges({ key: entity }, object),
    { ...takenOverEvent(input, isDev ? {} : { agonesSidecar: true }), edit },
  );
  return events;
}

function otherEvents(state: StateView, input: AgonesObject, random: Random): Event[] | string {
  const creation = creationOf(state, input, random);
  if (typeof creation === "string") return creation;
  if (creation.type === "FleetApplied") {
    const allocations = toInt64(input.object.status?.allocations as number | bigint | undefined, 0);
    return [creation, takenOverEvent(input, { allocations }), ...respellActiveSet(state, creation)];
  }
  const owner = creation.type === "GameServerSetApplied" && controllerOf(input.object, "Fleet");
  return [{ ...creation, ...(owner && { owner }) }, takenOverEvent(input, {})];
}

/** A set must be adopted before its servers and its fleet. The result is why the object cannot be adopted. */
export const takeOverObject: Rule<AgonesObject, string | undefined> = {
  name: "take-over-object",
  version: 2,
  decide(state, input, { random }): Decision<string | undefined> {
    const { key, object, version } = input;
    if (resourceAt(state, key) || state.versionOf(key) !== version) return nothing;
    const events = syncedKind(key) === "gs" ? serverEvents(state, input, random) : otherEvents(state, input, random);
    if (typeof events === "string") return { events: [], result: events };
    return emit(...events, ...(object.metadata.deletionTimestamp ? deletionEvents({ key }) : []));
  },
};

const setPolicy = (settings: Partial<Takeover>) => emit({ type: "PolicySet", entity: takeoverPolicy.key, settings });

export const beginTakeover: Rule<undefined> = {
  name: "begin-takeover",
  version: 1,
  decide: (state) => (takeoverPolicy.of(state) ? nothing : setPolicy({ phase: "adopting" })),
};

export const finishTakeover: Rule<Omit<Takeover, "phase">> = {
  name: "finish-takeover",
  version: 1,
  decide(state, totals) {
    if (takeoverPolicy.of(state)?.phase === "done") return nothing;
    return setPolicy({ phase: "done", ...totals });
  },
};

/**
 * Whether the server's object names the set as its owner, although the log does not count it as a member. Deleting the
 * set's object would delete that server too.
 */
export function isStrayOf(state: StateView, set: KubeObject, server: ObservedObject): boolean {
  const owner = controllerOf(server.object, "GameServerSet");
  return owner?.uid === set.metadata.uid && state.server(server.key)?.owner?.key !== owner.key;
}
