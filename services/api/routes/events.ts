// `GET /v1/events`: past and live events, as JSON Lines or as server-sent events.
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";
import { DEFAULT_NAMESPACE } from "../../../shared/agones/names.ts";
import { type EventFilter, parseEventTypes } from "../../../shared/domain/event-filter.ts";
import { withoutOutput } from "../../../shared/domain/game-output.ts";
import { fleetKey } from "../../../shared/domain/keys.ts";
import { UnavailableError } from "../../../shared/log/errors.ts";
import type { Head } from "../../../shared/log/log.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import { parseEndTime, parseTime } from "../../../shared/support/time.ts";
import type { PerToken, TokenKind } from "../access.ts";
import { type Cursor, checkNotAhead, checkSameLog, cursorSchema, OLDEST } from "../cursor.ts";
import { electionRetry } from "../election.ts";
import { failureOf, Refusal } from "../errors.ts";
import { Follower } from "../follower.ts";
import { EVENT_STREAM, type EventFraming, JSON_LINES, jsonLines, serverSentEvents } from "../framing.ts";
import { permittedEvents } from "../matchmaker-rights.ts";
import { booleanParameter, namespaceParameter } from "../parameters.ts";
import { eventLine, eventResponse } from "../response-schemas.ts";
import { route, validate } from "../route.ts";
import type { StreamPool } from "../streams.ts";

/** Tells an EventSource how many milliseconds to wait before it reconnects. */
const RECONNECT_DELAY = "retry: 1000\n";
const WEEK_MS = 604_800_000;

const nameParameter = z.string().regex(/^[^/]+$/, "must be a name, without a slash");
const wholeNumber = z
  .string()
  .regex(/^\d{1,15}$/, "must be a whole number")
  .transform(Number);

const eventsQuery = z.strictObject({
  after: cursorSchema.optional().describe("A position, an event's id, or `oldest`. It asks for server-sent events."),
  entity: z.string().optional().describe("One object, such as gs/default/arena-x7k2p."),
  namespace: namespaceParameter.optional(),
  type: z
    .union([z.string(), z.array(z.string())])
    .optional()
    .describe("Event types, repeated or with commas between."),
  fleet: nameParameter.optional().describe("A fleet, with its sets and servers."),
  node: nameParameter.optional().describe("A node, with its servers."),
  since: z.string().optional().describe("A time in ISO 8601 or, for JSON Lines, such as `10m ago`."),
  until: z.string().optional().describe("Likewise, for JSON Lines that do not follow."),
  follow: booleanParameter
    .optional()
    .describe("Whether JSON Lines go on with new events. Server-sent events always do."),
  cursors: booleanParameter
    .optional()
    .describe("Whether JSON Lines that follow say how far the filter has dropped events."),
  from: wholeNumber.optional().describe("Instead of `after`, the first position that is wanted."),
  index: wholeNumber.optional().describe("The first event that is wanted at `from`."),
  log: z.string().optional().describe("The id of the log that the position belongs to."),
});
type EventsQuery = z.infer<typeof eventsQuery>;

const resumeHeaders = z.object({ "Last-Event-ID": cursorSchema.optional() });

/** The cursor that an EventSource sends when it reconnects. An empty header counts as none. */
function resumeCursorOf({ headers }: FastifyRequest): Cursor | undefined {
  const parsed = validate(resumeHeaders, { "Last-Event-ID": headers["last-event-id"] || undefined });
  return parsed["Last-Event-ID"];
}

function filterOf({ entity, namespace, type, fleet, node }: EventsQuery, request: FastifyRequest): EventFilter {
  return permittedEvents(request.matchmaker, {
    entity,
    namespace,
    node,
    types: type === undefined ? undefined : parseEventTypes([type].flat()),
    fleet: fleet && fleetKey(namespace ?? DEFAULT_NAMESPACE, fleet),
  });
}

function periodOf({ since, until, follow }: EventsQuery, { nowMs }: Head): { sinceMs: number; untilMs: number } {
  const sinceMs = since === undefined ? -Infinity : parseTime(since, nowMs);
  const untilMs = until === undefined ? Infinity : parseEndTime(until, nowMs, sinceMs);
  if (follow && until !== undefined) throw new Refusal("Invalid", "give follow or until, not both");
  if (sinceMs > untilMs) throw new Refusal("Invalid", "since is later than until");
  return { sinceMs, untilMs };
}

/** An EventSource reconnects with the same URL whenever the stream ends, so the URL must mean the same each time. */
function checkReconnectable({ since, until, follow }: EventsQuery): void {
  if (until !== undefined || follow === false) {
    throw new Refusal("Invalid", `server-sent events have no end; for a range, send "Accept: ${JSON_LINES}"`);
  }
  if (since === undefined) return;
  const nowMs = Date.now();
  const isRelative = parseTime(since, nowMs) !== parseTime(since, nowMs + WEEK_MS);
  if (isRelative) {
    throw new Refusal("Invalid", "since would move with each reconnection, and skip events; give a time in ISO 8601");
  }
}

/** Where the client asked to start, if it said so. */
function requestedCursor(query: EventsQuery, resumeCursor: Cursor | undefined, head: Head): Cursor | undefined {
  const { after, from, index, log } = query;
  if (after && (from !== undefined || index !== undefined)) {
    throw new Refusal("Invalid", "give after or from, not both");
  }
  const cursor = resumeCursor ?? after;
  checkSameLog(cursor?.log ?? log, head);
  if (cursor) {
    checkNotAhead(cursor, head);
    return cursor;
  }
  return from === undefined ? undefined : { from, index: index ?? 0 };
}

/** The read-only token must not see what games printed, which can hold secrets. */
function framingFor(tokenKind: TokenKind, framing: EventFraming): EventFraming {
  if (tokenKind === "full") return framing;
  return { ...framing, events: (views, logId) => framing.events(views.map(withoutOutput), logId) };
}

export function eventRoutes(
  server: FastifyInstance,
  context: ServiceContext,
  followers: PerToken<StreamPool>,
  downloads: PerToken<StreamPool>,
): void {
  const withRetry = electionRetry(context);

  async function sendJsonLines(query: EventsQuery, resumeCursor: Cursor | undefined, reply: FastifyReply) {
    const { tokenKind } = reply.request;
    const filter = filterOf(query, reply.request);
    const pool = (query.follow ? followers : downloads).of(reply.request);
    await pool.send(reply, async (signal) => {
      const head = await withRetry(signal, () => context.reader.catchUp());
      const follower = new Follower(context, head, {
        cursor: requestedCursor(query, resumeCursor, head) ?? OLDEST,
        filter,
        ...periodOf(query, head),
        framing: framingFor(tokenKind, jsonLines),
      });
      await withRetry(signal, () => follower.preloadBase());
      const lines = query.follow ? follower.follow(signal) : follower.past(signal);
      const framing = query.cursors ? { ...jsonLines, heartbeat: () => follower.heartbeat() } : jsonLines;
      return { head, lines, framing };
    });
  }

  async function sendServerSentEvents(query: EventsQuery, resumeCursor: Cursor | undefined, reply: FastifyReply) {
    const { tokenKind } = reply.request;
    checkReconnectable(query);
    const filter = filterOf(query, reply.request);
    await followers.of(reply.request).send(reply, async (signal) => {
      const head = await context.reader.catchUp();
      const requested = requestedCursor(query, resumeCursor, head);
      const startsNow = requested === undefined && query.since === undefined;
      const cursor = startsNow ? { from: head.position + 1, index: 0 } : (requested ?? OLDEST);
      const framing = framingFor(tokenKind, serverSentEvents);
      const follower = new Follower(context, head, { cursor, filter, ...periodOf(query, head), framing });
      async function* messages() {
        yield RECONNECT_DELAY;
        // Without an id, a client that starts now and is cut off would reconnect at a later "now", and miss events.
        if (startsNow) yield framing.cursor(head.position, head.logId);
        yield* follower.followWithRetry(signal);
      }
      await follower.preloadBase();
      return { head, lines: messages(), framing: { ...framing, heartbeat: () => follower.heartbeat() } };
    });
  }

  route(
    server,
    {
      method: "GET",
      url: "/v1/events",
      access: "read",
      matchmakerRight: "readMatches",
      id: "listEvents",
      summary: "Counted events in the log's order, as server-sent events or as JSON Lines",
      query: eventsQuery,
      headers: { "Last-Event-ID": "The id of the last event seen, or a position. It wins over `after`." },
      produces: { [EVENT_STREAM]: eventResponse, [JSON_LINES]: eventLine },
    },
    async ({ query, request, reply }) => {
      const resumeCursor = resumeCursorOf(request);
      const accept = request.headers.accept?.toLowerCase() ?? "";
      const hasCursor = resumeCursor !== undefined || query.after !== undefined;
      const wantsEventStream = accept.includes(EVENT_STREAM) || (hasCursor && !accept.includes(JSON_LINES));
      if (!wantsEventStream) return sendJsonLines(query, resumeCursor, reply);
      try {
        await sendServerSentEvents(query, resumeCursor, reply);
      } catch (error) {
        if (!(error instanceof UnavailableError) || !accept.includes(EVENT_STREAM)) throw error;
        // An EventSource gives up for good on any status but 200. After a stream that simply ends, it tries again.
        const body = `${RECONNECT_DELAY}\n${serverSentEvents.failure(failureOf(error))}\n`;
        return reply.type(EVENT_STREAM).header("cache-control", "no-store").send(Buffer.from(body));
      }
    },
  );
}
