import type { Resource } from "../entities.ts";
import { type EntityKey, nameOf, namespaceOf } from "../keys.ts";
import type { Metadata } from "../specs.ts";

/** Where and when in the log an event stands. */
export interface Moment {
  position: number;
  timeMs: number;
}

export const newResource = (key: EntityKey, uid: string, metadata: Metadata, at: Moment): Resource => ({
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
