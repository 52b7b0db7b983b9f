// From the objects that Agones left to the log. Unlike after a recovery, their states are the truth.

import { z } from "zod";
import type { KubeObject } from "../../../shared/agones/kube-objects.ts";
import {
  DEV_ADDRESS_ANNOTATION,
  FLEET_LABEL,
  LAST_ALLOCATED_ANNOTATION,
  SET_LABEL,
} from "../../../shared/agones/names.ts";
import type { Metadata, StringMap } from "../../../shared/agones/specs.ts";
import { int64, reservedUntilOn, syncedFieldsOf } from "../../../shared/agones/synced-fields.ts";
import { ADVERTISED_TYPES } from "../../../shared/domain/addresses.ts";
import {
  type Address,
  addressSchema,
  type GameServerSet,
  type Owner,
  type ServerState,
  serverStateSchema,
} from "../../../shared/domain/entities.ts";
import type { Event, EventOf } from "../../../shared/domain/events.ts";
import { mayBeLost } from "../../../shared/domain/recovery.ts";
import { type Decision, emit, nothing, type Rule } from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { isAdopting, type Takeover, takeoverPolicy } from "../../../shared/domain/takeover.ts";
import type { Random } from "../../../shared/support/random.ts";
import { own } from "../../../shared/support/records.ts";
import { playerChanges } from "./agones-sidecar.ts";
import { baselineOf, stampOf } from "./baseline.ts";
import { respelling } from "./encoded-template.ts";
import { fingerprintOf } from "./fingerprint.ts";
import { applied, deletionOf, observed, type Sighting } from "./import.ts";
import { resourceAt, syncedKind } from "./kinds.ts";
import { countEvents } from "./readopt.ts";
import { type PodPort, runningPorts } from "./running-ports.ts";

export interface Found extends Sighting {
  /** The key's last commit from before the object was read. */
  version: string | null;
  /** A server's node, from a live read, if it is there. */
  node?: { uid: string; addresses: Address[] };
  /** Its Pod's, from a live read, if its own are in doubt. */
  podPorts?: PodPort[];
}

/** For a node that is gone. Should one of its name come back, it is another. */
const UNKNOWN_NODE = "unknown";
const ENDED = ["Unhealthy", "Error", "Shutdown"];

const placeSchema = z.object({
  address: z.string().min(1),
  nodeName: z.string().min(1),
  addresses: z.array(addressSchema).catch([]),
});

export const hasEnded = (object: KubeObject): boolean => ENDED.includes(syncedFieldsOf(object).state);

export function controllerOf({ metadata }: KubeObject, kind: "Fleet" | "GameServerSet"): Owner | undefined {
  const reference = metadata.ownerReferences?.find((each) => each.controller && each.kind === kind);
  return (
    reference && {
      key: `${kind === "Fleet" ? "fleet" : "gss"}/${metadata.namespace}/${reference.name}`,
      uid: reference.uid,
    }
  );
}

/** Another control plane has worked on it, so it must not be taken for a user's new object. */
export const isFromAgones = (object: KubeObject): boolean =>
  !baselineOf(object) &&
  Boolean(controllerOf(object, "Fleet") || controllerOf(object, "GameServerSet") || object.status?.nodeName);

/** Without a take-over, a set of Agones's fleet would stand alone, and start a server beside each that it has. */
export const needsTakeover = (state: StateView, object: KubeObject): boolean =>
  isFromAgones(object) && Boolean(takeoverPolicy.of(state) || object.status?.nodeName || controllerOf(object, "Fleet"));

function placementOf({ key: entity, object, node }: Found, isDev: boolean): Event[] {
  const { data: shown } = placeSchema.safeParse(object.status);
  if (!shown) return [];
  const recorded = shown.addresses.filter(({ type }) => type !== "PodIP");
  const addresses = recorded.length > 0 ? recorded : (node?.addresses ?? []);
  const type = ADVERTISED_TYPES.find((each) =>
    addresses.some(({ type, address }) => type === each && address === shown.address),
  );
  const advertised = { type: type ?? (isDev ? "InternalIP" : "ExternalIP"), address: shown.address };
  const nodeUid = !isDev && { nodeUid: node?.uid ?? UNKNOWN_NODE };
  return [{ type: "AddressAssigned", entity, nodeName: shown.nodeName, ...nodeUid, advertised, addresses }];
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

/** Exactly the object's, also where someone has taken off what the template gave. */
function metadataEvent(entity: string, { labels, annotations }: Metadata, set: GameServerSet | undefined): Event {
  const given = set?.spec.template.metadata;
  const over = (map: StringMap | undefined, more: string, shown: StringMap) => ({
    ...Object.fromEntries([...Object.keys(map ?? {}), more].map((key) => [key, null])),
    ...shown,
  });
  return {
    type: "MetadataChanged",
    entity,
    labels: over(given?.labels, FLEET_LABEL, labels),
    annotations: over(given?.annotations, LAST_ALLOCATED_ANNOTATION, annotations),
  };
}

/** Agones counts a server to its set only while it has both the owner reference and the label. */
function setOf(state: StateView, object: KubeObject): GameServerSet | undefined {
  const owner = controllerOf(object, "GameServerSet");
  const set = owner && state.set(owner.key);
  return set && set.uid === owner.uid && own(object.metadata.labels, SET_LABEL) === set.name ? set : undefined;
}

type Creation = Extract<Event, { type: `${string}Applied` }>;

/** The event that makes it from its own spec, or why there is none. */
function creationOf(state: StateView, found: Found, random: Random): Creation | string {
  const [first, ...others] = applied(state, found, random);
  if (typeof first !== "object" || !("metadata" in first)) return [first, ...others].join("; ");
  return { ...first, uid: found.object.metadata.uid };
}

function factOf(found: Found, more: Partial<EventOf<"ObjectObserved">["takenOver"]>): EventOf<"ObjectObserved"> {
  const createdMs = Date.parse(String(found.object.metadata.creationTimestamp)) || 0;
  return { ...observed(found), takenOver: { createdMs, ...more } };
}

function serverEvents(state: StateView, found: Found, random: Random): Event[] | string {
  const { key: entity, object } = found;
  const shown = syncedFieldsOf(object);
  const set = setOf(state, object);
  const { data: serverState } = serverStateSchema.safeParse(shown.state || "PortAllocation");
  if (!serverState) return "status.state: it is none of Agones's states";
  const creation = set
    ? ({ type: "GameServerCreated", entity, uid: object.metadata.uid, set: set.key } as const)
    : creationOf(state, found, random);
  if (typeof creation === "string") return creation;
  const isDev = own(shown.annotations, DEV_ADDRESS_ANNOTATION) !== undefined;
  const placement = placementOf(found, isDev);
  const ports =
    serverState === "PortAllocation" && placement.length === 0 ? undefined : runningPorts(object, found.podPorts);
  const spec = creation.type === "GameServerApplied" ? creation.spec : set?.serverSpec;
  const edit = { stamp: stampOf(object), fingerprint: fingerprintOf(shown, Number(serverState === "Allocated")) };
  // A lost log may have handed it out before it wrote to the object.
  const mayBeTaken = serverState.endsWith("Ready") && mayBeLost(state, entity) && !isAdopting(state);
  return [
    creation,
    ...(ports ? [{ type: "PortsAssigned" as const, entity, ports }] : []),
    ...placement,
    ...(mayBeTaken
      ? [{ type: "Allocated", entity, via: "recovery" } as const]
      : stateEvents(entity, serverState, reservedUntilOn(object))),
    metadataEvent(entity, shown, set),
    ...countEvents(found, spec?.lists),
    ...playerChanges({ key: entity }, object),
    { ...factOf(found, isDev ? {} : { agonesSidecar: true }), edit },
  ];
}

function otherEvents(state: StateView, found: Found, random: Random): Event[] | string {
  const creation = creationOf(state, found, random);
  if (typeof creation === "string") return creation;
  if (creation.type === "FleetApplied") {
    const allocations = int64(found.object.status?.allocations as number | bigint | undefined, 0);
    return [creation, factOf(found, { allocations }), ...respelling(state, creation)];
  }
  const owner = creation.type === "GameServerSetApplied" && controllerOf(found.object, "Fleet");
  return [{ ...creation, ...(owner && { owner }) }, factOf(found, {})];
}

/** A set must be in before its servers and its fleet. The result is why the object cannot be adopted. */
export const takeOverObject: Rule<Found, string | undefined> = {
  name: "take-over-object",
  version: 2,
  decide(state, found, { random }): Decision<string | undefined> {
    const { key, object, version } = found;
    if (resourceAt(state, key) || state.versionOf(key) !== version) return nothing;
    const events = (syncedKind(key) === "gs" ? serverEvents : otherEvents)(state, found, random);
    if (typeof events === "string") return { events: [], result: events };
    return emit(...events, ...(object.metadata.deletionTimestamp ? deletionOf({ key }) : []));
  },
};

const phase = (settings: Partial<Takeover>) => emit({ type: "PolicySet", entity: takeoverPolicy.key, settings });

export const beginTakeover: Rule<undefined> = {
  name: "begin-takeover",
  version: 1,
  decide: (state) => (takeoverPolicy.of(state) ? nothing : phase({ phase: "adopting" })),
};

export const finishTakeover: Rule<Omit<Takeover, "phase">> = {
  name: "finish-takeover",
  version: 1,
  decide: (state, left) => (takeoverPolicy.of(state)?.phase === "done" ? nothing : phase({ phase: "done", ...left })),
};

/** Deleting a set's object deletes every server that names it as its owner, whether or not the log counts it to the set. */
export const isStrayOf = (state: StateView, set: KubeObject, server: Sighting): boolean =>
  controllerOf(server.object, "GameServerSet")?.uid === set.metadata.uid &&
  state.server(server.key)?.owner?.key !== controllerOf(server.object, "GameServerSet")?.key;
