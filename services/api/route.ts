import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import type { z } from "zod";
import { JSON_LINES } from "./framing.ts";
import { checked, jsonOf } from "./input.ts";

/** `read` takes either token. Whatever changes something or grants a credential is `write`. */
export type Access = "public" | "read" | "write";

/** Schemas by media type. That of a stream is the schema of one of its items. */
export type Content = Record<string, z.ZodType>;

/** All that is known of a route. Requests are checked against this, and the OpenAPI document is made from it. */
export interface Operation<Params = unknown, Query = unknown, Body = unknown, Answer = unknown> {
  method: "GET" | "POST" | "PUT" | "DELETE";
  /** With `:name` for a parameter. */
  url: string;
  access: Access;
  /** What a generated client calls it. */
  id: string;
  summary: string;
  params?: z.ZodType<Params>;
  query?: z.ZodType<Query>;
  /** A body in JSON. */
  body?: z.ZodType<Body>;
  /** A body that the handler reads as bytes. */
  consumes?: Content;
  /** The optional headers that the handler reads, each with its description. */
  headers?: Record<string, string>;
  /** The JSON that the handler returns. */
  answer?: z.ZodType<Answer>;
  /** What the handler sends by itself instead. */
  produces?: Content;
  /** An error that it may send beside the api's own. */
  foreignError?: z.ZodType;
}

declare module "fastify" {
  interface FastifyContextConfig {
    operation?: Operation;
  }
}

export interface Call<Params, Query, Body> {
  params: Params;
  query: Query;
  body: Body;
  request: FastifyRequest;
  reply: FastifyReply;
}

/** Adds a route. Its handler runs only for a caller who has access, and only with input that fits the schemas. */
export function route<Params = undefined, Query = undefined, Body = undefined, Answer = unknown>(
  server: FastifyInstance,
  operation: Operation<Params, Query, Body, Answer>,
  handle: (call: Call<Params, Query, Body>) => Promise<NoInfer<Answer>>,
): void {
  const { method, url, params, query, body, produces } = operation;
  server.route({
    method,
    url,
    config: { operation },
    // A stream that sends no body would hold its place for nothing.
    exposeHeadRoute: !(produces && JSON_LINES in produces),
    handler: async (request, reply) =>
      handle({
        params: (params && checked(params, request.params)) as Params,
        query: (query && checked(query, request.query)) as Query,
        body: (body && checked(body, jsonOf(request))) as Body,
        request,
        reply,
      }),
  });
}
