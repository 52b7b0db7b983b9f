import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { parseSelector } from "../../../shared/agones/selector-text.ts";
import { matchesLabels } from "../../../shared/agones/selectors.ts";
import { deleteResource, scaleResource } from "../../../shared/domain/apply-edits.ts";
import { keyOfTarget, listOf, notFoundMessage } from "../../../shared/domain/view-kinds.ts";
import { listViews, viewOf } from "../../../shared/domain/views.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import type { PerToken } from "../access.ts";
import { listAnswer, objectAnswer } from "../answers.ts";
import { rehearse } from "../dry-run.ts";
import { Refusal } from "../errors.ts";
import { aboutObject, flag, kindParams, namespace } from "../input.ts";
import type { Limit } from "../limit.ts";
import { route } from "../route.ts";

const listQuery = z.strictObject({
  namespace: namespace.optional().describe("Every namespace if absent."),
  labelSelector: z.string().default("").describe("As kubectl takes it."),
});
const scaleBody = z.strictObject({ replicas: z.number() });

export function resourceRoutes(
  server: FastifyInstance,
  { reader, writer, clock }: ServiceContext,
  reads: PerToken<Limit>,
): void {
  route(
    server,
    {
      method: "GET",
      url: "/v1/:kind",
      access: "read",
      id: "listObjects",
      summary: "The objects of a kind",
      params: kindParams,
      query: listQuery,
      answer: listAnswer,
    },
    async ({ params: { kind }, query: { namespace, labelSelector }, request }) => {
      const selector = parseSelector(labelSelector);
      await reads[request.tokenKind].run(() => reader.catchUp());
      return listOf(listViews(reader.state, kind, { namespace, labels: (labels) => matchesLabels(selector, labels) }));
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
      ...aboutObject,
      answer: objectAnswer,
    },
    async ({ params, query, request }) => {
      const target = { ...params, ...query };
      await reads[request.tokenKind].run(() => reader.catchUp());
      const view = viewOf(reader.state, target.kind, keyOfTarget(target));
      if (!view) throw new Refusal("NotFound", notFoundMessage(target));
      return view;
    },
  );

  route(
    server,
    {
      method: "DELETE",
      url: "/v1/:kind/:name",
      access: "write",
      id: "deleteObject",
      summary: "Ask for an object to be deleted",
      params: aboutObject.params,
      query: aboutObject.query.extend({ dryRun: flag.optional() }),
      answer: z.strictObject({ uid: z.string(), matches: z.int().describe("How many matches end with it.") }),
    },
    async ({ params, query: { dryRun, ...query } }) => {
      const { kind, ...named } = { ...params, ...query };
      if (kind === "node") throw new Refusal("Invalid", "a node belongs to its runtime, and cannot be deleted here");
      const reference = { kind, ...named };
      const { result, changes } = await (dryRun
        ? rehearse({ reader, clock }, reads.full, deleteResource, reference)
        : writer.commit(deleteResource, reference));
      if (result.refusal) throw new Refusal(result.refusal.reason, result.refusal.message);
      // Nothing is committed if it was being deleted already.
      const resource = changes[0]?.before ?? reader.state.get(kind, keyOfTarget({ kind, ...named }));
      return { uid: resource && "uid" in resource ? resource.uid : "", matches: result.matches ?? 0 };
    },
  );

  route(
    server,
    {
      method: "PUT",
      url: "/v1/:kind/:name/scale",
      access: "write",
      id: "scale",
      summary: "Set the size of a fleet or a set",
      ...aboutObject,
      body: scaleBody,
      answer: scaleBody.extend({ warning: z.string().optional() }),
    },
    async ({ params, query, body: { replicas } }) => {
      const { kind, ...named } = { ...params, ...query };
      if (kind !== "fleet" && kind !== "gss") throw new Refusal("Invalid", "only a fleet or a set can be scaled");
      const { result } = await writer.commit(scaleResource, { kind, ...named, replicas });
      if (result.refusal) throw new Refusal(result.refusal.reason, result.refusal.message);
      return { replicas, warning: result.warning };
    },
  );
}
