import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { OPTION_HEADERS, OPTIONS } from "../../../shared/agones/allocation-options.ts";
import { UnavailableError } from "../../../shared/log/errors.ts";
import { AllocationRequestSchema, AllocationResponseSchema } from "../../../shared/protos/generated/allocation_pb.ts";
import { relay } from "../../../shared/rpc/relay.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import { bytesOf } from "../input.ts";
import { limitOnAllocations } from "../limit.ts";
import { messageSchema } from "../message-schema.ts";
import { route } from "../route.ts";

const allocatorError = z.object({ code: z.int().describe("A gRPC status code."), message: z.string() });

/** Passes a request to an allocator and its answer back, for callers that reach only the api. */
export function allocationRoutes(server: FastifyInstance, { nats, reader }: ServiceContext): void {
  const relayed = limitOnAllocations();
  route(
    server,
    {
      method: "POST",
      url: "/v1/gameserverallocation",
      access: "write",
      id: "allocate",
      summary: "Allocate a game server, as the allocator's REST service does",
      headers: Object.fromEntries(Object.values(OPTIONS).map(({ header, expected }) => [header, `Takes ${expected}.`])),
      consumes: { "application/json": messageSchema(AllocationRequestSchema) },
      produces: { "application/json": messageSchema(AllocationResponseSchema) },
      foreignError: allocatorError,
    },
    async ({ request, reply }) => {
      if (!reader.current) throw reader.failure ?? new UnavailableError("the log is out of reach");
      const caller = new AbortController();
      // The allocator takes no server for a caller that has left.
      reply.raw.once("close", () => caller.abort());
      const given = OPTION_HEADERS.filter((name) => name in request.headers);
      const options = Object.fromEntries(given.map((name) => [name, String(request.headers[name])]));
      const { status, body } = await relayed.run(() => relay(nats, bytesOf(request), options, caller.signal));
      return reply.code(status).type("application/json").send(Buffer.from(body));
    },
  );
}
