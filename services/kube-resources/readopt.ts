import type { KubeObject } from "../../shared/agones/kube-objects.ts";
import type { Owner } from "../../shared/domain/entities.ts";
import { recoveryOf } from "../../shared/domain/recovery.ts";
import type { KubeContext } from "../../shared/kube/context.ts";
import { cachedObjects, type Informers, inBatches } from "./informers.ts";
import { baselineOf } from "./rules/baseline.ts";
import type { ObservedObject } from "./rules/import.ts";
import { keyOfObject, type SyncedKind } from "./rules/kinds.ts";
import { loggedUidOf, readoptObject, refreshServer, resizeSet } from "./rules/readopt.ts";

/**
 * After a recovery, adopts the objects that the new log lacks, before anything else is synced. Fleets come last,
 * because one that found its sets missing or empty would start a rollout, or delete them. It may be repeated, or raced.
 */
export async function readopt(context: KubeContext, informers: Informers): Promise<void> {
  const { reader, writer, logger, signal } = context;
  if (!recoveryOf(reader.state)) return;
  const withoutTimeout = { timeoutMs: Number.POSITIVE_INFINITY, signal };

  function ownerOf({ metadata }: KubeObject): Owner | undefined {
    const reference = metadata.ownerReferences?.find(({ controller }) => controller);
    const kind = reference?.kind === "Fleet" ? "fleet" : "gss";
    const ownerObject = reference && informers[kind].get(metadata.namespace ?? "", reference.name);
    if (!ownerObject || ownerObject.metadata.uid !== reference.uid) return undefined;
    return { key: keyOfObject(kind, ownerObject), uid: loggedUidOf(ownerObject) };
  }

  async function forEachOfLostLog(
    kind: SyncedKind,
    work: (observed: ObservedObject) => Promise<unknown>,
  ): Promise<void> {
    const objects = cachedObjects(informers, kind).filter(({ object }) => {
      const baseline = baselineOf(object);
      // A set that a user made has no baseline, and must still be adopted before its members.
      return baseline ? baseline.log !== reader.state.logId : kind === "gss";
    });
    await inBatches(objects, work);
  }

  async function adopt({ key, object }: ObservedObject): Promise<void> {
    const { result, changes } = await writer.commit(
      readoptObject,
      { key, object, owner: ownerOf(object) },
      withoutTimeout,
    );
    if (result) logger.error({ key, cause: result }, "cannot adopt an object that the log had lost; leaving it alone");
    else if (changes.length > 0) logger.info({ key }, "adopted an object that the log had lost");
  }

  await forEachOfLostLog("gss", adopt);
  await forEachOfLostLog("gs", (observed) => writer.commit(refreshServer, observed, withoutTimeout));
  await forEachOfLostLog("gs", adopt);
  await forEachOfLostLog("gss", (observed) => writer.commit(resizeSet, observed, withoutTimeout));
  for (const kind of ["fleet", "fas", "gsap"] as const) await forEachOfLostLog(kind, adopt);
}
