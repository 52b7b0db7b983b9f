// Most events pass through here, in every service. Immer, a spread and `delete` each leave objects of many shapes,
// which V8 copies and reads several times more slowly. So a copy has every field, and an absent one is undefined.
import type { GameServer, Pod } from "../entities.ts";

/** Makes it a type error to add a field and not copy it. */
type Whole<Value> = Value & Record<keyof Value, unknown>;

/** Shallow: a field of the copy is replaced, never changed in place. */
export const copyServer = (server: GameServer, position: number): Whole<GameServer> => ({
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
  allocations: server.allocations,
  lastCall: server.lastCall,
});

export const copyPod = (pod: Pod): Whole<Pod> => ({
  uid: pod.uid,
  version: pod.version,
  nodeName: pod.nodeName,
  ips: pod.ips,
  startedMs: pod.startedMs,
  unschedulable: pod.unschedulable,
  exit: pod.exit,
  failure: pod.failure,
  terminating: pod.terminating,
  gone: pod.gone,
});
