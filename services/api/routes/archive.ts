import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { archiveHeaderSchema, archiveLines, withoutGameOutput } from "../../../shared/log/archive.ts";
import { checkRange, cutArchive } from "../../../shared/log/archive-range.ts";
import { readHead } from "../../../shared/log/history.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import { parseEndMoment, parseMoment } from "../../../shared/support/time.ts";
import type { PerToken } from "../access.ts";
import { electionRetry } from "../election.ts";
import { JSON_LINES } from "../framing.ts";
import { failureLine } from "../response-schemas.ts";
import { route } from "../route.ts";
import type { StreamPool } from "../streams.ts";

const boundParameter = z.string().optional().describe("A time or a position, which is included.");
const checksummedLine = z.looseObject({ sum: z.string() }).describe("A part of the base state, a record, or the end.");
const archiveLine = z.union([archiveHeaderSchema.extend(checksummedLine.shape), checksummedLine, failureLine]);

/** The records at the start of a range belong to it, so its base state must lie before them. */
function justBefore({ position, timeMs }: { position?: number; timeMs?: number }) {
  if (position !== undefined) return { position: position - 1 };
  if (timeMs !== undefined) return { timeMs: timeMs - 1 };
  return undefined;
}

export function archiveRoutes(server: FastifyInstance, context: ServiceContext, downloads: PerToken<StreamPool>): void {
  const { reader, snapshots } = context;
  // This route reads the log directly and not through the reader, so that it works up to a damaged record.
  const { log } = reader;
  const withRetry = electionRetry(context);
  route(
    server,
    {
      method: "GET",
      url: "/v1/archive",
      access: "read",
      id: "exportArchive",
      summary: "The lines of an archive: a base state, then the records",
      query: z.strictObject({ since: boundParameter, until: boundParameter }),
      produces: { [JSON_LINES]: archiveLine },
    },
    ({ query, request, reply }) =>
      downloads[request.tokenKind].send(reply, async (signal) => {
        const head = await withRetry(signal, () => readHead(log));
        const since = query.since === undefined ? {} : parseMoment(query.since, head.nowMs, "since");
        const until = query.until === undefined ? {} : parseEndMoment(query.until, head.nowMs, "until", since.timeMs);
        checkRange(since, until, head);
        async function* lines() {
          const base = await withRetry(signal, () => snapshots.baseFor(head, justBefore(since)));
          const unfiltered = await cutArchive(log, { head, base, since, until }, signal);
          const archive = request.tokenKind === "full" ? unfiltered : withoutGameOutput(unfiltered);
          yield* archiveLines({ ...archive, format: Math.max(base.format, reader.state.level) });
        }
        return { head, lines: lines() };
      }),
  );
}
