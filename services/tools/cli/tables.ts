// The tables that `get` and `replay` print, with the columns that kubectl shows for each kind.
import type { Address } from "../../../shared/domain/entities.ts";
import type { View } from "../../../shared/domain/views.ts";
import { table } from "./output.ts";

interface TableOptions {
  /** Ages are counted up to this time. */
  nowMs: number;
  wide?: boolean;
  showNamespace?: boolean;
}

/** Cells by their column's heading. */
type Row = Record<string, unknown>;

function formatAge(elapsedMs: number): string {
  const seconds = Math.max(0, Math.floor(elapsedMs / 1000));
  if (seconds < 120) return `${seconds}s`;
  if (seconds < 120 * 60) return `${Math.floor(seconds / 60)}m`;
  if (seconds < 48 * 3600) return `${Math.floor(seconds / 3600)}h`;
  return `${Math.floor(seconds / 86_400)}d`;
}

export const formatAddresses = (addresses: readonly Address[]): string =>
  addresses.map(({ type, address }) => `${type}=${address}`).join(",") || "<none>";

function reasonOf(view: View): string | undefined {
  if (view.kind !== "GameServer" || !view.status.reason) return undefined;
  return `${view.status.reason}: ${view.status.message}`;
}

const deletingSuffix = ({ metadata }: View): string => ("deletionTimestamp" in metadata ? " (deleting)" : "");

function kindColumns(view: View, wide: boolean): Row {
  switch (view.kind) {
    case "GameServer": {
      const { state, address, ports, nodeName, addresses } = view.status;
      const shownPorts = wide ? ports : ports?.slice(0, 1);
      return {
        STATE: `${state}${deletingSuffix(view)}`,
        ADDRESS: address,
        PORT: shownPorts?.map(({ port }) => port).join(","),
        NODE: nodeName,
        ...(wide && { ADDRESSES: formatAddresses(addresses ?? []) }),
      };
    }
    case "FleetAutoscaler":
      return {
        FLEET: view.spec.fleetName,
        POLICY: view.status.lastAppliedPolicy || view.spec.policy.type,
        ABLE: view.status.ableToScale,
        CURRENT: view.status.currentReplicas,
        DESIRED: view.status.desiredReplicas,
        MESSAGE: view.status.message ?? "",
      };
    case "GameServerAllocationPolicy": {
      const { priority, weight, connectionInfo } = view.spec;
      return {
        PRIORITY: priority,
        WEIGHT: weight,
        CLUSTER: connectionInfo?.clusterName,
        ENDPOINTS: connectionInfo?.allocationEndpoints?.join(",") ?? "<this cluster>",
      };
    }
    case "Node": {
      const readiness = view.status.conditions[0]?.status === "True" ? "Ready" : "NotReady";
      return {
        STATUS: view.spec.unschedulable ? `${readiness},SchedulingDisabled` : readiness,
        ADDRESSES: formatAddresses(view.status.addresses),
        ...(wide && { UID: view.metadata.uid }),
      };
    }
    case "Fleet":
    case "GameServerSet": {
      const desired = view.kind === "Fleet" ? view.status.desiredReplicas : view.spec.replicas;
      return {
        SCHEDULING: view.spec.scheduling,
        DESIRED: `${desired}${deletingSuffix(view)}`,
        CURRENT: view.status.replicas,
        ALLOCATED: view.status.allocatedReplicas,
        READY: view.status.readyReplicas,
        ...(wide && { RESERVED: view.status.reservedReplicas }),
      };
    }
  }
}

/** The views must all be of one kind. */
export function viewTable(views: readonly View[], { nowMs, wide = false, showNamespace }: TableOptions): string {
  const showReason = views.some((view) => reasonOf(view) !== undefined);
  const rows = views.map((view): Row => {
    const { metadata } = view;
    return {
      ...(showNamespace && "namespace" in metadata && { NAMESPACE: metadata.namespace }),
      NAME: metadata.name,
      ...kindColumns(view, wide),
      AGE: formatAge(nowMs - Date.parse(metadata.creationTimestamp)),
      ...(showReason && { REASON: reasonOf(view) }),
    };
  });
  const headings = Object.keys(rows[0] ?? {});
  return table([headings, ...rows.map(Object.values)]);
}
