// Questions about one game server that several services ask.
import {
  AUTO_READY_ANNOTATION,
  DEV_ADDRESS_ANNOTATION,
  FLEET_LABEL,
  PUBLIC_ADDRESS_ANNOTATION,
  RECYCLE_ANNOTATION,
} from "../agones/names.ts";
import { getOwn } from "../support/records.ts";
import type { Address, AllocatedServer, Entity, GameServer, ServerState } from "./entities.ts";
import type { Event } from "./events.ts";
import { type EntityKey, fleetKey } from "./keys.ts";

const BEFORE_READY: readonly ServerState[] = ["PortAllocation", "Creating", "Starting", "Scheduled", "RequestReady"];

export const asServer = (entity: Entity | undefined): GameServer | undefined =>
  entity && "stateSinceMs" in entity ? entity : undefined;

export const isBeforeReady = (server: GameServer): boolean => BEFORE_READY.includes(server.state);

/** It is shut down or being deleted, and its set no longer counts it. */
export const isLeaving = (server: GameServer): boolean =>
  server.state === "Shutdown" || server.deletionMs !== undefined;

export const isStarting = (server: GameServer): boolean => isBeforeReady(server) && !isLeaving(server);

/** Its state may still change through the SDK or an allocation. */
export const isLive = (server: GameServer): boolean =>
  !isLeaving(server) && server.state !== "Unhealthy" && server.state !== "Error";

/** Players are, or may be, on it. */
export const holdsMatch = (server: GameServer): boolean =>
  (server.state === "Allocated" || server.state === "Reserved") && !isLeaving(server);

/** The runtime has reported the game's end, though the verdict may not be logged yet. */
export const podHasEnded = ({ pod }: GameServer): boolean =>
  Boolean(pod && (pod.exit || pod.failure || pod.terminating || pod.gone));

export const devAddress = (server: GameServer): string | undefined =>
  getOwn(server.annotations, DEV_ADDRESS_ANNOTATION);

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
  const name = getOwn(server.labels, FLEET_LABEL);
  return name ? fleetKey(server.namespace, name) : undefined;
}

/** The address in SDK and allocation replies: the user's own, behind a proxy or mesh, or else the node's. */
export const publicAddress = ({ annotations, placement }: Pick<AllocatedServer, "annotations" | "placement">): string =>
  getOwn(annotations, PUBLIC_ADDRESS_ANNOTATION) || (placement?.advertised.address ?? "");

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

/** A dev server is a game that someone runs by hand. */
export const isDevServer = (server: GameServer): boolean => server.applied !== undefined;

/** A switch is read from the metadata that was applied, which no allocation can change. */
function isSwitchedOn(server: GameServer, annotation: string, byDefault: boolean): boolean {
  const value = getOwn(server.applied?.annotations, annotation)?.toLowerCase();
  if (value === "true") return true;
  if (value === "false") return false;
  return byDefault;
}

export const isAutoReady = (server: GameServer, byDefault: boolean): boolean =>
  isDevServer(server) && isSwitchedOn(server, AUTO_READY_ANNOTATION, byDefault);

/**
 * The event that resets a dev server, if it asks to be recycled. It belongs in the commit that shuts the server down.
 * Between two commits, the game's next call would be ignored, and a set would replace the server.
 */
export function recycleEvents(server: GameServer): Event[] {
  if (!isSwitchedOn(server, RECYCLE_ANNOTATION, false) || server.deletionMs !== undefined) return [];
  return [{ type: "GameServerRecycled", entity: server.key }];
}
