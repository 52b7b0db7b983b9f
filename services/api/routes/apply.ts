import { randomUUID } from "node:crypto";
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { type Manifest, readManifests } from "../../../shared/agones/manifest.ts";
import { DEV_ADDRESS_ANNOTATION } from "../../../shared/agones/names.ts";
import { RESOURCE_SCHEMAS } from "../../../shared/agones/schemas.ts";
import { applyManifests } from "../../../shared/domain/apply.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { commandWarnings } from "../../../shared/local/images.ts";
import { decide } from "../../../shared/log/decide.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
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

function runtimeWarnings(state: StateView, manifest: Manifest | undefined): string[] {
  if (!manifest || manifest.kind === "GameServerAllocationPolicy" || manifest.kind === "FleetAutoscaler") return [];
  const { metadata, spec } = manifest.kind === "GameServer" ? manifest : manifest.spec.template;
  if (Object.hasOwn(metadata.annotations, DEV_ADDRESS_ANNOTATION)) return [];
  return commandWarnings(state, spec.template, spec.container);
}

export function applyRoutes(server: FastifyInstance, { reader, writer, clock }: ServiceContext, reads: Limit): void {
  async function rehearse(manifests: Manifest[]) {
    await reads.run(() => reader.catchUp());
    return decide(reader.state, applyManifests, manifests, { id: randomUUID(), by: "api", now: clock.now() });
  }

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
      const manifests = readManifests(bytesOf(request), source);
      const { result } = await (dryRun ? rehearse(manifests) : writer.commit(applyManifests, manifests));
      if (result.refusals.length > 0) {
        throw new Refusal("Invalid", result.refusals.map(({ message }) => message).join("\n"));
      }
      const applied = result.applied.map((one, index) => ({
        ...one,
        warnings: [...(one.warnings ?? []), ...runtimeWarnings(reader.state, manifests[index])],
      }));
      return { applied };
    },
  );
}
