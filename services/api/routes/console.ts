// The web console's page, and the queries that it makes.
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { PARAMETER_SCHEMAS, type Query, RESULT_SCHEMAS, type Topic } from "../../../shared/console/contract.ts";
import { consolePage } from "../../../shared/console/html.ts";
import type { PerToken } from "../access.ts";
import type { HistoryProcess } from "../history-process.ts";
import { route } from "../route.ts";

const OPERATIONS: Record<Topic, { id: string; summary: string }> = {
  frame: { id: "consoleFrame", summary: "For the console: a period's incidents, and the policy" },
  overview: { id: "consoleOverview", summary: "For the console: fleets, nodes and servers at a moment" },
  timeline: { id: "consoleTimeline", summary: "For the console: a page of lanes" },
  rollouts: { id: "consoleRollouts", summary: "For the console: each fleet's rollout at a moment" },
  search: { id: "consoleSearch", summary: "For the console: a search that includes deleted servers" },
  detail: { id: "consoleDetail", summary: "For the console: one lane's story, with evidence" },
  "what-if": { id: "consoleWhatIf", summary: "For the console: fates under another migration policy" },
};

const progressResponse = z.object({ progress: z.number().describe("From 0 to 1. Ask again.") });

export function consoleRoutes(server: FastifyInstance, history: PerToken<HistoryProcess>): void {
  route(
    server,
    {
      method: "GET",
      url: "/",
      access: "public",
      id: "consolePage",
      summary: "The web console, which holds no data until it is given a token",
      produces: { "text/html": z.string() },
    },
    async ({ reply }) => {
      const { html, policy } = await consolePage();
      return reply
        .headers({
          "content-type": "text/html; charset=utf-8",
          "content-security-policy": `${policy}; frame-ancestors 'none'`,
          "x-content-type-options": "nosniff",
          "cache-control": "no-cache",
        })
        .send(Buffer.from(html));
    },
  );
  for (const topic of Object.keys(OPERATIONS) as Topic[]) {
    route<undefined, Query["question"]>(
      server,
      {
        method: "GET",
        url: `/v1/console/${topic}`,
        access: "read",
        ...OPERATIONS[topic],
        query: PARAMETER_SCHEMAS[topic],
        response: z.union([z.object({ answer: RESULT_SCHEMAS[topic] }), progressResponse]),
      },
      ({ query, request, reply }) => {
        reply.header("cache-control", "no-store");
        return history[request.tokenKind].query({ topic, question: query } as Query);
      },
    );
  }
}
