import type { Entity, Resource } from "../entities.ts";
import type { ObjectEvent } from "../events.ts";
import type { LogPoint } from "./moment.ts";

export function evolveObject(
  entity: Entity | undefined,
  event: ObjectEvent,
  { position }: LogPoint,
): Entity | undefined {
  if (!entity || !("namespace" in entity)) return entity;
  if (event.type === "ObjectDeleted") {
    return entity.object?.uid === event.uid
      ? { ...entity, position, object: { ...entity.object, gone: true } }
      : entity;
  }
  const { uid, version, generation, edit, sidecarTimerMs, takenOver } = event;
  const object = { uid, version, generation, ...(edit && { edit }), ...(sidecarTimerMs && { sidecarTimerMs }) };
  return { ...entity, ...(takenOver as Pick<Resource, "createdMs"> | undefined), position, object };
}
