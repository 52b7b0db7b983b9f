import type { FastifyInstance, FastifyReply } from "fastify";
import { z } from "zod";
import { DEFAULT_NAMESPACE } from "../../../shared/agones/names.ts";
import { type EventFilter, eventTypesIn } from "../../../shared/domain/event-filter.ts";
import { withoutOutput } from "../../../shared/domain/game-output.ts";
import { fleetKey } from "../../../shared/domain/keys.ts";
import { UnavailableError } from "../../../shared/log/errors.ts";
import type { Head } from "../../../shared/log/log.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import { parseTime } from "../../../shared/support/time.ts";
import type { PerToken } from "../access.ts";
import { eventAnswer, eventLine } from "../answers.ts";
import { type Cursor, checkLog, checkSeen, cursorSchema } from "../cursor.ts";
import { waitingForElections } from "../election.ts";
import { failureOf, Refusal } from "../errors.ts";
import { Follower } from "../follower.ts";
import { EVENT_STREAM, type EventFraming, JSON_LINES, jsonLines, serverSentEvents } from "../framing.ts";
import { checked, flag, namespace, position } from "../input.ts";
import { route } from "../route.ts";
import type { Streams } from "../streams.ts";

const RETRY = "retry: 1000\n";

const name = z.string().regex(/^[^/]+$/, "must be a name, without a slash");
const eventsQuery = z.strictObject({
  after: cursorSchema.optional().describe("A position, an event's id, or `oldest`. It asks for server-sent events."),
  entity: z.string().optional().describe("One object, such as gs/default/arena-x7k2p."),
  namespace: namespace.optional(),
  type: z
    .union([z.string(), z.array(z.string())])
    .optional()
    .describe("Event types, repeated or with commas between."),
  fleet: name.optional().describe("A fleet, with its sets and servers."),
  node: name.optional().describe("A node, with its servers."),
  since: z.string().optional().describe("A time in ISO 8601 or, for JSON Lines, such as `10m ago`."),
  until: z.string().optional().describe("Likewise, for JSON Lines that do not follow."),
  follow: flag.optional().describe("Whether JSON Lines go on with new events. Server-sent events always do."),
  cursors: flag.optional().describe("Whether JSON Lines that follow say how far the filter has dropped events."),
  from: position.optional().describe("Instead of `after`, the first position that is wanted."),
  index: position.optional().describe("The first event that is wanted at `from`."),
  log: z.string().optional().describe("The id of the log that the position belongs to."),
});
type Query = z.infer<typeof eventsQuery>;
const resumeHeader = z.object({ "Last-Event-ID": cursorSchema.optional() });

const filterIn = ({ entity, namespace, type, fleet, node }: Query): EventFilter => ({
  entity,
  namespace,
  node,
  types: type === undefined ? undefined : eventTypesIn([type].flat()),
  fleet: fleet && fleetKey(namespace ?? DEFAULT_NAMESPACE, fleet),
});

function periodIn({ since, until, follow }: Query, { nowMs }: Head): { sinceMs: number; untilMs: number } {
  const sinceMs = since === undefined ? -Infinity : parseTime(since, nowMs);
  const untilMs = until === undefined ? Infinity : parseTime(until, nowMs);
  if (follow && until !== undefined) throw new Refusal("Invalid", "give follow or until, not both");
  if (sinceMs > untilMs) throw new Refusal("Invalid", "since is later than until");
  return { sinceMs, untilMs };
}

/** A client reconnects with the same URL whenever the stream ends, so the URL must mean the same each time. */
function checkEndless({ since, until, follow }: Query): void {
  if (until !== undefined || follow === false) {
    throw new Refusal("Invalid", `server-sent events have no end; for a range, send "Accept: ${JSON_LINES}"`);
  }
  const nowMs = Date.now();
  if (since !== undefined && parseTime(since, nowMs) !== parseTime(since, nowMs + 1)) {
    throw new Refusal("Invalid", "since would move with each reconnection, and skip events; give a time in ISO 8601");
  }
}

function cursorIn({ after, from, index, log }: Query, resumed: Cursor | undefined, head: Head): Cursor | undefined {
  if (after && (from ?? index) !== undefined) throw new Refusal("Invalid", "give after or from, not both");
  const cursor = resumed ?? after;
  checkLog(cursor?.log ?? log, head);
  if (cursor) checkSeen(cursor, head);
  return cursor ?? (from === undefined ? undefined : { from, index: index ?? 0 });
}

const framingFor = ({ request }: FastifyReply, framing: EventFraming): EventFraming =>
  request.tokenKind === "full"
    ? framing
    : { ...framing, events: (views, logId) => framing.events(views.map(withoutOutput), logId) };

const OLDEST: Cursor = { from: 0, index: 0 };

export function historyRoutes(
  server: FastifyInstance,
  context: ServiceContext,
  followers: PerToken<Streams>,
  downloads: PerToken<Streams>,
): void {
  const patiently = waitingForElections(context);

  async function sendLines(query: Query, resumed: Cursor | undefined, reply: FastifyReply): Promise<void> {
    const filter = filterIn(query);
    const streams = query.follow ? followers : downloads;
    await streams[reply.request.tokenKind].send(reply, async (signal) => {
      const head = await patiently(signal, () => context.reader.catchUp());
      const cursor = cursorIn(query, resumed, head) ?? OLDEST;
      const wish = { cursor, filter, ...periodIn(query, head), framing: framingFor(reply, jsonLines) };
      const follower = new Follower(context, head, wish);
      await patiently(signal, () => follower.prepare());
      const framing = query.cursors ? { ...jsonLines, heartbeat: () => follower.heartbeat() } : jsonLines;
      return { head, lines: query.follow ? follower.follow(signal) : follower.past(signal), framing };
    });
  }

  async function sendEvents(query: Query, resumed: Cursor | undefined, reply: FastifyReply): Promise<void> {
    checkEndless(query);
    const filter = filterIn(query);
    await followers[reply.request.tokenKind].send(reply, async (signal) => {
      const head = await context.reader.catchUp();
      const given = cursorIn(query, resumed, head) ?? (query.since === undefined ? undefined : OLDEST);
      const cursor = given ?? { from: head.position + 1, index: 0 };
      const framing = framingFor(reply, serverSentEvents);
      const follower = new Follower(context, head, { cursor, filter, ...periodIn(query, head), framing });
      async function* frames() {
        yield RETRY;
        // Without an id, a client that began at the present would reconnect at a later present.
        if (!given) yield framing.cursor(head.position, head.logId);
        yield* follower.persist(signal);
      }
      await follower.prepare();
      return { head, lines: frames(), framing: { ...framing, heartbeat: () => follower.heartbeat() } };
    });
  }

  route(
    server,
    {
      method: "GET",
      url: "/v1/events",
      access: "read",
      id: "listEvents",
      summary: "Counted events in the log's order, as server-sent events or as JSON Lines",
      query: eventsQuery,
      headers: { "Last-Event-ID": "The id of the last event seen, or a position. It wins over `after`." },
      produces: { [EVENT_STREAM]: eventAnswer, [JSON_LINES]: eventLine },
    },
    async ({ query, request: { headers }, reply }) => {
      const resumed = checked(resumeHeader, { "Last-Event-ID": headers["last-event-id"] || undefined })[
        "Last-Event-ID"
      ];
      const accepts = (type: string) => headers.accept?.toLowerCase().includes(type);
      const asksForEvents = accepts(EVENT_STREAM) || (!accepts(JSON_LINES) && (resumed ?? query.after));
      if (!asksForEvents) return sendLines(query, resumed, reply);
      try {
        await sendEvents(query, resumed, reply);
      } catch (error) {
        if (!(error instanceof UnavailableError && accepts(EVENT_STREAM))) throw error;
        // An EventSource gives up for good on any status but 200, and tries again after a stream that ends.
        const text = `${RETRY}\n${serverSentEvents.failure(failureOf(error))}\n`;
        return reply.type(EVENT_STREAM).header("cache-control", "no-store").send(Buffer.from(text));
      }
    },
  );
}
