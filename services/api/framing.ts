// How the items of a stream look on the wire. Text from users is inside JSON, where no line break is left bare.
import type { EventView } from "../../shared/log/event-views.ts";
import { escapeControls } from "../../shared/support/terminal.ts";
import { idOf } from "./cursor.ts";
import type { Failure } from "./errors.ts";

export const JSON_LINES = "application/x-ndjson";
export const EVENT_STREAM = "text/event-stream";

/** A line break is added to each text that is sent. */
export interface Framing {
  type: string;
  /** By this a client tells a quiet log from a dead connection. */
  heartbeat(): string;
  failure(failure: Failure): string;
}

export interface EventFraming extends Framing {
  /** The wanted events of one record. */
  events(views: EventView[], log: string): string;
  /** Says that nothing more is to come up to `position`. */
  cursor(position: number, log: string): string;
}

/** Also escapes what JSON leaves alone, yet terminals obey and some clients split lines at. */
const json = (value: object): string => escapeControls(JSON.stringify(value));

export const jsonLines: EventFraming = {
  type: JSON_LINES,
  heartbeat: () => "",
  failure: (error) => json({ error }),
  events: (views) => views.map(json).join("\n"),
  cursor: (cursor) => json({ cursor }),
};

export const serverSentEvents: EventFraming = {
  type: EVENT_STREAM,
  heartbeat: () => ": heartbeat\n",
  // Not `error`, which is EventSource's name for a broken connection.
  failure: (failure) => `event: failure\ndata: ${json(failure)}\n`,
  events: (views, log) =>
    views
      .map((view, place) => {
        // The last id covers the record, so that resuming from it does not need the record to be kept.
        const id = idOf(log, view.position, place === views.length - 1 ? undefined : view.index);
        return `id: ${id}\ndata: ${json(view)}\n`;
      })
      .join("\n"),
  // Some clients drop an id that comes without data. A bare `data` is empty, and scripts that look for `data:` skip it.
  cursor: (position, log) => `event: cursor\nid: ${idOf(log, position)}\ndata\n`,
};
