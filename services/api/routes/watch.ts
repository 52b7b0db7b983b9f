import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { parseSelector } from "../../../shared/agones/selectors.ts";
import { withoutOutputInJson } from "../../../shared/domain/game-output.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import { escapeControlsInLines } from "../../../shared/support/quote.ts";
import type { PerToken } from "../access.ts";
import { JSON_LINES } from "../framing.ts";
import { kindParameter, namespaceParameter } from "../parameters.ts";
import { failureLine, objectResponse } from "../response-schemas.ts";
import { route } from "../route.ts";
import type { StreamPool } from "../streams.ts";
import { watchLines } from "../watch.ts";

/** For watches and games' output together. They have their own pool, so that they cannot crowd out a matchmaker's feed. */
export const MAX_WATCHES = 64;

const watchLine = z.union([
  z.strictObject({ type: z.enum(["ADDED", "MODIFIED", "DELETED"]), object: objectResponse }),
  z.strictObject({ type: z.literal("SYNCED") }).describe("The objects that were there at the start have been sent."),
  failureLine,
]);

export function watchRoutes(server: FastifyInstance, context: ServiceContext, watches: PerToken<StreamPool>): void {
  route(
    server,
    {
      method: "GET",
      url: "/v1/watch/:kind",
      access: "read",
      id: "watchObjects",
      summary: "The objects of a kind, and then each change to them",
      params: z.object({ kind: kindParameter }),
      query: z.strictObject({
        namespace: namespaceParameter.optional().describe("Every namespace if absent."),
        name: z.string().optional(),
        labelSelector: z.string().default("").describe("As kubectl takes it."),
      }),
      produces: { [JSON_LINES]: watchLine },
    },
    async ({ params: { kind }, query: { labelSelector, ...scope }, request: { tokenKind }, reply }) => {
      const filter = { kind, ...scope, selector: parseSelector(labelSelector) };
      async function* lines(signal: AbortSignal) {
        for await (const text of watchLines(context, filter, signal)) {
          yield escapeControlsInLines(tokenKind === "full" ? text : withoutOutputInJson(text));
        }
      }
      await watches[tokenKind].send(reply, async (signal) => ({
        head: await context.reader.catchUp(),
        lines: lines(signal),
      }));
    },
  );
}
