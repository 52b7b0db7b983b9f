// The two wire formats of a stream: JSON Lines and server-sent events. Text from users is only ever sent inside JSON,
// which escapes line breaks, so it cannot forge an item.
import type { EventView } from "../../shared/log/event-views.ts";
import { escapeControls } from "../../shared/support/quote.ts";
import { eventId } from "./cursor.ts";
import type { Failure } from "./errors.ts";

export const JSON_LINES = "application/x-ndjson";
export const EVENT_STREAM = "text/event-stream";

/** Each method gives the text of an item. The sender adds a line break to it. */
export interface Framing {
  contentType: string;
  /** Lets a client tell a quiet log from a dead connection. */
  heartbeat(): string;
  failure(failure: Failure): string;
}

export interface EventFraming extends Framing {
  /** The events of one record that passed the client's filter. */
  events(views: EventView[], logId: string): string;
  /** Tells the client that it has been sent everything up to `position`. */
  cursor(position: number, logId: string): string;
}

/** Also escapes the characters that JSON leaves alone, but that terminals obey or some clients split lines at. */
const toJson = (value: object): string => escapeControls(JSON.stringify(value));

export const jsonLines: EventFraming = {
  contentType: JSON_LINES,
  heartbeat: () => "",
  failure: (error) => toJson({ error }),
  events: (views) => views.map(toJson).join("\n"),
  cursor: (cursor) => toJson({ cursor }),
};

export const serverSentEvents: EventFraming = {
  contentType: EVENT_STREAM,
  heartbeat: () => ": heartbeat\n",
  // The event is not called `error`, because that is EventSource's name for a broken connection.
  failure: (failure) => `event: failure\ndata: ${toJson(failure)}\n`,
  events(views, logId) {
    const messages = views.map((view) => {
      // The last id stands for the whole record, so that a client can resume from it after the record is trimmed.
      const isLast = view === views.at(-1);
      const id = eventId(logId, view.position, isLast ? undefined : view.index);
      return `id: ${id}\ndata: ${toJson(view)}\n`;
    });
    return messages.join("\n");
  },
  // Some clients drop an id that comes without data. A bare `data` is empty, and scripts that look for `data:` skip it.
  cursor: (position, logId) => `event: cursor\nid: ${eventId(logId, position)}\ndata\n`,
};
