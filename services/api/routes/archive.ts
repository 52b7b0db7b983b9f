import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { archiveLines } from "../../../shared/log/archive.ts";
import { checkRange, cutArchive } from "../../../shared/log/archive-range.ts";
import { LogDamagedError, UnavailableError } from "../../../shared/log/errors.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import { messageOf } from "../../../shared/support/errors.ts";
import { parseMoment } from "../../../shared/support/time.ts";
import { checked } from "../input.ts";
import type { Limit } from "../limit.ts";
import type { Streams } from "../streams.ts";

const archiveQuery = z.strictObject({ since: z.string().optional(), until: z.string().optional() });

export function archiveRoutes(server: FastifyInstance, context: ServiceContext, reads: Limit, streams: Streams): void {
  // Past the reader, so that what lies before a damaged record can still be replayed.
  const { log } = context.reader;
  const askHead = () =>
    log.head().catch((error: unknown) => {
      if (error instanceof LogDamagedError) throw error;
      throw new UnavailableError(`the log did not answer: ${messageOf(error)}`);
    });
  server.get("/v1/archive", async (request, reply) => {
    const query = checked(archiveQuery, request.query);
    const head = await reads.run(askHead);
    const boundOf = (name: "since" | "until") => {
      const text = query[name];
      return text === undefined ? {} : parseMoment(text, head.nowMs, name);
    };
    const [since, until] = [boundOf("since"), boundOf("until")];
    checkRange(since, until, head);
    // The records at the bound belong to the range, so the base must lie before them.
    const before =
      since.position === undefined ? { timeMs: (since.timeMs ?? 0) - 1 } : { position: since.position - 1 };
    const headers = { "matchyard-log": head.logId, "matchyard-position": String(head.position) };
    await streams.send(reply, headers, async function* (signal) {
      const base = await context.snapshots.baseFor(head, query.since === undefined ? undefined : before);
      yield* archiveLines(await cutArchive(log, { head, base, since, until }, signal));
    });
  });
}
