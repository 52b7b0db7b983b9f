// The lifecycle rule takes each server one step further: ports, an address, a verdict when its pod ends, and deletion.
import { bestAddress } from "../../../shared/domain/addresses.ts";
import { type GameServer, hasKubeObject, type Pod } from "../../../shared/domain/entities.ts";
import { type Event, isGameplayEvent, isNodeEvent } from "../../../shared/domain/events.ts";
import { devAddress, holdsMatch, isAutoReady, isLive, recycleEvents } from "../../../shared/domain/game-server.ts";
import { groupedBy } from "../../../shared/domain/indexes.ts";
import { type EntityKey, kindOf, nameOf } from "../../../shared/domain/keys.ts";
import {
  type Controller,
  type Decision,
  type DecisionContext,
  emit,
  nothing,
  type WakeAtMs,
  waitUntil,
} from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { afterAdoption } from "../../../shared/domain/takeover.ts";
import { lifecyclePolicy } from "./policy.ts";
import { assignPorts } from "./ports.ts";

function nextStep(state: StateView, server: GameServer, { now, random }: DecisionContext): Decision<WakeAtMs> {
  if (!isLive(server)) return cleanUp(server);
  const verdict = podVerdict(server);
  if (verdict) return emit(verdict);
  if (!server.ports) return assignPorts(state, server, random);
  if (!server.placement) {
    const assignment = assignAddress(state, server);
    if (assignment.events.length > 0) return assignment;
  } else if (server.state === "Scheduled") {
    return readyDevServer(state, server);
  }
  return expireReservation(server, now);
}

/** Gives the address as soon as the pod has a node. It waits neither for a Pod IP nor for any call of the game. */
function assignAddress(state: StateView, server: GameServer): Decision<undefined> {
  const { key: entity, pod } = server;
  const address = devAddress(server);
  if (address !== undefined && !pod) {
    const advertised = { type: "InternalIP", address };
    return emit({ type: "AddressAssigned", entity, nodeName: address, advertised, addresses: [advertised] });
  }

  const node = pod?.nodeName === undefined ? undefined : state.nodeNamed(pod.nodeName);
  if (!node) return nothing;
  const { name: nodeName, uid: nodeUid, addresses } = node;
  const advertised = bestAddress(addresses);
  if (!advertised) return nothing;
  const decision = emit({ type: "AddressAssigned", entity, nodeName, nodeUid, advertised, addresses });
  return { ...decision, dependsOn: [node.key] };
}

/** A dev server may become Ready without a call from its game, if its annotation or the policy says so. */
function readyDevServer(state: StateView, server: GameServer): Decision<undefined> {
  const autoReadyByDefault = lifecyclePolicy.of(state)?.devAutoReady ?? false;
  if (!isAutoReady(server, autoReadyByDefault)) return nothing;
  return { ...emit({ type: "Readied", entity: server.key }), dependsOn: [lifecyclePolicy.key] };
}

function expireReservation(server: GameServer, now: number): Decision<WakeAtMs> {
  const { key: entity, reservedUntilMs, agonesSidecar } = server;
  if (reservedUntilMs === undefined) return nothing;
  // Agones's sidecar asks for Ready by itself a moment later, and that would undo an allocation made in between.
  if (agonesSidecar) return nothing;
  return now < reservedUntilMs ? waitUntil(reservedUntilMs) : emit({ type: "ReservationExpired", entity });
}

/** The event that ends a live server, if what the runtime has reported about its pod calls for one. */
function podVerdict(server: GameServer): Event | undefined {
  const { key: entity, pod, podRefusal } = server;
  const unhealthy = (reason: string, message: string): Event => ({ type: "MarkedUnhealthy", entity, reason, message });
  if (!pod) {
    if (podRefusal === undefined) return undefined;
    return { type: "MarkedError", entity, reason: "PodRefused", message: podRefusal };
  }
  if (pod.failure) return unhealthy("PodFailed", `the pod failed (${pod.failure.reason}): ${pod.failure.message}`);
  // A pod that is being deleted still has its grace period, and a match may use all of it.
  const isMatchRunning = holdsMatch(server) && !pod.exit;
  if (pod.terminating && !isMatchRunning) return unhealthy("PodDeleted", "the pod was deleted");
  if (pod.exit?.exitCode === 0) {
    return { type: "ShutdownRequested", entity, reason: "GameFinished", message: describeExit(pod.exit) };
  }
  if (pod.exit) return unhealthy("GameCrashed", describeExit(pod.exit));
  if (pod.gone) return unhealthy("PodDeleted", "the pod is gone");
  return undefined;
}

function describeExit({ exitCode, signal, message }: NonNullable<Pod["exit"]>): string {
  const how = signal ? `was killed by ${signal} (exit code ${exitCode})` : `exited with code ${exitCode}`;
  return message ? `the game ${how}: ${message}` : `the game ${how}`;
}

/** Deals with a server that has ended, or that is being deleted. */
function cleanUp(server: GameServer): Decision<undefined> {
  const { key: entity, state, deletionMs, pod } = server;
  if (deletionMs !== undefined) {
    const isPodGone = !pod || pod.gone;
    return isPodGone && !hasKubeObject(server) ? emit({ type: "GameServerDeleted", entity }) : nothing;
  }
  // A set decides what becomes of its own servers. Nothing else would ever bring back a dev server that has no set.
  if (!server.owner && state !== "Error") {
    const reset = recycleEvents(server);
    if (reset.length > 0) return emit(...reset);
  }
  if (state !== "Shutdown") return nothing;
  return emit({ type: "GameServerDeletionRequested", entity, reason: "Shutdown", message: "the server has shut down" });
}

const awaitingAddressByNode = groupedBy("gs", (server) => (server.placement ? undefined : server.pod?.nodeName));

const allServers = (state: StateView): EntityKey[] => Array.from(state.all("gs"), (server) => server.key);

export const lifecycle: Controller = afterAdoption({
  rule: {
    name: "lifecycle",
    version: 2,
    logsInput: true,
    decide(state, key, context) {
      const server = state.server(key);
      return server ? nextStep(state, server, context) : nothing;
    },
  },
  subjects: allServers,
  affectedBy(state, { event }) {
    if (kindOf(event.entity) === "gs") return isGameplayEvent(event) ? [] : [event.entity];
    if (isNodeEvent(event)) return state.index(awaitingAddressByNode).of(nameOf(event.entity)).keys();
    return event.entity === lifecyclePolicy.key ? allServers(state) : [];
  },
});
