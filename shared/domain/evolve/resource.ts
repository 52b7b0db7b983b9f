// What the folds of all resources share: creation, a new spec, deletion, and the link to a Kubernetes object.
import { Immer } from "immer";
import type { Metadata } from "../../agones/specs.ts";
import { sameValue } from "../../support/records.ts";
import type { Entity, Resource } from "../entities.ts";
import type { ObjectEvent } from "../events.ts";
import { type EntityKey, nameOf, namespaceOf } from "../keys.ts";

/** Where and when in the log an event stands. */
export interface LogPoint {
  position: number;
  timeMs: number;
}

// Freezing would walk every new value, pod templates included, and would freeze the events that they came from.
export const { produce } = new Immer({ autoFreeze: false });

/** Returns the entity with the changes that `change` makes to its draft, and with the position of this event. */
export function update<E extends Entity>(entity: E, at: LogPoint, change: (draft: E) => void): E {
  return produce(entity, (draft: E) => {
    draft.position = at.position;
    change(draft);
  });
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

/** As in Kubernetes, the generation grows only when the spec differs. */
export function setSpec<Spec>(draft: Resource & { spec: Spec }, spec: Spec): void {
  if (!sameValue(draft.spec, spec)) draft.generation += 1;
  draft.spec = spec;
}

/** Takes over the metadata and spec of a manifest that is applied to an existing resource. */
export function setManifest<Spec>(draft: Resource & { spec: Spec }, applied: { metadata: Metadata; spec: Spec }): void {
  draft.labels = applied.metadata.labels;
  draft.annotations = applied.metadata.annotations;
  setSpec(draft, applied.spec);
}

/** The fields that the event changes in a resource, if any. */
export function objectFieldsAfter({ object }: Resource, event: ObjectEvent): Partial<Resource> | undefined {
  if (event.type === "ObjectDeleted")
    return object?.uid === event.uid ? { object: { ...object, gone: true } } : undefined;
  const { uid, version, generation, edit, sidecarTimerMs, takenOver } = event;
  return {
    ...takenOver,
    object: { uid, version, generation, ...(edit && { edit }), ...(sidecarTimerMs && { sidecarTimerMs }) },
  };
}
