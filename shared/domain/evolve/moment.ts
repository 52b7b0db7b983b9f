import type { Metadata } from "../../agones/specs.ts";
import { sameValue } from "../../support/records.ts";
import type { Resource } from "../entities.ts";
import { type EntityKey, nameOf, namespaceOf } from "../keys.ts";

/** Where and when in the log an event stands. */
export interface LogPoint {
  position: number;
  timeMs: number;
}

export const newResource = (key: EntityKey, uid: string, metadata: Metadata, at: LogPoint): Resource => ({
  key,
  position: at.position,
  namespace: namespaceOf(key),
  name: nameOf(key),
  uid,
  generation: 1,
  createdMs: at.timeMs,
  labels: metadata.labels,
  annotations: metadata.annotations,
});

export function withSpec<R extends Resource & { spec: unknown }>(
  resource: R,
  spec: R["spec"],
  at: LogPoint,
  meta?: Metadata,
): R {
  const generation = resource.generation + (sameValue(resource.spec, spec) ? 0 : 1);
  return { ...resource, ...meta, spec, generation, position: at.position };
}

export const deleting = <R extends Resource>(resource: R, at: LogPoint): R => ({
  ...resource,
  deletionMs: resource.deletionMs ?? at.timeMs,
  position: at.position,
});
