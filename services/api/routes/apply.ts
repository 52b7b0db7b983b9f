import { randomUUID } from "node:crypto";
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { type Manifest, readManifests } from "../../../shared/agones/manifest.ts";
import { DEV_ADDRESS_ANNOTATION } from "../../../shared/agones/names.ts";
import { type Applied, applyManifests } from "../../../shared/domain/apply.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { commandWarnings } from "../../../shared/local/images.ts";
import { decide } from "../../../shared/log/decide.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import { Refusal } from "../errors.ts";
import { bytesOf, checked, flag, namespace } from "../input.ts";
import type { Limit } from "../limit.ts";

export interface ApplyReply {
  applied: Applied[];
}

const query = z.strictObject({
  namespace: namespace.optional(),
  fileName: z.string().default("request"),
  dryRun: flag,
});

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

  server.post("/v1/apply", async (request): Promise<ApplyReply> => {
    const { dryRun, ...source } = checked(query, request.query);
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
  });
}
