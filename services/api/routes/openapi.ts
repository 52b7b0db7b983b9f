import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { type Operation, route } from "../route.ts";

const anyObject: z.ZodType = z.record(z.string(), z.unknown());

/** Serves the OpenAPI document. It covers the routes that are added after this call, and each must be described. */
export function openApiRoutes(server: FastifyInstance): void {
  // A set, because the hook sees a GET route a second time as HEAD.
  const operations = new Set<Operation>();
  server.addHook("onRoute", ({ method, url, config }) => {
    const operation = config?.operation;
    if (!operation?.response && !operation?.produces) throw new Error(`${method} ${url} is not described`);
    operations.add(operation);
  });

  let document: object | undefined;
  route(
    server,
    {
      method: "GET",
      url: "/v1/openapi.json",
      access: "read",
      id: "getOpenApi",
      summary: "This document",
      response: anyObject,
    },
    async () => {
      const { openApiDocument } = await import("../openapi.ts");
      document ??= openApiDocument(operations);
      return document;
    },
  );
}
