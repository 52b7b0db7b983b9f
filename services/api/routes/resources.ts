// The routes that read resources. Each catches up with the log first, so a client sees every change made before.
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { matchesLabels, parseSelector } from "../../../shared/agones/selectors.ts";
import { keyOfTarget, listOf, notFoundMessage } from "../../../shared/domain/view-kinds.ts";
import { listViews, viewOf } from "../../../shared/domain/views.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import type { PerToken } from "../access.ts";
import { Refusal } from "../errors.ts";
import type { ConcurrencyLimit } from "../limit.ts";
import { kindParameter, namespaceParameter, objectParameters } from "../parameters.ts";
import { listResponse, objectResponse } from "../response-schemas.ts";
import { route } from "../route.ts";

const listQuery = z.strictObject({
  namespace: namespaceParameter.optional().describe("Every namespace if absent."),
  labelSelector: z.string().default("").describe("As kubectl takes it."),
});

export function resourceRoutes(
  server: FastifyInstance,
  { reader }: ServiceContext,
  reads: PerToken<ConcurrencyLimit>,
): void {
  route(
    server,
    {
      method: "GET",
      url: "/v1/:kind",
      access: "read",
      id: "listObjects",
      summary: "The objects of a kind",
      params: z.object({ kind: kindParameter }),
      query: listQuery,
      response: listResponse,
    },
    async ({ params: { kind }, query: { namespace, labelSelector }, request }) => {
      const selector = parseSelector(labelSelector);
      await reads[request.tokenKind].run(() => reader.catchUp());
      const views = listViews(reader.state, kind, { namespace, labels: (labels) => matchesLabels(selector, labels) });
      return listOf(views);
    },
  );

  route(
    server,
    {
      method: "GET",
      url: "/v1/:kind/:name",
      access: "read",
      id: "getObject",
      summary: "One object",
      ...objectParameters,
      response: objectResponse,
    },
    async ({ params, query, request }) => {
      const target = { ...params, ...query };
      await reads[request.tokenKind].run(() => reader.catchUp());
      const view = viewOf(reader.state, target.kind, keyOfTarget(target));
      if (!view) throw new Refusal("NotFound", notFoundMessage(target));
      return view;
    },
  );
}
