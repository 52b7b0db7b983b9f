// Relays an allocation to an allocator, for callers that can reach only the api.
import { type DescField, type DescMessage, ScalarType } from "@bufbuild/protobuf";
import { isWrapperDesc } from "@bufbuild/protobuf/wkt";
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { ALLOCATION_OPTIONS, OPTION_HEADERS } from "../../../shared/agones/allocation-options.ts";
import { UnavailableError } from "../../../shared/log/errors.ts";
import { AllocationRequestSchema, AllocationResponseSchema } from "../../../shared/protos/generated/allocation_pb.ts";
import { relay } from "../../../shared/rpc/relay.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import { perToken } from "../access.ts";
import { createAllocationLimit, MAX_MATCHMAKER_ALLOCATIONS, MAX_RELAYED_ALLOCATIONS } from "../limit.ts";
import { checkAllocation } from "../matchmaker-rights.ts";
import { bodyBytes, route } from "../route.ts";

const allocatorError = z.object({ code: z.int().describe("A gRPC status code."), message: z.string() });

function scalarSchema(type: ScalarType | undefined): z.ZodType {
  if (type === ScalarType.STRING) return z.string();
  if (type === ScalarType.BOOL) return z.boolean();
  if (type === ScalarType.INT32) return z.int32();
  if (type === ScalarType.INT64) return z.union([z.string().regex(/^-?\d+$/), z.bigint()]);
  throw new Error(`no schema is known for the scalar type ${type}`);
}

function valueSchema(field: DescField): z.ZodType {
  if (field.message) return messageSchema(field.message).nullable();
  if (field.enum) return z.enum(field.enum.values.map(({ name }) => name));
  return scalarSchema(field.scalar);
}

function fieldSchema(field: DescField): z.ZodType {
  if (field.fieldKind === "map") return z.record(z.string(), valueSchema(field));
  if (field.fieldKind === "list") return z.array(valueSchema(field));
  return valueSchema(field);
}

/** Describes a protobuf message's usual JSON form for the OpenAPI document. The allocator does the validation. */
function messageSchema(message: DescMessage): z.ZodType {
  if (isWrapperDesc(message)) return scalarSchema(message.fields[0].scalar);
  const fields = message.fields.map((field) => [field.jsonName, fieldSchema(field).optional()]);
  return z.strictObject(Object.fromEntries(fields));
}

export function allocationRoutes(server: FastifyInstance, { nats, reader }: ServiceContext): void {
  const limits = perToken((matchmaker) =>
    createAllocationLimit(matchmaker ? MAX_MATCHMAKER_ALLOCATIONS : MAX_RELAYED_ALLOCATIONS),
  );
  route(
    server,
    {
      method: "POST",
      url: "/v1/gameserverallocation",
      access: "write",
      matchmakerRight: "allocate",
      id: "allocate",
      summary: "Allocate a game server, as the allocator's REST service does",
      headers: Object.fromEntries(
        Object.values(ALLOCATION_OPTIONS).map(({ header, expected }) => [header, `Takes ${expected}.`]),
      ),
      consumes: { "application/json": messageSchema(AllocationRequestSchema) },
      produces: { "application/json": messageSchema(AllocationResponseSchema) },
      relayedError: allocatorError,
    },
    async ({ request, reply }) => {
      if (request.matchmaker) checkAllocation(request.matchmaker, bodyBytes(request));
      if (!reader.current) throw reader.failure ?? new UnavailableError("the log is out of reach");
      // The allocator must not take a server for a caller that has left.
      const callerLeft = new AbortController();
      reply.raw.once("close", () => callerLeft.abort());
      const headerNames = OPTION_HEADERS.filter((name) => name in request.headers);
      const headers = Object.fromEntries(headerNames.map((name) => [name, String(request.headers[name])]));
      const limit = limits.of(request);
      const { status, body } = await limit.run(() => relay(nats, bodyBytes(request), headers, callerLeft.signal));
      return reply.code(status).type("application/json").send(Buffer.from(body));
    },
  );
}
