// The routes that change a part of one object, and leave the rest as others have made it.
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { parseSelector } from "../../../shared/agones/selectors.ts";
import { type Edit, editResource, METADATA_FIELDS, type MetadataPatch } from "../../../shared/domain/edit.ts";
import { dryRun as decideOnly } from "../../../shared/domain/rule.ts";
import { keyOfTarget, notFoundMessage, type ResourceTarget } from "../../../shared/domain/view-kinds.ts";
import { viewOf } from "../../../shared/domain/views.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import { checkMetadataPatch, editBetween, type Present } from "../edit-checks.ts";
import { Refusal } from "../errors.ts";
import type { ConcurrencyLimit } from "../limit.ts";
import { booleanParameter, objectParameters } from "../parameters.ts";
import { route } from "../route.ts";

const patch = z.record(z.string(), z.string().nullable()).optional().describe("A null value removes the key.");

const metadataBody = z.strictObject({
  labels: patch,
  annotations: patch,
  overwrite: z.boolean().optional().describe("Whether a key that has another value may be set."),
  labelSelector: z.string().optional().describe("An object that does not match is left unchanged."),
});

const editableParts = z.strictObject({
  labels: z.unknown().optional(),
  annotations: z.unknown().optional(),
  spec: z.unknown().optional(),
});

const editBody = z.strictObject({
  uid: z.string(),
  original: editableParts.describe("These parts of the object, as they were read."),
  edited: editableParts.describe("The same parts, as they should be."),
});

const editResponse = z.strictObject({ changed: z.boolean(), warnings: z.array(z.string()).optional() });
export type EditResponse = z.infer<typeof editResponse>;

/** Expects each key that is being set to be absent. */
function expectingAbsence(wanted: MetadataPatch): MetadataPatch {
  const expected: MetadataPatch = {};
  for (const field of METADATA_FIELDS) {
    const set = Object.entries(wanted[field] ?? {}).filter(([, value]) => value !== null);
    expected[field] = Object.fromEntries(set.map(([key]) => [key, null]));
  }
  return expected;
}

export function editRoutes(server: FastifyInstance, context: ServiceContext, reads: ConcurrencyLimit): void {
  const { reader, writer, clock, settings } = context;

  async function edit(
    { kind, namespace, name }: ResourceTarget,
    prepare: (present: Present) => Omit<Edit, keyof ResourceTarget>,
    dryRun = false,
  ): Promise<EditResponse> {
    if (kind === "node") throw new Refusal("Invalid", "a node belongs to its runtime, and cannot be changed here");
    const target = { kind, namespace, name };
    await reads.run(() => reader.catchUp());
    const resource = reader.state.get(kind, keyOfTarget(target));
    const view = viewOf(reader.state, kind, keyOfTarget(target));
    if (!resource || !view) throw new Refusal("NotFound", notFoundMessage(target));
    const input = { ...target, ...prepare({ resource, view, maxListItems: settings["gameservers.maxListItems"] }) };
    const { result } = dryRun
      ? decideOnly(reader.state, editResource, input, clock.now())
      : await writer.commit(editResource, input);
    if (result.refusal) throw new Refusal(result.refusal.reason, result.refusal.message);
    return result;
  }

  route(
    server,
    {
      method: "POST",
      url: "/v1/:kind/:name/metadata",
      access: "write",
      id: "changeMetadata",
      summary: "Set or remove some of an object's labels and annotations, all or none",
      params: objectParameters.params,
      query: objectParameters.query.extend({ dryRun: booleanParameter.optional() }),
      body: metadataBody,
      response: editResponse,
    },
    ({ params, query: { namespace, dryRun }, body: { overwrite, labelSelector = "", ...wanted } }) => {
      const prepare = (present: Present) => {
        checkMetadataPatch(present, wanted);
        return {
          ...wanted,
          selector: parseSelector(labelSelector),
          expected: overwrite ? {} : expectingAbsence(wanted),
        };
      };
      return edit({ ...params, namespace }, prepare, dryRun);
    },
  );

  route(
    server,
    {
      method: "POST",
      url: "/v1/:kind/:name/edit",
      access: "write",
      id: "editObject",
      summary: "Make the changes between two copies of an object, unless someone else has changed the same fields",
      ...objectParameters,
      body: editBody,
      response: editResponse,
    },
    ({ params, query, body: { uid, original, edited } }) =>
      edit({ ...params, ...query }, (present) => ({ uid, ...editBetween(present, original, edited) })),
  );
}
