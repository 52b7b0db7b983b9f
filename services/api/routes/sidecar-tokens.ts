import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { DEV_ADDRESS_ANNOTATION } from "../../../shared/agones/names.ts";
import { isDevServer } from "../../../shared/domain/game-server.ts";
import { keyOfTarget, notFoundMessage } from "../../../shared/domain/view-kinds.ts";
import { signServerToken } from "../../../shared/sdk/token.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import { Refusal } from "../errors.ts";
import type { ConcurrencyLimit } from "../limit.ts";
import { objectParameters } from "../parameters.ts";
import { route } from "../route.ts";

const tokenResponse = z.strictObject({ token: z.string() });
export type SidecarTokenResponse = z.infer<typeof tokenResponse>;

export function sidecarTokenRoutes(
  server: FastifyInstance,
  { reader, settings, logger }: ServiceContext,
  reads: ConcurrencyLimit,
): void {
  route(
    server,
    {
      method: "POST",
      url: "/v1/:kind/:name/sidecar-token",
      access: "write",
      id: "createSidecarToken",
      summary: "A token for a dev server's sidecar",
      ...objectParameters,
      response: tokenResponse,
    },
    async ({ params, query, reply }) => {
      const target = { ...params, ...query };
      if (target.kind !== "gs") throw new Refusal("Invalid", "only a GameServer has a sidecar");
      await reads.run(() => reader.catchUp());
      const gameServer = reader.state.server(keyOfTarget(target));
      if (!gameServer) throw new Refusal("NotFound", notFoundMessage(target));
      // Any other server has a sidecar already, and a second could end its match.
      if (!isDevServer(gameServer)) {
        const detail = `it was not made with the annotation ${DEV_ADDRESS_ANNOTATION}`;
        throw new Refusal("Invalid", `GameServer ${gameServer.name} is not a dev server: ${detail}`);
      }
      if (gameServer.deletionMs !== undefined) {
        throw new Refusal("Conflict", `GameServer ${gameServer.name} is being deleted; apply it again once it is gone`);
      }
      const secret = settings["gateway.secret"];
      if (!secret) {
        throw new Refusal("Conflict", "the api cannot sign tokens: give it the sdk-gateway's gateway.secret");
      }
      logger.info({ server: gameServer.key }, "issued a dev server's token");
      reply.header("cache-control", "no-store");
      return { token: signServerToken(secret, gameServer) };
    },
  );
}
