// The rules for deleting and scaling a resource.
import { checkName, checkNamespace, describeCause } from "../agones/metadata.ts";
import { MAX_REPLICAS } from "../agones/names.ts";
import { describeSizeOwner, sizeLeftByAutoscaler } from "./autoscalers.ts";
import type { Fleet, GameServerSet } from "./entities.ts";
import type { Event } from "./events.ts";
import { fleetStatus, setStatus } from "./fleet-status.ts";
import { allocationPolicyKey, autoscalerKey, type EntityKey, fleetKey, nameOf, serverKey, setKey } from "./keys.ts";
import type { Decision, Rule } from "./rule.ts";
import type { StateView } from "./state.ts";

export interface ResourceReference<Kind = keyof typeof KINDS> {
  kind: Kind;
  namespace: string;
  name: string;
}

export interface EditRefusal {
  reason: "NotFound" | "Conflict" | "Invalid";
  message: string;
}

export const USE_KUBECTL = "its Kubernetes object would put the old value back; change that, with kubectl";

/** `noun` names the kind in messages, and begins the names of its events. */
const KINDS = {
  gs: { noun: "GameServer", keyOf: serverKey },
  gss: { noun: "GameServerSet", keyOf: setKey },
  fleet: { noun: "Fleet", keyOf: fleetKey },
  fas: { noun: "Autoscaler", keyOf: autoscalerKey },
  gsap: { noun: "AllocationPolicy", keyOf: allocationPolicyKey },
} as const;

const keyOf = ({ kind, namespace, name }: ResourceReference): EntityKey => KINDS[kind].keyOf(namespace, name);

const refuse = (reason: EditRefusal["reason"], message: string): Decision<{ refusal: EditRefusal }> => ({
  events: [],
  result: { refusal: { reason, message } },
});

function notFound({ kind, namespace, name }: ResourceReference): Decision<{ refusal: EditRefusal }> {
  const [nameFault] = [...checkName(name, "name"), ...checkNamespace(namespace, "namespace")];
  const { noun } = KINDS[kind];
  if (nameFault) return refuse("NotFound", `${noun} not found: ${describeCause(nameFault)}`);
  return refuse("NotFound", `${noun} "${name}" not found in namespace "${namespace}"`);
}

function allocatedServersIn(state: StateView, key: EntityKey): number {
  const fleet = state.fleet(key);
  if (fleet) return fleetStatus(state, fleet).allocatedReplicas;
  const set = state.set(key);
  if (set) return setStatus(state, set).allocatedReplicas;
  return state.server(key)?.state === "Allocated" ? 1 : 0;
}

/**
 * This only requests deletion. The fleet and lifecycle services remove what the resource owns, and then the resource.
 */
export const deleteResource: Rule<ResourceReference, { refusal?: EditRefusal; matches?: number }> = {
  name: "delete",
  version: 1,
  logsInput: true,
  decide(state, reference) {
    const entity = keyOf(reference);
    const resource = state.get(reference.kind, entity);
    if (!resource) return notFound(reference);
    if (resource.deletionMs !== undefined) return { events: [], result: {} };
    const type = `${KINDS[reference.kind].noun}DeletionRequested` as const;
    // A member that leaves opens a gap in its owner, which a decision made from the older state must not miss.
    const alsoChanges = "owner" in resource && resource.owner ? [resource.owner.key] : [];
    return {
      events: [{ type, entity, reason: "Deleted", message: "A user deleted it" }],
      alsoChanges,
      result: { matches: allocatedServersIn(state, entity) },
    };
  },
};

interface ScaleResult {
  refusal?: EditRefusal;
  warning?: string;
}

function scaleFleet(state: StateView, fleet: Fleet, to: number): Decision<ScaleResult> {
  const entity = fleet.key;
  const sizeLeft = sizeLeftByAutoscaler(state, fleet);
  const from = sizeLeft ?? fleet.spec.replicas;
  const result = { warning: describeSizeOwner(state, fleet) };
  if (from === to) return { events: [], result };
  if (fleet.object) return refuse("Conflict", `Fleet "${fleet.name}": ${USE_KUBECTL}`);
  const events: Event[] = [];
  // The fold resizes a fleet only when `spec.replicas` changes, so that must first catch up with the real size.
  if (sizeLeft !== undefined)
    events.push({ type: "FleetReplicasSet", entity, from: fleet.spec.replicas, to: sizeLeft });
  events.push({ type: "FleetReplicasSet", entity, from, to });
  return { events, result };
}

function scaleSet(set: GameServerSet, to: number): Decision<ScaleResult> {
  const from = set.spec.replicas;
  if (from === to) return { events: [], result: {} };
  if (set.object) return refuse("Conflict", `GameServerSet "${set.name}": ${USE_KUBECTL}`);
  const events: Event[] = [{ type: "GameServerSetScaled", entity: set.key, from, to }];
  if (!set.owner) return { events, result: {} };
  const warning = `the fleet ${nameOf(set.owner.key)} owns this set, and will put back its own size; scale the fleet instead`;
  return { events, result: { warning } };
}

export const scaleResource: Rule<ResourceReference<"gss" | "fleet"> & { replicas: number }, ScaleResult> = {
  name: "scale",
  version: 3,
  logsInput: true,
  decide(state, { replicas: to, ...reference }) {
    if (!Number.isInteger(to) || to < 0 || to > MAX_REPLICAS) {
      return refuse("Invalid", `replicas must be a whole number from 0 to ${MAX_REPLICAS}`);
    }
    const resource = state.get(reference.kind, keyOf(reference));
    if (!resource) return notFound(reference);
    if (resource.deletionMs !== undefined) {
      return refuse("Conflict", `${KINDS[reference.kind].noun} "${reference.name}" is being deleted`);
    }
    return "desiredReplicas" in resource ? scaleFleet(state, resource, to) : scaleSet(resource, to);
  },
};
