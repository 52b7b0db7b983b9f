import type { Autoscaler } from "../entities.ts";
import type { AutoscalerEvent } from "../events.ts";
import { deleting, type LogPoint, newResource, withSpec } from "./moment.ts";

export function evolveAutoscaler(
  autoscaler: Autoscaler | undefined,
  event: AutoscalerEvent,
  at: LogPoint,
): Autoscaler | undefined {
  switch (event.type) {
    case "AutoscalerApplied":
      if (autoscaler?.uid === event.uid) return withSpec(autoscaler, event.spec, at, event.metadata);
      return { ...newResource(event.entity, event.uid, event.metadata, at), spec: event.spec };
    case "AutoscalerStatusChanged":
      return autoscaler && { ...autoscaler, position: at.position, status: event.status };
    case "AutoscalerDeletionRequested":
      return autoscaler && deleting(autoscaler, at);
    case "AutoscalerDeleted":
      return undefined;
  }
}
