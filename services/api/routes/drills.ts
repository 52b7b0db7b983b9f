// Drills change a local node as a cloud might, so that a user can see how Matchyard reacts.
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { nodeKey } from "../../../shared/domain/keys.ts";
import { viewOf } from "../../../shared/domain/views.ts";
import { checkDrill, DrillError, drillSchema, requestDrill } from "../../../shared/local/drills.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import { Refusal } from "../errors.ts";
import type { ConcurrencyLimit } from "../limit.ts";
import { nodeResponse } from "../response-schemas.ts";
import { route } from "../route.ts";

export const FAILURE_REASONS = {
  invalid: "Invalid",
  "unknown-node": "NotFound",
  // The request may have reached the runtime before it went away, so it is not safe to repeat.
  unavailable: "OutcomeUnknown",
} as const;

const nodeParams = z.object({ name: z.string() });
const addressesBody = drillSchema.options[0].pick({ addresses: true });

export function drillRoutes(server: FastifyInstance, { nats, reader }: ServiceContext, reads: ConcurrencyLimit): void {
  /** Resolves with the node as it is once the drill is in the log. */
  async function runDrill(node: string, drill: object) {
    await reader.catchUp();
    try {
      const { position } = await requestDrill(nats, checkDrill({ ...drill, node }));
      await reader.reach(position).catch(() => {
        throw new Refusal("OutcomeUnknown", "the drill took effect, but the log is out of reach");
      });
    } catch (error) {
      if (error instanceof DrillError) throw new Refusal(FAILURE_REASONS[error.fault], error.message);
      throw error;
    }
    return viewOf(reader.state, "node", nodeKey(node));
  }

  route(
    server,
    {
      method: "PUT",
      url: "/v1/nodes/:name/addresses",
      access: "write",
      id: "setNodeAddresses",
      summary: "A drill: set a local node's whole list of addresses",
      params: nodeParams,
      body: addressesBody,
      response: nodeResponse,
    },
    ({ params, body }) => reads.run(() => runDrill(params.name, { type: "address", ...body })),
  );
  route(
    server,
    {
      method: "POST",
      url: "/v1/nodes/:name/replace",
      access: "write",
      id: "replaceNode",
      summary: "A drill: give a local node a new UID",
      params: nodeParams,
      response: nodeResponse,
    },
    ({ params }) => reads.run(() => runDrill(params.name, { type: "replace" })),
  );
}
