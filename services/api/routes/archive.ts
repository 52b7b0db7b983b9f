import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { archiveHeaderSchema, archiveLines } from "../../../shared/log/archive.ts";
import { withoutGameOutput } from "../../../shared/log/archive-output.ts";
import { checkRange, cutArchive } from "../../../shared/log/archive-range.ts";
import { askHead } from "../../../shared/log/history.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import { parseMoment } from "../../../shared/support/time.ts";
import type { PerToken } from "../access.ts";
import { failureLine } from "../answers.ts";
import { waitingForElections } from "../election.ts";
import { JSON_LINES } from "../framing.ts";
import { route } from "../route.ts";
import type { Streams } from "../streams.ts";

const bound = z.string().optional().describe("A time or a position, which is included.");
const sealed = z.looseObject({ sum: z.string() }).describe("A part of the base state, a record, or the end.");
const archiveLine = z.union([archiveHeaderSchema.extend(sealed.shape), sealed, failureLine]);

export function archiveRoutes(server: FastifyInstance, context: ServiceContext, downloads: PerToken<Streams>): void {
  // Past the reader, so that what lies before a damaged record can still be replayed.
  const { log } = context.reader;
  const patiently = waitingForElections(context);
  route(
    server,
    {
      method: "GET",
      url: "/v1/archive",
      access: "read",
      id: "exportArchive",
      summary: "The lines of an archive: a base state, then the records",
      query: z.strictObject({ since: bound, until: bound }),
      produces: { [JSON_LINES]: archiveLine },
    },
    ({ query, request, reply }) =>
      downloads[request.tokenKind].send(reply, async (signal) => {
        const head = await patiently(signal, () => askHead(log));
        const boundOf = (name: "since" | "until") => {
          const text = query[name];
          return text === undefined ? {} : parseMoment(text, head.nowMs, name);
        };
        const since = boundOf("since");
        const until = boundOf("until");
        checkRange(since, until, head);
        // The records at the bound belong to the range, so the base must lie before them.
        const before =
          since.position === undefined ? { timeMs: (since.timeMs ?? 0) - 1 } : { position: since.position - 1 };
        async function* lines() {
          const base = await patiently(signal, () =>
            context.snapshots.baseFor(head, query.since === undefined ? undefined : before),
          );
          const whole = await cutArchive(log, { head, base, since, until }, signal);
          const archive = request.tokenKind === "full" ? whole : withoutGameOutput(whole);
          yield* archiveLines({ ...archive, format: Math.max(base.format, context.reader.state.level) });
        }
        return { head, lines: lines() };
      }),
  );
}
