import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { versionInfo } from "../../../shared/support/version.ts";
import { route } from "../route.ts";

export function versionRoutes(server: FastifyInstance): void {
  route(
    server,
    {
      method: "GET",
      url: "/v1/version",
      access: "read",
      id: "getVersion",
      summary: "The release of Matchyard that the api runs",
      response: z.strictObject({ major: z.string(), minor: z.string(), gitVersion: z.string(), platform: z.string() }),
    },
    async () => versionInfo(),
  );
}
