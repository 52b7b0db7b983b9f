import type { Event } from "../domain/events.ts";
import type { FoldedRecord } from "../log/fold.ts";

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

export function eventViews({ position, timeMs, commits }: FoldedRecord): EventView[] {
  const time = new Date(timeMs).toISOString();
  let index = 0;
  return commits.flatMap(({ commit: { by }, changes }) =>
    changes.map(({ event }) => {
      const { type, entity } = event;
      return { position, index: index++, time, type, entity, by, ...fieldsOf(event) };
    }),
  );
}
