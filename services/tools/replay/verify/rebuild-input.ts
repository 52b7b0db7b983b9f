// Some rules do not log their input, because their events say the same. To decide such a commit again, its input is
// first rebuilt from those events.

import type { Manifest } from "../../../../shared/agones/check-manifest.ts";
import type { KubeObject } from "../../../../shared/agones/kube-objects.ts";
import { type Edit, patchBetween } from "../../../../shared/domain/edit.ts";
import type { GameServer, Kind } from "../../../../shared/domain/entities.ts";
import {
  type Event,
  type EventOf,
  type EventType,
  isNodeEvent,
  isPodEvent,
  migrationPolicySchema,
} from "../../../../shared/domain/events.ts";
import { evolveServer } from "../../../../shared/domain/evolve/server.ts";
import { type EntityKey, kindOf, nameOf, namespaceOf } from "../../../../shared/domain/keys.ts";
import { type MigrationPolicy, migrationPolicy } from "../../../../shared/domain/migration.ts";
import type { NodeObservation, PodObservation, ServerReference } from "../../../../shared/domain/observe.ts";
import type { FoundServer } from "../../../../shared/domain/recovery.ts";
import type { StateView } from "../../../../shared/domain/state.ts";
import type { Takeover } from "../../../../shared/domain/takeover.ts";
import type { Commit } from "../../../../shared/log/record.ts";
import { Random, SUFFIX_LENGTH } from "../../../../shared/support/random.ts";
import type { ObservedObject as ObjectSighting } from "../../../kube-resources/rules/import.ts";
import type { UnhealthyCause } from "../../../shadow/rules/cause.ts";
import type { RecordedKind, ObservedVersion as ShadowSighting } from "../../../shadow/rules/objects.ts";

/**
 * Works out, from a commit's events, an input that would have led to them. A value that came from outside is taken
 * from the events, so recomputing shows that the state allowed them, not that the value was true. It may throw.
 */
export type RebuildInput<Input> = (commit: Commit, state: StateView) => Input;

const findEvent = <Type extends EventType>({ events }: Commit, type: Type): EventOf<Type> | undefined =>
  events.find((event): event is EventOf<Type> => event.type === type);

export function requireEvent<Type extends EventType>(commit: Commit, type: Type): EventOf<Type> {
  const event = findEvent(commit, type);
  if (!event) throw new Error(`the commit has no ${type}`);
  return event;
}

export const subjectOf = ({ events }: Commit): EntityKey => events[0]?.entity ?? "";

function requireServer(state: StateView, key: EntityKey): GameServer {
  const server = state.server(key);
  if (!server) throw new Error(`there is no ${key}`);
  return server;
}

export const serverReference: RebuildInput<ServerReference> = (commit, state) => {
  const { key, uid } = requireServer(state, subjectOf(commit));
  return { key, uid };
};

/** An event's own fields. */
function fieldsOf<Value extends { type: EventType; entity: EntityKey }>(event: Value) {
  const { type: _type, entity: _entity, ...fields } = event;
  return fields;
}

// The manifests of an `apply`. Those that changed nothing left no event, and had no part in the decision.

const MANIFEST_KINDS = {
  GameServerApplied: "GameServer",
  GameServerSetApplied: "GameServerSet",
  FleetApplied: "Fleet",
  AutoscalerApplied: "FleetAutoscaler",
  AllocationPolicyApplied: "GameServerAllocationPolicy",
} as const;
type AppliedEvent = EventOf<keyof typeof MANIFEST_KINDS>;

/** A generated name is drawn again while it is taken, and there are 14 million for each prefix. */
const MAX_DRAWS = 20;

const isApplied = (event: Event): event is AppliedEvent => event.type in MANIFEST_KINDS;

/** The rule draws a generated name before the UID, so a UID that is not the next draw means a generated name. */
function hasGeneratedName({ uid }: AppliedEvent, random: Random): boolean {
  let draws = 1;
  while (random.uuid() !== uid && draws < MAX_DRAWS) draws += 1;
  return draws > 1;
}

function manifestOf(event: Event, state: StateView, random: Random): Manifest {
  const namespace = namespaceOf(event.entity);
  const name = nameOf(event.entity);
  if (event.type === "MetadataChanged") {
    const { labels, annotations, spec } = evolveServer(requireServer(state, event.entity), event, state);
    return { kind: "GameServer", namespace, name, metadata: { labels, annotations }, spec };
  }
  if (!isApplied(event)) throw new Error(`no manifest gives ${event.type}`);
  const isGenerated = !state.get(kindOf(event.entity) as Kind, event.entity) && hasGeneratedName(event, random);
  const naming = isGenerated ? { generateName: name.slice(0, -SUFFIX_LENGTH) } : { name };
  return {
    kind: MANIFEST_KINDS[event.type],
    namespace,
    ...naming,
    metadata: event.metadata,
    spec: event.spec,
  } as Manifest;
}

export const manifests: RebuildInput<Manifest[]> = ({ id, events }, state) => {
  const random = new Random(id);
  return events.map((event) => manifestOf(event, state, random));
};

/** What the user expected to find is not logged. It can only have stopped an edit, and this one went through. */
export const edit: RebuildInput<Edit> = ({ events: [event] }, state) => {
  if (!event) throw new Error("the commit has no event");
  const kind = kindOf(event.entity) as Edit["kind"];
  const target = { kind, namespace: namespaceOf(event.entity), name: nameOf(event.entity) };
  if (event.type === "MetadataChanged") return { ...target, labels: event.labels, annotations: event.annotations };
  const before = state.get(kind, event.entity);
  if (!before || !isApplied(event)) throw new Error(`no edit gives ${event.type}`);
  return {
    ...target,
    labels: patchBetween(before.labels, event.metadata.labels),
    annotations: patchBetween(before.annotations, event.metadata.annotations),
    spec: { value: event.spec, replaces: before.generation },
  };
};

// What a runtime saw of a node or a pod. The events do not say whether it was a live read, so each is taken for one.
// Only a live read may carry a lower version than the logged one, as it does after a restore of etcd.

/** Whatever the events do not mention is taken from the state. */
export const nodeObservation: RebuildInput<NodeObservation> = (commit, state) => {
  const name = nameOf(subjectOf(commit));
  const known = findEvent(commit, "NodeRegistered") ?? state.nodeNamed(name);
  if (!known) throw new Error(`there is no node ${name}`);
  const latest: NodeObservation = Object.assign({ name }, known, ...commit.events.filter(isNodeEvent));
  const { uid, version, addresses, ready, unschedulable, deleting } = latest;
  return { name, uid, version, addresses, ready, unschedulable, deleting, after: state.versionOf(subjectOf(commit)) };
};

/** If the events hold no time for the read, it was not yet due, and any early time gives the same result. */
export const nodeRead: RebuildInput<{ seen: NodeObservation; readMs: number }> = (commit, state) => ({
  seen: nodeObservation(commit, state),
  readMs: (findEvent(commit, "NodeRead") ?? findEvent(commit, "NodeAddressChanged"))?.readMs ?? 0,
});

export const podObservation: RebuildInput<PodObservation> = (commit, state) => {
  const logged = requireServer(state, subjectOf(commit)).pod;
  const pod: PodObservation = { uid: "", version: logged?.version ?? "0", afterVersion: logged?.version };
  for (const event of commit.events.filter(isPodEvent)) {
    if ("podUid" in event) pod.uid = event.podUid;
    if ("version" in event) pod.version = event.version;
    switch (event.type) {
      case "PodCreated":
        pod.agonesSidecar = event.agonesSidecar;
        break;
      case "PodUnschedulable":
        pod.unschedulable = event.message;
        break;
      case "PodScheduled":
        pod.nodeName = event.nodeName;
        break;
      case "PodIpAssigned":
        pod.ips = event.ips;
        break;
      case "ContainerStarted":
        pod.startedMs = event.startedMs;
        break;
      case "ContainerExited": {
        const { podUid: _uid, version: _version, ...exit } = fieldsOf(event);
        pod.exit = exit;
        break;
      }
      case "PodFailed":
        pod.failure = { reason: event.reason, message: event.message };
        break;
      case "PodTerminating":
        pod.terminating = true;
        break;
      case "PodDeleted":
        pod.gone = true;
        break;
      default:
        event.type satisfies "PodRefused";
    }
  }
  return pod;
};

// What was found after a recovery or in a take-over.

export const recoverySettings: RebuildInput<{ replaces: string[]; trusted: number; cause: string }> = (commit) =>
  requireEvent(commit, "PolicySet").settings as ReturnType<typeof recoverySettings>;

export const takeoverEnd: RebuildInput<Omit<Takeover, "phase">> = (commit) => {
  const { leftAlone, heldPorts } = requireEvent(commit, "PolicySet").settings as Takeover;
  return { leftAlone, heldPorts };
};

export const foundServer: RebuildInput<FoundServer> = (commit, state) => {
  const ports = findEvent(commit, "PortsAssigned")?.ports;
  const member = findEvent(commit, "GameServerCreated");
  if (!member) {
    const { entity: key, uid, metadata, spec } = requireEvent(commit, "GameServerApplied");
    return { key, uid, metadata, spec, ports };
  }
  const set = state.set(member.set);
  if (!set) throw new Error(`there is no ${member.set}`);
  const { labels, annotations } = requireEvent(commit, "MetadataChanged");
  const metadata = { labels, annotations } as FoundServer["metadata"];
  const owner = { key: set.key, uid: set.uid };
  return { key: member.entity, uid: member.uid, owner, metadata, spec: set.serverSpec, ports };
};

/** Gives only as much of the set's object as the rule reads. */
export const readoptedSet: RebuildInput<ObjectSighting> = (commit, state) => {
  const { entity: key, to } = requireEvent(commit, "GameServerSetScaled");
  const link = state.set(key)?.object;
  if (!link) throw new Error(`${key} has no Kubernetes object`);
  const metadata = { resourceVersion: link.version } as KubeObject["metadata"];
  return { key, object: { metadata, spec: { replicas: to } } };
};

// What a shadow saw of Agones.

export const shadowPolicy: RebuildInput<MigrationPolicy> = ({ events }, state) => {
  const event = events.find(({ entity }) => entity === migrationPolicy.key);
  return migrationPolicySchema.parse(event?.type === "PolicySet" ? event.settings : migrationPolicy.of(state));
};

export const nodeSighting: RebuildInput<ShadowSighting<NodeObservation>> = (commit, state) => {
  const key = subjectOf(commit);
  const seenMs = findEvent(commit, "NodeAddressChanged")?.late ? undefined : commit.now;
  return { key, object: nodeObservation(commit, state), seenMs, after: state.versionOf(key) };
};

export const goneObject: RebuildInput<{ key: EntityKey; uid: string }> = (commit, state) => {
  const key = subjectOf(commit);
  return { key, uid: state.get(kindOf(key) as RecordedKind, key)?.uid ?? "" };
};

export const lateCause: RebuildInput<{ key: EntityKey; uid: string; cause: UnhealthyCause; after?: string }> = (
  commit,
  state,
) => {
  const { entity: key, uid, reason, message } = requireEvent(commit, "EndingExplained");
  return { key, uid, cause: { reason, message }, after: state.versionOf(key) ?? undefined };
};

export const missedEnding: RebuildInput<{ key: EntityKey; uid: string; cause: UnhealthyCause }> = (commit, state) => {
  const { reason, message } = requireEvent(commit, "MarkedUnhealthy");
  return { ...serverReference(commit, state), cause: { reason, message } };
};
