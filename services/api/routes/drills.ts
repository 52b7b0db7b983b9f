import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { nodeKey } from "../../../shared/domain/keys.ts";
import { viewOf } from "../../../shared/domain/views.ts";
import { checkDrill, DrillError, drillSchema, requestDrill } from "../../../shared/local/drills.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import { nodeAnswer } from "../answers.ts";
import { Refusal } from "../errors.ts";
import type { Limit } from "../limit.ts";
import { route } from "../route.ts";

// A runtime that is away may have been reached first, so that is never called safe to repeat.
const REASONS = { invalid: "Invalid", "unknown-node": "NotFound", unavailable: "OutcomeUnknown" } as const;
const params = z.object({ name: z.string() });
const addressesBody = drillSchema.options[0].pick({ addresses: true });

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

  route(
    server,
    {
      method: "PUT",
      url: "/v1/nodes/:name/addresses",
      access: "write",
      id: "setNodeAddresses",
      summary: "A drill: set a local node's whole list of addresses",
      params,
      body: addressesBody,
      answer: nodeAnswer,
    },
    ({ params, body }) => run(params.name, { type: "address", ...body }),
  );
  route(
    server,
    {
      method: "POST",
      url: "/v1/nodes/:name/replace",
      access: "write",
      id: "replaceNode",
      summary: "A drill: give a local node a new UID",
      params,
      answer: nodeAnswer,
    },
    ({ params }) => run(params.name, { type: "replace" }),
  );
}
