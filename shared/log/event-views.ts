import type { Event } from "../domain/events.ts";
import type { Change } from "../domain/evolve/evolve.ts";
import { asServer } from "../domain/game-server.ts";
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

function fieldsOf({ event, after }: Change): object {
  // A matchmaker knows its match by the labels that it gave, which are too large to log once more.
  if (event.type === "MatchEnded") return { ...event, labels: asServer(after)?.labels ?? {} };
  // This event has a `position` of its own, which would overwrite the record's.
  return event.type === "HorizonMoved" ? { horizon: event.position } : event;
}

/** The record's counted events that are wanted. An event has the same `index` whichever others are wanted. */
export function eventViews(record: FoldedRecord, wanted: (change: Change) => boolean = () => true): EventView[] {
  const { position, timeMs, commits } = record;
  const time = new Date(timeMs).toISOString();
  const views: EventView[] = [];
  let index = 0;
  for (const { commit, changes } of commits) {
    for (const change of changes) {
      const { type, entity } = change.event;
      if (wanted(change)) views.push({ position, index, time, type, entity, by: commit.by, ...fieldsOf(change) });
      index += 1;
    }
  }
  return views;
}
