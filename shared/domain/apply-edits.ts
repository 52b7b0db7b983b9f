import { checkName, checkNamespace, describeCause } from "../agones/metadata.ts";
import { MAX_REPLICAS } from "../agones/names.ts";
import { keepSizeLeft, sizeLeftByAutoscaler, sizeOwnership } from "./autoscalers.ts";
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

export interface Refusal {
  reason: "NotFound" | "Conflict" | "Invalid";
  message: string;
}

export const USE_KUBECTL = "its Kubernetes object would put the old value back; change that, with kubectl";

const KINDS = {
  gs: { word: "GameServer", keyOf: serverKey },
  gss: { word: "GameServerSet", keyOf: setKey },
  fleet: { word: "Fleet", keyOf: fleetKey },
  fas: { word: "Autoscaler", keyOf: autoscalerKey },
  gsap: { word: "AllocationPolicy", keyOf: allocationPolicyKey },
} as const;

const keyOf = ({ kind, namespace, name }: ResourceReference): EntityKey => KINDS[kind].keyOf(namespace, name);

const refuse = (reason: Refusal["reason"], message: string): Decision<{ refusal: Refusal }> => ({
  events: [],
  result: { refusal: { reason, message } },
});

function notFound({ kind, namespace, name }: ResourceReference): Decision<{ refusal: Refusal }> {
  const [impossible] = [...checkName(name, "name"), ...checkNamespace(namespace, "namespace")];
  const { word } = KINDS[kind];
  if (impossible) return refuse("NotFound", `${word} not found: ${describeCause(impossible)}`);
  return refuse("NotFound", `${word} "${name}" not found in namespace "${namespace}"`);
}

function matchesOf(state: StateView, key: EntityKey): number {
  const fleet = state.fleet(key);
  const set = state.set(key);
  const server = state.server(key);
  if (fleet) return fleetStatus(state, fleet).allocatedReplicas;
  return set ? setStatus(state, set).allocatedReplicas : Number(server?.state === "Allocated");
}

/** Only asks: the fleet and lifecycle services take away what the resource owns, and then the resource. */
export const deleteResource: Rule<ResourceReference, { refusal?: Refusal; matches?: number }> = {
  name: "delete",
  version: 1,
  logsInput: true,
  decide(state, reference) {
    const entity = keyOf(reference);
    const resource = state.get(reference.kind, entity);
    if (!resource) return notFound(reference);
    if (resource.deletionMs !== undefined) return { events: [], result: {} };
    const type = `${KINDS[reference.kind].word}DeletionRequested` as const;
    // A member that leaves opens a gap in its owner, which a decision made from the older state must not miss.
    const alsoChanges = "owner" in resource && resource.owner ? [resource.owner.key] : [];
    return {
      events: [{ type, entity, reason: "Deleted", message: "A user deleted it" }],
      alsoChanges,
      result: { matches: matchesOf(state, entity) },
    };
  },
};

export const scaleResource: Rule<
  ResourceReference<"gss" | "fleet"> & { replicas: number },
  { refusal?: Refusal; warning?: string }
> = {
  name: "scale",
  version: 3,
  logsInput: true,
  decide(state, { replicas: to, ...reference }) {
    if (!Number.isInteger(to) || to < 0 || to > MAX_REPLICAS) {
      return refuse("Invalid", `replicas must be a whole number from 0 to ${MAX_REPLICAS}`);
    }
    const entity = keyOf(reference);
    const resource = state.get(reference.kind, entity);
    if (!resource) return notFound(reference);
    if (resource.deletionMs !== undefined) {
      return refuse("Conflict", `${KINDS[reference.kind].word} "${reference.name}" is being deleted`);
    }
    const isFleet = "desiredReplicas" in resource;
    const from = (isFleet ? sizeLeftByAutoscaler(state, resource) : undefined) ?? resource.spec.replicas;
    const owner = isFleet ? sizeOwnership(state, resource) : undefined;
    if (from === to) return { events: [], result: { warning: owner } };
    if (resource.object) return refuse("Conflict", `${KINDS[reference.kind].word} "${reference.name}": ${USE_KUBECTL}`);
    const type = reference.kind === "fleet" ? "FleetReplicasSet" : "GameServerSetScaled";
    const events: Event[] = [...(isFleet ? keepSizeLeft(state, resource) : []), { type, entity, from, to }];
    const fleet = "owner" in resource && resource.owner && nameOf(resource.owner.key);
    const warning = `the fleet ${fleet} owns this set, and will put back its own size; scale the fleet instead`;
    return { events, result: { warning: fleet ? warning : owner } };
  },
};
