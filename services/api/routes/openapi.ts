import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { podTemplate } from "../../../shared/agones/pod-schema.ts";
import { openApiDocument } from "../openapi.ts";
import { type Operation, route } from "../route.ts";

// It is by far the largest schema, and three kinds hold it.
z.globalRegistry.add(podTemplate, { id: "PodTemplate" });

/** Describes the routes that are added after it, and lets none be added without a description. */
export function openApiRoutes(server: FastifyInstance): void {
  const operations = new Set<Operation>();
  server.addHook("onRoute", ({ method, url, config: { operation } = {} }) => {
    if (!operation?.answer && !operation?.produces) throw new Error(`${method} ${url} is not described`);
    operations.add(operation);
  });
  let document: Record<string, unknown> | undefined;
  route(
    server,
    {
      method: "GET",
      url: "/v1/openapi.json",
      access: "read",
      id: "getOpenApi",
      summary: "This document",
      answer: z.record(z.string(), z.unknown()),
    },
    async () => (document ??= openApiDocument([...operations])),
  );
}
