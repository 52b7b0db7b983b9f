import type { KubeObject } from "../../shared/agones/kube-objects.ts";
import type { Owner } from "../../shared/domain/entities.ts";
import { recoveryOf } from "../../shared/domain/recovery.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { baselineOf } from "./rules/baseline.ts";
import type { Sighting } from "./rules/import.ts";
import { keyOfObject, type SyncedKind } from "./rules/kinds.ts";
import { loggedUidOf, readoptObject, refreshServer, resizeSet } from "./rules/readopt.ts";
import type { Mirrors } from "./sync.ts";

const AT_ONCE = 500;

/**
 * Takes in what a recovered log lacks, before anything else is synced. Fleets come last: one that found its sets
 * missing or empty would start a rollout, or delete them. It may be repeated, or raced.
 */
export async function readopt(context: ServiceContext, mirrors: Mirrors, signal: AbortSignal): Promise<void> {
  const { reader, writer, logger } = context;
  if (!recoveryOf(reader.state)) return;
  const patiently = { timeoutMs: Number.POSITIVE_INFINITY, signal };

  function ownerOf({ metadata }: KubeObject): Owner | undefined {
    const reference = metadata.ownerReferences?.find(({ controller }) => controller);
    const kind = reference?.kind === "Fleet" ? "fleet" : "gss";
    const holder = reference && mirrors[kind].get(metadata.namespace ?? "", reference.name);
    if (!holder || holder.metadata.uid !== reference.uid) return undefined;
    return { key: keyOfObject(kind, holder), uid: loggedUidOf(holder) };
  }

  async function forEach(kind: SyncedKind, work: (sighting: Sighting) => Promise<unknown>): Promise<void> {
    const earlier = [...mirrors[kind].values()].filter((object) => {
      const baseline = baselineOf(object);
      // A user's own set bears no baseline, and must still be in before its members.
      return baseline ? baseline.log !== reader.state.logId : kind === "gss";
    });
    while (earlier.length > 0) {
      await Promise.all(earlier.splice(0, AT_ONCE).map((object) => work({ key: keyOfObject(kind, object), object })));
    }
  }

  async function takeIn({ key, object }: Sighting): Promise<void> {
    const { result, changes } = await writer.commit(readoptObject, { key, object, owner: ownerOf(object) }, patiently);
    if (result) logger.error({ key, cause: result }, "cannot adopt an object that the log had lost; leaving it alone");
    else if (changes.length > 0) logger.info({ key }, "adopted an object that the log had lost");
  }

  await forEach("gss", takeIn);
  await forEach("gs", (sighting) => writer.commit(refreshServer, sighting, patiently));
  await forEach("gs", takeIn);
  await forEach("gss", (sighting) => writer.commit(resizeSet, sighting, patiently));
  for (const kind of ["fleet", "fas", "gsap"] as const) await forEach(kind, takeIn);
}
