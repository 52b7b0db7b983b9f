// Follows the event feed across broken connections.
import { createParser, type EventSourceMessage } from "eventsource-parser";
import { abortedError, type Connection, type Query } from "./connection.ts";
import { MatchyardError } from "./errors.ts";
import { badResponse, parseObject } from "./failures.ts";
import type { Retries } from "./retries.ts";
import type { FeedEvent, FeedItem, FollowOptions } from "./types.ts";

/** Without an event, it only moves the cursor. */
interface Message {
  cursor: string;
  event?: FeedEvent;
}

/** The messages of one connection. It ends only by throwing, and drops a message that was cut off. */
async function* messagesOf(connection: Connection, retries: Retries, query: Query): AsyncGenerator<Message> {
  const parsed: EventSourceMessage[] = [];
  const parser = createParser({ onEvent: (message) => parsed.push(message), onComment: () => retries.reset() });
  const request = { ...retries.limits, path: "v1/events", query };
  for await (const text of connection.stream(request, "text/event-stream")) {
    parser.feed(text);
    for (const { event: name = "message", id: cursor, data } of parsed.splice(0)) {
      if (request.signal?.aborted) throw abortedError();
      if (name === "failure") throw connection.refusal(200, data);
      // A later release may send other kinds of message.
      if (name !== "message" && name !== "cursor") continue;
      const event = parseObject(data) as FeedEvent | undefined;
      if (!cursor || (name === "message" && !event)) throw badResponse("an event");
      retries.reset();
      yield { cursor, event };
    }
  }
  throw new MatchyardError("Unavailable", "the api closed the feed");
}

function withAdvice(error: unknown): unknown {
  if (!(error instanceof MatchyardError) || (error.reason !== "Gone" && error.reason !== "Conflict")) return error;
  const advice = "events may have been missed, so take a new cursor, and then look up your matches";
  return new MatchyardError(error.reason, `cannot follow from this cursor: ${error.message}; ${advice}`);
}

async function* messagesAfter(connection: Connection, retries: Retries, after: string, filters: Query) {
  let cursor = after;
  for (;;) {
    try {
      for await (const message of messagesOf(connection, retries, { ...filters, after: cursor })) {
        cursor = message.cursor;
        yield message;
      }
    } catch (error) {
      await retries.pauseAfter(withAdvice(error));
    }
  }
}

export async function* follow(
  connection: Connection,
  retries: Retries,
  options: FollowOptions,
): AsyncGenerator<FeedItem> {
  // A misspelt filter goes to the api, which refuses it. Dropping it here would give more events than were meant.
  const { after, onProgress, signal: _signal, ...filters } = options;
  if (!after) throw new MatchyardError("Invalid", 'give `after`: a stored cursor, one from cursor(), or "oldest"');
  for await (const { cursor, event } of messagesAfter(connection, retries, after, filters)) {
    if (event) yield { cursor, event };
    else await onProgress?.(cursor);
  }
}

/** A feed that starts now first says where that is. Every token that may follow the feed may ask for this type. */
export const currentCursor = (connection: Connection, retries: Retries): Promise<string> =>
  retries.run(async () => {
    for await (const { cursor } of messagesOf(connection, retries, { type: "MatchEnded" })) return cursor;
    throw badResponse("a feed");
  });
