import type { FastifyInstance } from "fastify";
import { z } from "zod";
import type { Skipped } from "../../../shared/agones/manifest.ts";
import { type Manifest, readManifests } from "../../../shared/agones/manifest.ts";
import { describeCause } from "../../../shared/agones/metadata.ts";
import { DEV_ADDRESS_ANNOTATION } from "../../../shared/agones/names.ts";
import { RESOURCE_SCHEMAS } from "../../../shared/agones/schemas.ts";
import { warningsAbout } from "../../../shared/agones/warnings.ts";
import { applyManifests } from "../../../shared/domain/apply.ts";
import { missingFleet } from "../../../shared/domain/missing-fleet.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { commandWarnings } from "../../../shared/local/images.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import { rehearse } from "../dry-run.ts";
import { Refusal } from "../errors.ts";
import { bytesOf, flag, namespace } from "../input.ts";
import type { Limit } from "../limit.ts";
import { route } from "../route.ts";

const answer = z.strictObject({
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
export type ApplyReply = z.infer<typeof answer>;

const query = z.strictObject({
  namespace: namespace.optional().describe("For manifests that name none."),
  fileName: z.string().default("request").describe("What messages call the body."),
  dryRun: flag.optional(),
});

const manifest = z
  .union(Object.values(RESOURCE_SCHEMAS))
  .meta({ id: "Manifest", description: "A body may also hold several documents, or a List of them." });

function runtimeWarnings(state: StateView, manifest: Manifest): string[] {
  if (manifest.kind === "GameServerAllocationPolicy" || manifest.kind === "FleetAutoscaler") return [];
  const { metadata, spec } = manifest.kind === "GameServer" ? manifest : manifest.spec.template;
  if (Object.hasOwn(metadata.annotations, DEV_ADDRESS_ANNOTATION)) return [];
  return commandWarnings(state, spec.template, spec.container);
}

/** In a dry run, a fleet of the same file is not in the state. */
function fleetWarnings(state: StateView, manifest: Manifest, file: Manifest[]): string[] {
  if (manifest.kind !== "FleetAutoscaler") return [];
  const { namespace, spec } = manifest;
  const isInFile = file.some(
    (one) => one.kind === "Fleet" && one.namespace === namespace && one.name === spec.fleetName,
  );
  const missing = !isInFile && missingFleet(state, namespace, spec.fleetName);
  return missing ? [`spec.fleetName: ${missing}`] : [];
}

export function applyRoutes(
  server: FastifyInstance,
  { reader, writer, clock, settings }: ServiceContext,
  reads: Limit,
): void {
  route(
    server,
    {
      method: "POST",
      url: "/v1/apply",
      access: "write",
      id: "apply",
      summary: "Create or update the objects of a manifest file, all or none",
      query,
      consumes: { "application/json": manifest, "application/yaml": manifest },
      answer,
    },
    async ({ query: { dryRun, ...source }, request }) => {
      const skipped: Skipped[] = [];
      const manifests = readManifests(bytesOf(request), {
        ...source,
        maxListItems: settings["gameservers.maxListItems"],
        onSkipped: (object) => skipped.push(object),
      });
      const { result } = await (dryRun
        ? rehearse({ reader, clock }, reads, applyManifests, manifests)
        : writer.commit(applyManifests, manifests));
      if (result.refusals.length > 0) {
        throw new Refusal("Invalid", result.refusals.map(({ message }) => message).join("\n"));
      }
      const further = manifests.map((manifest) => [
        ...warningsAbout(manifest).map(describeCause),
        ...runtimeWarnings(reader.state, manifest),
        ...fleetWarnings(reader.state, manifest, manifests),
      ]);
      const applied = result.applied.map((one, index) => ({
        ...one,
        warnings: [...(one.warnings ?? []), ...(further[index] ?? [])],
      }));
      return { applied, ...(skipped.length > 0 && { skipped }) };
    },
  );
}
