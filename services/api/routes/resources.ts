import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { parseSelector } from "../../../shared/agones/selector-text.ts";
import { matchesLabels } from "../../../shared/agones/selectors.ts";
import { listViews, viewOf } from "../../../shared/agones/views.ts";
import { keyOfTarget, listOf, notFoundMessage } from "../../../shared/agones/views-kinds.ts";
import { deleteResource, scaleResource } from "../../../shared/domain/apply-edits.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import { Refusal } from "../errors.ts";
import { checked, jsonOf, kindIn, namespace, targetOf } from "../input.ts";
import type { Limit } from "../limit.ts";

const listQuery = z.strictObject({ namespace: namespace.optional(), labelSelector: z.string().default("") });
const scaleBody = z.strictObject({ replicas: z.number() });

export function resourceRoutes(server: FastifyInstance, { reader, writer }: ServiceContext, reads: Limit): void {
  server.get("/v1/:kind", async (request) => {
    const kind = kindIn(request);
    const { namespace, labelSelector } = checked(listQuery, request.query);
    const selector = parseSelector(labelSelector);
    await reads.run(() => reader.catchUp());
    return listOf(listViews(reader.state, kind, { namespace, labels: (labels) => matchesLabels(selector, labels) }));
  });

  server.get("/v1/:kind/:name", async (request) => {
    const target = targetOf(request);
    await reads.run(() => reader.catchUp());
    const view = viewOf(reader.state, target.kind, keyOfTarget(target));
    if (!view) throw new Refusal("NotFound", notFoundMessage(target));
    return view;
  });

  server.delete("/v1/:kind/:name", async (request) => {
    const { kind, ...named } = targetOf(request);
    if (kind === "node") throw new Refusal("Invalid", "a node belongs to its runtime, and cannot be deleted here");
    const { result, changes } = await writer.commit(deleteResource, { kind, ...named });
    if (result.refusal) throw new Refusal(result.refusal.reason, result.refusal.message);
    // Nothing is committed if it was being deleted already.
    const resource = changes[0]?.before ?? reader.state.get(kind, keyOfTarget({ kind, ...named }));
    return { uid: resource && "uid" in resource ? resource.uid : "" };
  });

  server.put("/v1/:kind/:name/scale", async (request) => {
    const { kind, ...named } = targetOf(request);
    if (kind !== "fleet" && kind !== "gss") throw new Refusal("Invalid", "only a fleet or a set can be scaled");
    const { replicas } = checked(scaleBody, jsonOf(request));
    const { result } = await writer.commit(scaleResource, { kind, ...named, replicas });
    if (result.refusal) throw new Refusal(result.refusal.reason, result.refusal.message);
    return { replicas, warning: result.warning };
  });
}
