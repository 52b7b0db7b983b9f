// Questions about one game server that several services ask.
import { DEV_ADDRESS_ANNOTATION, FLEET_LABEL, PUBLIC_ADDRESS_ANNOTATION } from "../agones/names.ts";
import { own } from "../support/records.ts";
import type { Address, AllocatedServer, Entity, GameServer, ServerState } from "./entities.ts";
import { type EntityKey, fleetKey } from "./keys.ts";

const BEFORE_READY: readonly ServerState[] = ["PortAllocation", "Creating", "Starting", "Scheduled", "RequestReady"];

export const asServer = (entity: Entity | undefined): GameServer | undefined =>
  entity && "stateSinceMs" in entity ? entity : undefined;

export const isBeforeReady = (server: GameServer): boolean => BEFORE_READY.includes(server.state);

/** It is shut down or being deleted, and its set no longer counts it. */
export const isLeaving = (server: GameServer): boolean =>
  server.state === "Shutdown" || server.deletionMs !== undefined;

/** Its state may still change through the SDK or an allocation. */
export const isLive = (server: GameServer): boolean =>
  !isLeaving(server) && server.state !== "Unhealthy" && server.state !== "Error";

/** Players are, or may be, on it. */
export const holdsMatch = (server: GameServer): boolean =>
  (server.state === "Allocated" || server.state === "Reserved") && !isLeaving(server);

/** The runtime has reported the game's end, though the verdict may not be logged yet. */
export const podHasEnded = ({ pod }: GameServer): boolean =>
  Boolean(pod && (pod.exit || pod.failure || pod.terminating || pod.gone));

export const devAddress = (server: GameServer): string | undefined => own(server.annotations, DEV_ADDRESS_ANNOTATION);

/** A runtime should create its pod. */
export const needsPod = (server: GameServer): boolean =>
  isLive(server) &&
  server.ports !== undefined &&
  server.podRefusal === undefined &&
  !server.pod &&
  !server.placement &&
  devAddress(server) === undefined;

/** It came from Agones with an address, and the runtime has not said yet whether its pod is there. */
export const awaitsAdoptedPod = (server: GameServer): boolean =>
  Boolean(server.agonesSidecar && server.placement && !server.pod) && isLive(server);

/** A runtime should delete its pod. */
export const podMustGo = (server: GameServer): boolean =>
  server.deletionMs !== undefined && server.pod !== undefined && !server.pod.gone;

/** The fleet that its label names, which need not exist. */
export function fleetOf(server: GameServer): EntityKey | undefined {
  const name = own(server.labels, FLEET_LABEL);
  return name ? fleetKey(server.namespace, name) : undefined;
}

/** The address in SDK and allocation replies: the user's own, behind a proxy or mesh, or else the node's. */
export const publicAddress = ({ annotations, placement }: Pick<AllocatedServer, "annotations" | "placement">): string =>
  own(annotations, PUBLIC_ADDRESS_ANNOTATION) || (placement?.advertised.address ?? "");

/** `status.addresses`: the node's addresses, then each Pod IP. */
export function statusAddresses({ placement, pod }: Pick<AllocatedServer, "placement" | "pod">): Address[] {
  if (!placement) return [];
  return [...placement.addresses, ...(pod?.ips ?? []).map((address) => ({ type: "PodIP", address }))];
}

/** `status.ports`, which appear together with the address. */
export function statusPorts({
  placement,
  ports,
}: Pick<AllocatedServer, "placement" | "ports">): { name: string; port: number }[] {
  if (!placement || !ports) return [];
  return ports.map((port) => ({
    name: port.name ?? "",
    port: (port.portPolicy === "None" ? port.containerPort : port.hostPort) ?? 0,
  }));
}
