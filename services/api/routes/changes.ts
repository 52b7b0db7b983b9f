// The routes that change resources: apply, create, delete and scale. `diff` is here as a dry run of apply.
import { randomUUID } from "node:crypto";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { z } from "zod";
import { warningsAbout } from "../../../shared/agones/check-manifest.ts";
import { type Manifest, readManifests, type SkippedObject } from "../../../shared/agones/manifest.ts";
import { RESOURCE_SCHEMAS } from "../../../shared/agones/manifest-schemas.ts";
import { describeCause } from "../../../shared/agones/metadata.ts";
import { DEV_ADDRESS_ANNOTATION } from "../../../shared/agones/names.ts";
import { matchesLabels, parseSelector } from "../../../shared/agones/selectors.ts";
import { type ApplyResult, applyManifests, KINDS } from "../../../shared/domain/apply.ts";
import { ALREADY_EXISTS, createManifests } from "../../../shared/domain/create.ts";
import { deleteResource, scaleResource } from "../../../shared/domain/delete-and-scale.ts";
import { evolve } from "../../../shared/domain/evolve/evolve.ts";
import type { Rule } from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { keyOfTarget, missingFleetMessage } from "../../../shared/domain/view-kinds.ts";
import { type View, viewOf } from "../../../shared/domain/views.ts";
import { commandWarnings } from "../../../shared/local/images.ts";
import { decide } from "../../../shared/log/decide.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import { Refusal } from "../errors.ts";
import type { ConcurrencyLimit } from "../limit.ts";
import { booleanParameter, namespaceParameter, objectParameters } from "../parameters.ts";
import { objectResponse } from "../response-schemas.ts";
import { bodyBytes, route } from "../route.ts";

const fileQuery = z.strictObject({
  namespace: namespaceParameter.optional().describe("For manifests that name none."),
  fileName: z.string().default("request").describe("What messages call the body."),
  labelSelector: z.string().default("").describe("Only the manifests whose labels match are used."),
});
type FileQuery = z.infer<typeof fileQuery>;

const applyQuery = fileQuery.extend({ dryRun: booleanParameter.optional() });

const manifestSchema = z
  .union(Object.values(RESOURCE_SCHEMAS))
  .meta({ id: "Manifest", description: "A body may also hold several documents, or a List of them." });

const FILE_OPERATION = {
  method: "POST",
  access: "write",
  consumes: { "application/json": manifestSchema, "application/yaml": manifestSchema },
} as const;

interface ManifestFile {
  manifests: Manifest[];
  skipped: SkippedObject[];
}

const applyResponse = z.strictObject({
  applied: z.array(
    z.strictObject({
      kind: z.enum(Object.keys(RESOURCE_SCHEMAS)),
      namespace: z.string(),
      name: z.string(),
      action: z.enum(["created", "configured", "unchanged"]),
      warnings: z.array(z.string()),
    }),
  ),
  skipped: z
    .array(z.strictObject({ kind: z.string(), name: z.string() }))
    .optional()
    .describe("Objects that are not of Agones's kinds, if the file has any."),
});
export type ApplyResponse = z.infer<typeof applyResponse>;

const objectsResponse = z
  .array(objectResponse.nullable())
  .describe("One for each of `applied`, or null if it is absent.");

const viewsOf = (state: StateView, { applied }: ApplyResult): (View | null)[] =>
  applied.map(
    ({ kind, namespace, name }) => viewOf(state, KINDS[kind].table, KINDS[kind].keyOf(namespace, name)) ?? null,
  );

const deleteResponse = z.strictObject({ uid: z.string(), matches: z.int().describe("How many matches end with it.") });

const scaleBody = z.strictObject({ replicas: z.number() });

/** Warns of what the local runtime would not run: a game without a command, or the other containers of its pod. */
function runtimeWarnings(state: StateView, manifest: Manifest): string[] {
  if (manifest.kind === "GameServerAllocationPolicy" || manifest.kind === "FleetAutoscaler") return [];
  const { metadata, spec } = manifest.kind === "GameServer" ? manifest : manifest.spec.template;
  if (Object.hasOwn(metadata.annotations, DEV_ADDRESS_ANNOTATION)) return [];
  return commandWarnings(state, spec.template, spec.container);
}

/** Warns of an autoscaler whose fleet does not exist. */
function missingFleetWarnings(state: StateView, manifest: Manifest, sameFile: Manifest[]): string[] {
  if (manifest.kind !== "FleetAutoscaler") return [];
  const { namespace, spec } = manifest;
  // In a dry run, a fleet of the same file is not in the state.
  const isInFile = sameFile.some(
    (other) => other.kind === "Fleet" && other.namespace === namespace && other.name === spec.fleetName,
  );
  if (isInFile) return [];
  const message = missingFleetMessage(state, namespace, spec.fleetName);
  return message ? [`spec.fleetName: ${message}`] : [];
}

export function changeRoutes(server: FastifyInstance, context: ServiceContext, reads: ConcurrencyLimit): void {
  const { reader, writer, clock, settings } = context;

  /** A dry run decides on the current state as the writer would, and commits nothing. */
  async function commitUnlessDryRun<Input, Result>(rule: Rule<Input, Result>, input: Input, dryRun = false) {
    if (!dryRun) return writer.commit(rule, input);
    await reads.run(() => reader.catchUp());
    const { result } = decide(reader.state, rule, input, { id: randomUUID(), by: "api", now: clock.now() });
    return { result, changes: [] };
  }

  function readFile({ fileName, namespace, labelSelector }: FileQuery, request: FastifyRequest): ManifestFile {
    const selector = parseSelector(labelSelector);
    const skipped: SkippedObject[] = [];
    const manifests = readManifests(bodyBytes(request), {
      fileName,
      namespace,
      maxListItems: settings["gameservers.maxListItems"],
      onSkipped: (object) => skipped.push(object),
    });
    return { manifests: manifests.filter(({ metadata }) => matchesLabels(selector, metadata.labels)), skipped };
  }

  function responseFor({ applied: objects, refusals }: ApplyResult, { manifests, skipped }: ManifestFile) {
    if (refusals.length > 0) {
      const exists = refusals.some(({ message }) => message.endsWith(ALREADY_EXISTS));
      throw new Refusal(exists ? "Conflict" : "Invalid", refusals.map(({ message }) => message).join("\n"));
    }
    const manifestWarnings = manifests.map((manifest) => [
      ...warningsAbout(manifest).map(describeCause),
      ...runtimeWarnings(reader.state, manifest),
      ...missingFleetWarnings(reader.state, manifest, manifests),
    ]);
    const applied = objects.map((object, index) => ({
      ...object,
      warnings: [...(object.warnings ?? []), ...(manifestWarnings[index] ?? [])],
    }));
    return skipped.length > 0 ? { applied, skipped } : { applied };
  }

  /** Commits nothing, and gives each object as it is and as it would be. */
  async function preview(rule: Rule<Manifest[], ApplyResult>, file: ManifestFile) {
    await reads.run(() => reader.catchUp());
    const { state } = reader;
    const { result, commit } = decide(state, rule, file.manifests, { id: randomUUID(), by: "api", now: clock.now() });
    const response = responseFor(result, file);
    const live = viewsOf(state, result);
    const merged = state.tentatively(() => {
      for (const event of commit?.events ?? []) evolve(state, event, { position: state.position, timeMs: clock.now() });
      return viewsOf(state, result);
    });
    return { response, live, merged };
  }

  route(
    server,
    {
      ...FILE_OPERATION,
      url: "/v1/apply",
      id: "apply",
      summary: "Create or update the objects of a manifest file, all or none",
      query: applyQuery,
      response: applyResponse,
    },
    async ({ query, request }) => {
      const file = readFile(query, request);
      const { result } = await commitUnlessDryRun(applyManifests, file.manifests, query.dryRun);
      return responseFor(result, file);
    },
  );

  route(
    server,
    {
      ...FILE_OPERATION,
      url: "/v1/create",
      id: "create",
      summary: "Create the objects of a manifest file, or none if one of them exists",
      query: applyQuery,
      response: applyResponse.extend({ objects: objectsResponse }),
    },
    async ({ query, request }) => {
      const file = readFile(query, request);
      if (query.dryRun) {
        const { response, merged } = await preview(createManifests, file);
        return { ...response, objects: merged };
      }
      const { result } = await writer.commit(createManifests, file.manifests);
      return { ...responseFor(result, file), objects: viewsOf(reader.state, result) };
    },
  );

  route(
    server,
    {
      ...FILE_OPERATION,
      url: "/v1/diff",
      id: "diff",
      summary: "The objects of a manifest file as they are, and as applying it would leave them; changes nothing",
      query: fileQuery,
      response: applyResponse.extend({ live: objectsResponse, merged: objectsResponse }),
    },
    async ({ query, request }) => {
      const { response, live, merged } = await preview(applyManifests, readFile(query, request));
      return { ...response, live, merged };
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
      params: objectParameters.params,
      query: objectParameters.query.extend({ dryRun: booleanParameter.optional() }),
      response: deleteResponse,
    },
    async ({ params: { kind, name }, query: { namespace, dryRun } }) => {
      if (kind === "node") throw new Refusal("Invalid", "a node belongs to its runtime, and cannot be deleted here");
      const target = { kind, name, namespace };
      const { result, changes } = await commitUnlessDryRun(deleteResource, target, dryRun);
      if (result.refusal) throw new Refusal(result.refusal.reason, result.refusal.message);
      // There are no changes after a dry run, or if the object was being deleted already.
      const resource = changes[0]?.before ?? reader.state.get(kind, keyOfTarget(target));
      const uid = resource && "uid" in resource ? resource.uid : "";
      return { uid, matches: result.matches ?? 0 };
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
      ...objectParameters,
      body: scaleBody,
      response: scaleBody.extend({ warning: z.string().optional() }),
    },
    async ({ params: { kind, name }, query: { namespace }, body: { replicas } }) => {
      if (kind !== "fleet" && kind !== "gss") throw new Refusal("Invalid", "only a fleet or a set can be scaled");
      const { result } = await writer.commit(scaleResource, { kind, name, namespace, replicas });
      if (result.refusal) throw new Refusal(result.refusal.reason, result.refusal.message);
      return { replicas, warning: result.warning };
    },
  );
}
