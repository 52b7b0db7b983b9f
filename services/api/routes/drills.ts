import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { viewOf } from "../../../shared/agones/views.ts";
import { nodeKey } from "../../../shared/domain/keys.ts";
import { checkDrill, DrillError, requestDrill } from "../../../shared/local/drills.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import { Refusal } from "../errors.ts";
import { checked, jsonOf } from "../input.ts";
import type { Limit } from "../limit.ts";

// A runtime that is away may have been reached first, so that is never called safe to repeat.
const REASONS = { invalid: "Invalid", "unknown-node": "NotFound", unavailable: "OutcomeUnknown" } as const;
const addressesBody = z.strictObject({ addresses: z.unknown() });

type Named = { Params: { name: string } };

export function drillRoutes(server: FastifyInstance, { nats, reader }: ServiceContext, reads: Limit): void {
  async function perform(node: string, drill: object) {
    await reader.catchUp();
    try {
      const { position } = await requestDrill(nats, checkDrill({ ...drill, node }));
      await reader.reach(position).catch(() => {
        throw new Refusal("OutcomeUnknown", "the drill took effect, but the log is out of reach");
      });
    } catch (error) {
      throw error instanceof DrillError ? new Refusal(REASONS[error.fault], error.message) : error;
    }
    return viewOf(reader.state, "node", nodeKey(node));
  }

  const run = (node: string, drill: object) => reads.run(() => perform(node, drill));

  server.put<Named>("/v1/nodes/:name/addresses", async (request) =>
    run(request.params.name, { type: "address", ...checked(addressesBody, jsonOf(request)) }),
  );
  server.post<Named>("/v1/nodes/:name/replace", async (request) => run(request.params.name, { type: "replace" }));
}
