import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { serverKey } from "../../../shared/domain/keys.ts";
import { archiveHeaderSchema, archiveLines, withoutGameOutput } from "../../../shared/log/archive.ts";
import { checkRange, cutArchive } from "../../../shared/log/archive-range.ts";
import { readHead } from "../../../shared/log/history.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import { parseEndMoment, parseMoment } from "../../../shared/support/time.ts";
import type { PerToken } from "../access.ts";
import { CommitIndex } from "../commit-index.ts";
import { electionRetry } from "../election.ts";
import { Refusal } from "../errors.ts";
import { JSON_LINES } from "../framing.ts";
import { objectParameters } from "../parameters.ts";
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
  const index = new CommitIndex(context);
  route(
    server,
    {
      method: "GET",
      url: "/v1/archive/excerpt",
      access: "read",
      id: "getExcerpt",
      summary: "The lines of an archive, with only what concerns one game server",
      query: z.strictObject({
        ...objectParameters.query.shape,
        name: z.string(),
        untilMs: z.coerce.number().optional().describe("The last time that is included, in ms since 1970."),
      }),
      produces: { [JSON_LINES]: archiveLine },
    },
    ({ query: { namespace, name, untilMs }, request, reply }) =>
      downloads[request.tokenKind].send(reply, async (signal) => {
        const found = await withRetry(signal, async () => {
          // The whole archive can still be read when the reader is behind, or has stopped at damage.
          if (!reader.current) return undefined;
          const head = await reader.catchUp();
          const excerpt = await index.excerptAt(head, serverKey(namespace, name), untilMs, signal);
          return excerpt && { head, excerpt };
        });
        if (!found) throw new Refusal("NotFound", "the index cannot give the history of that server; use /v1/archive");
        const archive = request.tokenKind === "full" ? found.excerpt : withoutGameOutput(found.excerpt);
        return { head: found.head, lines: archiveLines({ ...archive, format: reader.state.level }) };
      }),
  );
}
