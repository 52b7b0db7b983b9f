// How a route is declared. Its zod schemas both validate requests and describe it in the OpenAPI document.
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import type { z } from "zod";
import { messageOf } from "../../shared/support/errors.ts";
import { parseJson } from "../../shared/support/json.ts";
import { Refusal } from "./errors.ts";
import { JSON_LINES } from "./framing.ts";

const MAX_REPORTED_ISSUES = 5;

/** `read` also accepts the read-only token. A route that changes something or grants a credential is `write`. */
export type Access = "public" | "read" | "write";

/** Schemas by media type. For a stream, the schema describes one item. */
export type Content = Record<string, z.ZodType>;

/** An object with a field for each parameter. */
type ParameterSchema<Parsed> = z.ZodType<Parsed, Record<string, unknown>>;

export interface Operation<Params = unknown, Query = unknown, Body = unknown, Result = unknown> {
  method: "GET" | "POST" | "PUT" | "DELETE";
  /** The path, with `:name` for a parameter. */
  url: string;
  access: Access;
  /** Opens the route to matchmakers with this right. Its handler must then keep them within their namespaces. */
  matchmakerRight?: "allocate" | "readMatches";
  /** OpenAPI's `operationId`, which generated clients use as the method's name. */
  id: string;
  summary: string;
  params?: ParameterSchema<Params>;
  query?: ParameterSchema<Query>;
  /** A JSON body, which is parsed and validated before the handler runs. */
  body?: z.ZodType<Body>;
  /** A body that the handler reads as bytes, and validates by itself. */
  consumes?: Content;
  /** The optional headers that the handler reads, each with its description. */
  headers?: Record<string, string>;
  /** The JSON that the handler returns. */
  response?: z.ZodType<Result>;
  /** What the handler sends by itself, instead of returning JSON. */
  produces?: Content;
  /** An error body of another service, which the handler may pass on. */
  relayedError?: z.ZodType;
}

declare module "fastify" {
  interface FastifyContextConfig {
    operation?: Operation;
  }
}

interface ValidatedRequest<Params, Query, Body> {
  params: Params;
  query: Query;
  body: Body;
  request: FastifyRequest;
  reply: FastifyReply;
}

/** Throws a refusal if the input does not fit the schema. */
export function validate<Value>(schema: z.ZodType<Value>, input: unknown): Value {
  const parsed = schema.safeParse(input);
  if (parsed.success) return parsed.data;
  const issues = parsed.error.issues.slice(0, MAX_REPORTED_ISSUES);
  const messages = issues.map(({ path, message }) => [...path.slice(0, 1), message].join(": "));
  throw new Refusal("Invalid", messages.join("; "));
}

export const bodyBytes = ({ body }: FastifyRequest): Buffer => (Buffer.isBuffer(body) ? body : Buffer.alloc(0));

function bodyJson(request: FastifyRequest): unknown {
  try {
    return parseJson(bodyBytes(request).toString());
  } catch (error) {
    throw new Refusal("Invalid", `the body is not JSON: ${messageOf(error)}`);
  }
}

/** Adds a route. Its handler runs only for a caller who has access, and only with input that fits the schemas. */
export function route<Params = undefined, Query = undefined, Body = undefined, Result = unknown>(
  server: FastifyInstance,
  operation: Operation<Params, Query, Body, Result>,
  handle: (validated: ValidatedRequest<Params, Query, Body>) => Promise<NoInfer<Result>>,
): void {
  const { method, url, params, query, body, produces = {} } = operation;
  const isStream = JSON_LINES in produces;
  server.route({
    method,
    url,
    config: { operation },
    // A HEAD request would hold one of the limited streams open, and send nothing on it.
    exposeHeadRoute: !isStream,
    handler: async (request, reply) =>
      handle({
        params: (params && validate(params, request.params)) as Params,
        query: (query && validate(query, request.query)) as Query,
        body: (body && validate(body, bodyJson(request))) as Body,
        request,
        reply,
      }),
  });
}
