// The tables that `get` and `replay` print, with the columns that kubectl shows for each kind.
import type { Address } from "../../../shared/domain/entities.ts";
import type { View } from "../../../shared/domain/views.ts";
import { compareText, getOwn } from "../../../shared/support/records.ts";
import { table } from "./output.ts";

export interface TableOptions {
  /** Ages are counted up to this time. */
  nowMs: number;
  wide?: boolean;
  showNamespace?: boolean;
  showLabels?: boolean;
  /** The labels that get a column each. */
  labelColumns?: string[];
  /** Later rows may need the columns that the first ones leave empty, and a long message would widen them all. */
  isWatch?: boolean;
}

/** Cells by their column's heading. */
type Row = Record<string, unknown>;

export function formatAge(elapsedMs: number): string {
  const seconds = Math.max(0, Math.floor(elapsedMs / 1000));
  if (seconds < 120) return `${seconds}s`;
  if (seconds < 120 * 60) return `${Math.floor(seconds / 60)}m`;
  if (seconds < 48 * 3600) return `${Math.floor(seconds / 3600)}h`;
  return `${Math.floor(seconds / 86_400)}d`;
}

export const formatAddresses = (addresses: readonly Address[]): string =>
  addresses.map(({ type, address }) => `${type}=${address}`).join(",") || "<none>";

function reasonOf(view: View, isBrief = false): string | undefined {
  if (view.kind !== "GameServer" || !view.status.reason) return undefined;
  return isBrief ? view.status.reason : `${view.status.reason}: ${view.status.message}`;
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

/** As COUNT/CAPACITY, from a counter or list that is called `players`, or else from player tracking. */
function playersOf(view: View): string | undefined {
  if (view.kind !== "GameServer" && view.kind !== "Fleet" && view.kind !== "GameServerSet") return undefined;
  const { counters, lists, players } = view.status;
  const tracked = players && (players.count > 0 || players.capacity > 0) ? players : undefined;
  const source = counters?.players ?? lists?.players ?? tracked;
  if (!source) return undefined;
  return `${"count" in source ? source.count : (source.values?.length ?? 0)}/${source.capacity}`;
}

const labelsOf = ({ metadata }: View): Record<string, string> => ("labels" in metadata && metadata.labels) || {};

function formatLabels(view: View): string {
  const entries = Object.entries(labelsOf(view)).sort(([a], [b]) => compareText(a, b));
  return entries.map(([key, value]) => `${key}=${value}`).join(",") || "<none>";
}

/**
 * The headings, and then a row for each view. The views must all be of one kind. A new column goes after the released
 * ones, since scripts cut them by position.
 */
export function viewRows(views: readonly View[], options: TableOptions): unknown[][] {
  const { nowMs, wide = false, showNamespace, showLabels, labelColumns = [], isWatch } = options;
  const kind = views[0]?.kind ?? "";
  const showReason = isWatch ? kind === "GameServer" : views.some((view) => reasonOf(view) !== undefined);
  const showPlayers = isWatch
    ? ["GameServer", "GameServerSet", "Fleet"].includes(kind)
    : views.some((view) => playersOf(view) !== undefined);
  // An empty cell before another would shift that one for a script that splits at spaces.
  const noReason = showPlayers || showLabels || labelColumns.length > 0 ? "<none>" : "";
  const rows = views.map((view) => {
    const { metadata } = view;
    const row: Row = {
      ...(showNamespace && "namespace" in metadata && { NAMESPACE: metadata.namespace }),
      NAME: metadata.name,
      ...kindColumns(view, wide),
      AGE: formatAge(nowMs - Date.parse(metadata.creationTimestamp)),
      ...(showReason && { REASON: reasonOf(view, isWatch) ?? noReason }),
      ...(showPlayers && { PLAYERS: playersOf(view) ?? "<none>" }),
    };
    const labelCells = labelColumns.map((key) => [key.replace(/.*\//, "").toUpperCase(), getOwn(labelsOf(view), key)]);
    return [...Object.entries(row), ...labelCells, ...(showLabels ? [["LABELS", formatLabels(view)]] : [])];
  });
  return [(rows[0] ?? []).map(([heading]) => heading), ...rows.map((row) => row.map(([, cell]) => cell))];
}

export const viewTable = (views: readonly View[], options: TableOptions): string => table(viewRows(views, options));
