import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { type EventFilter, eventTypesIn, matches } from "../../../shared/agones/event-filter.ts";
import { DEFAULT_NAMESPACE } from "../../../shared/agones/names.ts";
import { eventViews } from "../../../shared/agones/views-events.ts";
import { fleetKey } from "../../../shared/domain/keys.ts";
import type { FoldedRecord } from "../../../shared/log/fold.ts";
import type { Head } from "../../../shared/log/log.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import { parseTime } from "../../../shared/support/time.ts";
import { Refusal } from "../errors.ts";
import { followLines, pastRecords } from "../feed.ts";
import { checked, flag, namespace, position } from "../input.ts";
import type { Limit } from "../limit.ts";
import type { Streams } from "../streams.ts";

const name = z.string().regex(/^[^/]+$/, "must be a name, without a slash");
const eventsQuery = z.strictObject({
  entity: z.string().optional(),
  namespace: namespace.optional(),
  type: z.union([z.string(), z.array(z.string())]).optional(),
  fleet: name.optional(),
  node: name.optional(),
  since: z.string().optional(),
  until: z.string().optional(),
  follow: flag,
  from: position.default(0),
  index: position.default(0),
  log: z.string().optional(),
});
type Query = z.infer<typeof eventsQuery>;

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

/** A cursor promises that nothing is missed. 0 is none, and asks for whatever is kept. */
function checkCursor(from: number, oldest: number): void {
  if (from === 0 || from >= oldest) return;
  throw new Refusal("Invalid", `position ${from} has fallen out of retention: events start at position ${oldest}`);
}

export function historyRoutes(
  server: FastifyInstance,
  { reader, snapshots }: ServiceContext,
  reads: Limit,
  streams: Streams,
): void {
  server.get("/v1/events", async (request, reply) => {
    const query = checked(eventsQuery, request.query);
    const { from } = query;
    const filter = filterIn(query);
    const head = await reads.run(() => reader.catchUp());
    const { sinceMs, untilMs } = periodIn(query, head);
    if (query.log !== undefined && query.log !== head.logId) {
      throw new Refusal("Invalid", "the log was replaced by another, in which the old positions mean nothing");
    }
    // The first record of a trimmed log is part of the oldest snapshot.
    checkCursor(from, head.first > 1 ? head.first + 1 : 1);

    const loadBase = async () => {
      const recent = query.since === undefined ? undefined : { timeMs: sinceMs - 1 };
      const base = await snapshots.baseFor(head, from > 0 ? { position: from - 1 } : recent);
      checkCursor(from, base.position + 1);
      return base;
    };
    const render = (record: FoldedRecord): string[] => {
      if (record.position < from || record.timeMs < sinceMs) return [];
      return eventViews(record, (change) => matches(change, filter))
        .filter(({ position, index }) => position > from || index >= query.index)
        .map((view) => JSON.stringify(view));
    };
    const headers = { "matchyard-log": head.logId, "matchyard-position": String(head.position) };
    await streams.send(reply, headers, async function* (signal) {
      if (query.follow) return yield* followLines(reader, from, loadBase, render, signal);
      for await (const record of pastRecords(reader, from, loadBase, signal)) {
        if (record.timeMs > untilMs) return;
        yield* render(record);
      }
    });
  });
}
