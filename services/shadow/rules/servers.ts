// From one version of a GameServer to the events that bring the log's server level with it.
import { z } from "zod";
import { withDefaults } from "../../../shared/agones/defaults.ts";
import type { KubeObject } from "../../../shared/agones/kube-objects.ts";
import { LAST_ALLOCATED_ANNOTATION } from "../../../shared/agones/names.ts";
import { syncedFieldsOf } from "../../../shared/agones/synced-fields.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import type { Event, EventOf } from "../../../shared/domain/events.ts";
import { newResource } from "../../../shared/domain/evolve/moment.ts";
import { evolveServer, newMember, newServer } from "../../../shared/domain/evolve/server.ts";
import { isLive } from "../../../shared/domain/game-server.ts";
import { namespaceOf, setKey } from "../../../shared/domain/keys.ts";
import { emit, nothing, type Rule } from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { own } from "../../../shared/support/records.ts";
import { type Cause, guessedCause } from "./cause.ts";
import { contentEvents } from "./contents.ts";
import { controllerOf, DELETED, isNews, type Sighting, stamped } from "./sighting.ts";
import { metadataOf, templateSpecOf } from "./specs.ts";

/** How things stood as the version arrived. A moment later Agones has deleted the pod, and the address may be back. */
export interface Scene {
  podHadEnded: boolean;
  addressWasOff: boolean;
}

export interface ServerSighting extends Sighting, Scene {
  /** From Agones's Event, if one has come. */
  cause?: Cause;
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
export function setOf(state: StateView, { key, object }: Pick<Sighting, "key" | "object">) {
  const owner = controllerOf(object, "GameServerSet");
  const set = owner && state.set(setKey(namespaceOf(key), owner.name));
  return set?.uid === owner?.uid ? set : undefined;
}

const AT = { position: 0, timeMs: 0 };

function birthOf(state: StateView, sighting: Sighting): [Event, GameServer] {
  const { key: entity, object } = sighting;
  const { uid } = object.metadata;
  const set = setOf(state, sighting);
  if (set) {
    const created = { type: "GameServerCreated" as const, entity, uid, set: set.key };
    return [created, newMember(set, created, AT)];
  }
  const metadata = metadataOf(object.metadata);
  const spec = withDefaults(templateSpecOf(object.spec));
  const applied = { type: "GameServerApplied" as const, entity, uid, metadata, spec };
  return [applied, newServer(newResource(entity, uid, metadata, AT), spec)];
}

type Step = Parameters<typeof evolveServer>[1];

function placing(state: StateView, server: GameServer, { object }: Sighting, status: Status): Step[] {
  const { key: entity, placement } = server;
  const { address, nodeName } = status;
  const steps: Step[] = [];
  if (!server.ports && !["", "PortAllocation", "Creating"].includes(status.state)) {
    steps.push({ type: "PortsAssigned", entity, ports: withDefaults(templateSpecOf(object.spec)).ports });
  }
  const node = state.nodeNamed(nodeName);
  const isSame = placement?.advertised.address === address && placement.nodeName === nodeName;
  if (!address || (isSame && (placement.nodeUid !== undefined || !node))) return steps;
  const shown = status.addresses.filter(({ type }) => type !== "PodIP");
  const addresses = shown.length > 0 ? shown : (node?.addresses ?? []);
  const advertised = addresses.find((each) => each.address === address) ?? { type: "ExternalIP", address };
  const assigned: EventOf<"AddressAssigned"> = { type: "AddressAssigned", entity, nodeName, advertised, addresses };
  const why = placement && !isSame && { message: "Agones changed its address" };
  return [...steps, { ...assigned, ...(node && { nodeUid: node.uid }), ...why }];
}

function playing(server: GameServer, { object }: Sighting, status: Status): Step[] {
  const entity = server.key;
  const stamp = own(object.metadata.annotations, LAST_ALLOCATED_ANNOTATION);
  const isNewStamp = stamp !== undefined && stamp !== own(server.annotations, LAST_ALLOCATED_ANNOTATION);
  const allocated: Step = { type: "Allocated", entity, via: "agones" };
  const untilMs = Date.parse(status.reservedUntil);
  switch (status.state) {
    case "Ready":
      return server.state === "Ready" ? [] : [{ type: "Readied", entity }];
    case "Reserved":
      return server.state === "Reserved" ? [] : [{ type: "Reserved", entity, ...(untilMs > 0 && { untilMs }) }];
    case "Allocated":
      return server.state !== "Allocated" || isNewStamp ? [allocated] : [];
    case "Unhealthy":
    case "Shutdown":
      // It was allocated and ended within a gap in the recording.
      return (isNewStamp || (stamp !== undefined && !server.object)) && isLive(server) ? [allocated] : [];
    default:
      return [];
  }
}

function looksLikeMigration(state: StateView, server: GameServer, { podHadEnded, addressWasOff }: Scene): boolean {
  const node = server.placement && state.nodeNamed(server.placement.nodeName);
  if (podHadEnded || !node || node.deleting) return false;
  const isListed = node.addresses.some(({ address }) => address === server.placement?.advertised.address);
  return addressWasOff || !isListed;
}

function ending(state: StateView, server: GameServer, sighting: ServerSighting, status: Status): Step[] {
  const entity = server.key;
  const isDeleting = sighting.object.metadata.deletionTimestamp !== undefined;
  const steps: Step[] = [];
  // Its set shuts an Unhealthy server down at once, so after a gap the Event is all that is left of that state.
  const wasUnhealthy = status.state === "Unhealthy" || (sighting.cause && status.state === "Shutdown");
  if (wasUnhealthy && isLive(server)) {
    const cause = sighting.cause ?? guessedCause(looksLikeMigration(state, server, sighting));
    steps.push({ type: "MarkedUnhealthy", entity, ...cause });
  }
  const written = { reason: "Agones", message: "Agones or the game wrote this state" };
  if (status.state !== server.state) {
    if (status.state === "Error") steps.push({ type: "MarkedError", entity, ...written });
    if (status.state === "Shutdown") steps.push({ type: "ShutdownRequested", entity, ...written });
  }
  if (isDeleting && server.deletionMs === undefined) {
    steps.push({ type: "GameServerDeletionRequested", entity, ...DELETED });
  }
  return steps;
}

export const recordServer: Rule<ServerSighting> = {
  name: "record-server",
  version: 1,
  decide(state, sighting) {
    const logged = state.server(sighting.key);
    if (!isNews(state, sighting, logged)) return nothing;
    const status = statusOf(sighting.object);
    let [birth, server] = logged ? [undefined, logged] : birthOf(state, sighting);
    const events: Event[] = birth ? [birth] : [];
    const take = (steps: Iterable<Step>) => {
      for (const step of steps) {
        events.push(step);
        server = evolveServer(server, step, AT);
      }
    };
    take(placing(state, server, sighting, status));
    take(playing(server, sighting, status));
    events.push(...contentEvents(server, syncedFieldsOf(sighting.object), status.players));
    take(ending(state, server, sighting, status));
    return emit(...stamped(sighting, events));
  },
};

/** For a server that went within a gap in the recording, and of which Agones's Event is all that is left. */
export const recordMissedEnding: Rule<{ key: string; uid: string; cause: Cause }> = {
  name: "record-missed-ending",
  version: 1,
  decide(state, { key: entity, uid, cause }) {
    const server = state.server(entity);
    return server?.uid === uid && isLive(server) ? emit({ type: "MarkedUnhealthy", entity, ...cause }) : nothing;
  },
};
