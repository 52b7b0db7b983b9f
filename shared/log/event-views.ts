import type { Event } from "../domain/events.ts";
import type { Change } from "../domain/evolve/evolve.ts";
import type { FoldedRecord } from "./fold.ts";

/** A counted event as users see it. The event's own fields follow these. */
export interface EventView {
  position: number;
  /** Its place among the counted events of its record, from 0. */
  index: number;
  time: string;
  type: Event["type"];
  entity: string;
  /** The service that logged it. */
  by: string;
  [field: string]: unknown;
}

function fieldsOf(event: Event): object {
  // Its own `position` would hide the record's.
  return event.type === "HorizonMoved" ? { horizon: event.position } : event;
}

/** An event has the same `index` whichever others are wanted. */
export function eventViews(record: FoldedRecord, wanted: (change: Change) => boolean = () => true): EventView[] {
  const { position, timeMs, commits } = record;
  const time = new Date(timeMs).toISOString();
  return commits
    .flatMap(({ commit: { by }, changes }) => changes.map((change) => ({ by, change })))
    .flatMap(({ by, change }, index) => {
      const { type, entity } = change.event;
      return wanted(change) ? [{ position, index, time, type, entity, by, ...fieldsOf(change.event) }] : [];
    });
}
