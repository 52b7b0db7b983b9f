import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { eventViews } from "../../../shared/agones/views-events.ts";
import { namespaceOf } from "../../../shared/domain/keys.ts";
import { LogDamagedError, UnavailableError } from "../../../shared/log/errors.ts";
import { readRecords } from "../../../shared/log/history.ts";
import type { Reader } from "../../../shared/log/reader.ts";
import { messageOf } from "../../../shared/support/errors.ts";
import { Refusal } from "../errors.ts";
import { followRecords, pastRecords } from "../feed.ts";
import { checked, flag, namespace, position } from "../input.ts";
import type { Streams } from "../streams.ts";

const eventsQuery = z.strictObject({
  entity: z.string().optional(),
  namespace: namespace.optional(),
  follow: flag,
  from: position.default(0),
  index: position.default(0),
  log: z.string().optional(),
});

const headersOf = (head: { logId: string; position: number }) => ({
  "matchyard-log": head.logId,
  "matchyard-position": String(head.position),
});

export function historyRoutes(server: FastifyInstance, reader: Reader, streams: Streams): void {
  server.get("/v1/events", async (request, reply) => {
    const query = checked(eventsQuery, request.query);
    const head = await reader.catchUp();
    if (query.log !== undefined && query.log !== head.logId) {
      throw new Refusal("Invalid", "the log was replaced by another, in which the old positions mean nothing");
    }
    await streams.send(reply, headersOf(head), async function* (signal) {
      for await (const record of (query.follow ? followRecords : pastRecords)(reader, query.from, signal)) {
        if (record.position < query.from) continue;
        yield* eventViews(record).filter(
          ({ position, index, entity }) =>
            (position > query.from || index >= query.index) &&
            (query.entity === undefined || entity === query.entity) &&
            (query.namespace === undefined || namespaceOf(entity) === query.namespace),
        );
      }
    });
  });

  // Past the reader, so that what lies before a damaged record can still be replayed.
  server.get("/v1/records", async (_request, reply) => {
    const head = await reader.log.head().catch((error: unknown) => {
      if (error instanceof LogDamagedError) throw error;
      throw new UnavailableError(`the log did not answer: ${messageOf(error)}`);
    });
    const range = { from: head.first, through: head.position };
    await streams.send(reply, headersOf(head), (signal) => readRecords(reader.log, range, signal));
  });
}
