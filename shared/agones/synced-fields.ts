// Reads a GameServer's Kubernetes object into the form that the log uses, so that the two can be compared.
import { clamp, type Int64, MAX_INT64 } from "../support/int64.ts";
import { mapValues } from "../support/records.ts";
import type { KubeObject } from "./kube-objects.ts";
import { BASELINE_ANNOTATION, LAST_APPLIED_ANNOTATION } from "./names.ts";
import type { Counter, List, Metadata, Players, StringMap } from "./specs.ts";

/** The fields of a GameServer that both the log and Kubernetes's clients may change. */
export interface SyncedFields extends Metadata {
  state: string;
  counters: Record<string, Counter>;
  lists: Record<string, List>;
}

type Integer = number | bigint | null | undefined;

interface Status {
  state?: string;
  players?: { capacity?: Integer; ids?: string[] | null } | null;
  counters?: Record<string, { count?: Integer; capacity?: Integer } | null> | null;
  lists?: Record<string, { capacity?: Integer; values?: string[] | null } | null> | null;
}

const DEFAULT_CAPACITY = 1000;

export const toInt64 = (value: Integer, fallback: number): Int64 =>
  String(clamp(BigInt(value ?? fallback), 0n, MAX_INT64));

/** Annotations that belong to the object alone, and never enter the log. */
export const isObjectOnly = (key: string): boolean => key === BASELINE_ANNOTATION || key === LAST_APPLIED_ANNOTATION;

export const filterKeys = (map: StringMap | undefined, keeps: (key: string) => boolean): StringMap =>
  Object.fromEntries(Object.entries(map ?? {}).filter(([key]) => keeps(key)));

export function syncedFieldsOf({
  metadata,
  status,
}: Pick<KubeObject, "status"> & { metadata: Partial<Metadata> }): SyncedFields {
  const { state = "", counters, lists } = (status ?? {}) as Status;
  return {
    state,
    labels: metadata.labels ?? {},
    annotations: filterKeys(metadata.annotations, (key) => !isObjectOnly(key)),
    counters: mapValues(counters ?? {}, (counter) => ({
      count: toInt64(counter?.count, 0),
      capacity: toInt64(counter?.capacity, DEFAULT_CAPACITY),
    })),
    lists: mapValues(lists ?? {}, (list) => ({
      capacity: toInt64(list?.capacity, DEFAULT_CAPACITY),
      values: list?.values ?? [],
    })),
  };
}

export function playersOfObject({ spec, status }: KubeObject): Players | undefined {
  const { players } = (status ?? {}) as Status;
  // All zeros is what a server without `spec.players` shows.
  const isTracked = players && (spec?.players || Number(players.capacity) > 0 || players.ids);
  return isTracked ? { capacity: toInt64(players.capacity, 0), ids: players.ids ?? [] } : undefined;
}

export const reservedUntilOfObject = ({ status }: KubeObject): number | undefined =>
  Date.parse(String(status?.reservedUntil)) || undefined;
