import type { FastifyInstance } from "fastify";
import { ErrorCode, NatsError } from "nats";
import { z } from "zod";
import {
  CORDON_SUBJECT,
  type CordonRequest,
  cordonReplySchema,
  cordonRequestSchema,
} from "../../../shared/service/cordon-protocol.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import { messageOf } from "../../../shared/support/errors.ts";
import { Refusal } from "../errors.ts";
import type { ConcurrencyLimit } from "../limit.ts";
import { route } from "../route.ts";
import { FAILURE_REASONS } from "./drills.ts";

const TIMEOUT_MS = 15_000;

function refusalFor(error: unknown, { node, unschedulable }: CordonRequest): Refusal {
  const hasNoResponder = error instanceof NatsError && error.code === ErrorCode.NoResponders;
  if (!hasNoResponder) return new Refusal("OutcomeUnknown", `the local runtime did not answer: ${messageOf(error)}`);
  const command = `kubectl ${unschedulable ? "cordon" : "uncordon"} ${node}`;
  return new Refusal(
    "Conflict",
    `no local runtime is running; a cluster's node belongs to Kubernetes, so use \`${command}\``,
  );
}

export function cordonRoutes(server: FastifyInstance, { nats, reader }: ServiceContext, reads: ConcurrencyLimit): void {
  async function cordon(request: CordonRequest) {
    await reader.catchUp();
    const response = await nats
      .request(CORDON_SUBJECT, JSON.stringify(request), { timeout: TIMEOUT_MS })
      .catch((error: unknown) => Promise.reject(refusalFor(error, request)));
    const reply = cordonReplySchema.parse(response.json());
    if ("fault" in reply) throw new Refusal(FAILURE_REASONS[reply.fault], reply.message);
    return { changed: reply.changed };
  }

  route(
    server,
    {
      method: "PUT",
      url: "/v1/nodes/:name/cordon",
      access: "write",
      id: "cordonNode",
      summary: "Say whether a local node is closed to new pods",
      params: z.object({ name: z.string() }),
      body: cordonRequestSchema.pick({ unschedulable: true }).strict(),
      response: z.strictObject({ changed: z.boolean() }),
    },
    ({ params, body }) => reads.run(() => cordon({ node: params.name, ...body })),
  );
}
