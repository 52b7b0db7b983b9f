import type { Address } from "../../../shared/domain/entities.ts";
import type { GameServerView, View } from "../../../shared/domain/views.ts";
import { table } from "./output.ts";

export interface TableOptions {
  /** Ages are counted up to this. */
  nowMs: number;
  wide?: boolean;
  namespaces?: boolean;
}

export function age(elapsedMs: number): string {
  const seconds = Math.max(0, Math.floor(elapsedMs / 1000));
  if (seconds < 120) return `${seconds}s`;
  if (seconds < 120 * 60) return `${Math.floor(seconds / 60)}m`;
  return seconds < 48 * 3600 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86_400)}d`;
}

export const addressList = (addresses: readonly Address[]): string =>
  addresses.map(({ type, address }) => `${type}=${address}`).join(",") || "<none>";

const why = ({ status }: GameServerView): string | undefined => status.reason && `${status.reason}: ${status.message}`;

const deleting = ({ metadata }: View): string => ("deletionTimestamp" in metadata ? " (deleting)" : "");

type Row = Record<string, unknown>;

function columnsOf(view: View, wide: boolean): Row {
  switch (view.kind) {
    case "GameServer": {
      const { state, address, ports, nodeName, addresses } = view.status;
      const shown = (wide ? ports : ports?.slice(0, 1))?.map(({ port }) => port).join(",");
      const more = wide && { ADDRESSES: addressList(addresses ?? []) };
      return { STATE: `${state}${deleting(view)}`, ADDRESS: address, PORT: shown, NODE: nodeName, ...more };
    }
    case "FleetAutoscaler": {
      const { ableToScale, currentReplicas, desiredReplicas, lastAppliedPolicy, message } = view.status;
      const POLICY = lastAppliedPolicy || view.spec.policy.type;
      return {
        FLEET: view.spec.fleetName,
        POLICY,
        ABLE: ableToScale,
        CURRENT: currentReplicas,
        DESIRED: desiredReplicas,
        MESSAGE: message ?? "",
      };
    }
    case "GameServerAllocationPolicy": {
      const { priority, weight, connectionInfo } = view.spec;
      const ENDPOINTS = connectionInfo?.allocationEndpoints?.join(",") ?? "<this cluster>";
      return { PRIORITY: priority, WEIGHT: weight, CLUSTER: connectionInfo?.clusterName, ENDPOINTS };
    }
    case "Node": {
      const ready = view.status.conditions[0]?.status === "True" ? "Ready" : "NotReady";
      const STATUS = view.spec.unschedulable ? `${ready},SchedulingDisabled` : ready;
      return { STATUS, ADDRESSES: addressList(view.status.addresses), ...(wide && { UID: view.metadata.uid }) };
    }
    default:
      return {
        SCHEDULING: view.spec.scheduling,
        DESIRED: `${view.kind === "Fleet" ? view.status.desiredReplicas : view.spec.replicas}${deleting(view)}`,
        CURRENT: view.status.replicas,
        ALLOCATED: view.status.allocatedReplicas,
        READY: view.status.readyReplicas,
        ...(wide && { RESERVED: view.status.reservedReplicas }),
      };
  }
}

/** The views must be of one kind. */
export function viewTable(views: readonly View[], { nowMs, wide = false, namespaces }: TableOptions): string {
  const reasons = views.map((view) => (view.kind === "GameServer" ? why(view) : undefined));
  const hasReasons = reasons.some(Boolean);
  const rows = views.map((view, index): Row => {
    const { metadata } = view;
    return {
      ...(namespaces && "namespace" in metadata && { NAMESPACE: metadata.namespace }),
      NAME: metadata.name,
      ...columnsOf(view, wide),
      AGE: age(nowMs - Date.parse(metadata.creationTimestamp)),
      ...(hasReasons && { REASON: reasons[index] }),
    };
  });
  return table([Object.keys(rows[0] ?? {}), ...rows.map(Object.values)]);
}
