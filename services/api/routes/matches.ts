// `GET /v1/matches`: running and ended matches, a page at a time.
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { parseSelector } from "../../../shared/agones/selectors.ts";
import { type MatchFilter, parseOutcome } from "../../../shared/domain/match-filter.ts";
import { MAX_PAGE_MATCHES, matchPageSchema } from "../../../shared/domain/match-view.ts";
import { UnavailableError } from "../../../shared/log/errors.ts";
import { RecentMatches } from "../../../shared/log/recent-matches.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import { parsePeriod } from "../../../shared/support/time.ts";
import { perToken } from "../access.ts";
import { electionRetry } from "../election.ts";
import { createSearchLimit } from "../limit.ts";
import { matchCursorSchema } from "../match-cursor.ts";
import { matchPage } from "../match-page.ts";
import { withinNamespaces } from "../matchmaker-rights.ts";
import { namespaceParameter } from "../parameters.ts";
import { route } from "../route.ts";

const DEFAULT_LIMIT = 100;
const LIMIT_RULE = `must be a whole number from 1 to ${MAX_PAGE_MATCHES}`;

/** An empty parameter counts as none, as a form sends it. */
const optionalText = (description: string) =>
  z
    .string()
    .transform((text) => text || undefined)
    .optional()
    .describe(description);

const matchesQuery = z.strictObject({
  namespace: z
    .union([namespaceParameter, z.literal("").transform(() => undefined)])
    .optional()
    .describe("Every namespace if absent."),
  labelSelector: z.string().default("").describe("As kubectl takes it."),
  server: optionalText("The name of a game server."),
  fleet: optionalText("The name of a fleet."),
  node: optionalText("The name of a node."),
  outcome: optionalText("Running, Finished or CutShort, in any case."),
  since: optionalText("Leaves out the matches that ended before this time, in ISO 8601 or such as `2h`."),
  until: optionalText("Leaves out the matches that started after this time."),
  limit: z.coerce
    .number(LIMIT_RULE)
    .int(LIMIT_RULE)
    .min(1, LIMIT_RULE)
    .max(MAX_PAGE_MATCHES, LIMIT_RULE)
    .default(DEFAULT_LIMIT)
    .describe("The most matches that a page has."),
  continue: matchCursorSchema.optional().describe("From the previous page. Repeat the other parameters."),
});

function filterOf(query: z.infer<typeof matchesQuery>, nowMs: number): MatchFilter {
  const { namespace, server, fleet, node, outcome } = query;
  return {
    namespace,
    server,
    fleet,
    node,
    outcome: outcome === undefined ? undefined : parseOutcome(outcome),
    selector: parseSelector(query.labelSelector),
    ...parsePeriod(query, nowMs),
  };
}

export function matchRoutes(server: FastifyInstance, context: ServiceContext): void {
  const { reader } = context;
  const searches = perToken(createSearchLimit);
  const withRetry = electionRetry(context);
  // From here on, if the launcher has not begun it already.
  RecentMatches.of(reader);
  route(
    server,
    {
      method: "GET",
      url: "/v1/matches",
      access: "read",
      matchmakerRight: "readMatches",
      id: "listMatches",
      summary: "Running and ended matches, also those whose server is gone",
      query: matchesQuery,
      response: matchPageSchema.meta({ id: "MatchPage" }),
    },
    ({ query, request, reply }) => {
      const leaving = new AbortController();
      const { signal } = leaving;
      reply.raw.once("close", () => leaving.abort(new UnavailableError("the search was cancelled")));
      async function search() {
        const head = await reader.catchUp();
        const { position, timeMs } = reader.state;
        const cursor = query.continue ?? { log: head.logId, position, nowMs: Math.max(head.nowMs, timeMs) };
        const filter = withinNamespaces(request.matchmaker, filterOf(query, cursor.nowMs));
        return matchPage(context, { head, cursor, filter, limit: query.limit, signal });
      }
      return searches.of(request).run(() => withRetry(signal, search));
    },
  );
}
