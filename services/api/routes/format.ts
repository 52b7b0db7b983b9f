// Shows and raises the log's format level, which is the last step of an upgrade.
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { NEWEST_LEVEL, releaseFor } from "../../../shared/domain/format.ts";
import { OlderServicesError, raiseLevel } from "../../../shared/service/raise-level.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import { Refusal } from "../errors.ts";
import { route } from "../route.ts";

const formatResponse = z.strictObject({
  level: z.int().describe("The log's format level."),
  needs: z.string().describe("The oldest release that can run on the log."),
  newest: z.int().describe("The highest level that this api can write."),
});

export function formatRoutes(server: FastifyInstance, context: ServiceContext): void {
  const currentFormat = () => {
    const { level } = context.reader.state;
    return { level, needs: releaseFor(level) ?? "", newest: NEWEST_LEVEL };
  };
  route(
    server,
    {
      method: "GET",
      url: "/v1/format",
      access: "read",
      id: "getFormat",
      summary: "The log's format level",
      response: formatResponse,
    },
    async () => {
      // This throws if the log is out of reach, so that a stale level is never reported.
      await context.reader.reach(0);
      return currentFormat();
    },
  );
  route(
    server,
    {
      method: "POST",
      url: "/v1/format/raise",
      access: "write",
      id: "raiseFormat",
      summary: "Raise the format level to the newest, after which older releases cannot run on the log",
      response: formatResponse.extend({ raised: z.boolean().describe("False if it was at that level already.") }),
    },
    async () => {
      const raised = await raiseLevel(context).catch((error: unknown) => {
        if (error instanceof OlderServicesError) throw new Refusal("Conflict", error.message);
        throw error;
      });
      return { ...currentFormat(), raised };
    },
  );
}
