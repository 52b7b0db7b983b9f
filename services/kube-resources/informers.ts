// One informer for each kind of custom resource, and ways to go through what they have cached.
import type { KubeObject } from "../../shared/agones/kube-objects.ts";
import type { KubeContext } from "../../shared/kube/context.ts";
import { Informer } from "../../shared/kube/informer.ts";
import { mapValues } from "../../shared/support/records.ts";
import type { ObservedObject } from "./rules/import.ts";
import { KINDS, keyOfObject, type SyncedKind } from "./rules/kinds.ts";

const BATCH_SIZE = 500;

export type Informers = Record<SyncedKind, Informer<KubeObject>>;

export const createInformers = ({ client, clock, logger }: KubeContext): Informers =>
  mapValues(KINDS, ({ type }) => new Informer<KubeObject>({ client, clock, logger, type })) as Informers;

export const cachedObjects = (informers: Informers, kind: SyncedKind): ObservedObject[] =>
  Array.from(informers[kind].values(), (object) => ({ key: keyOfObject(kind, object), object }));

/** Works on a whole batch at once, so that its commits share records, and finishes it before the next begins. */
export async function inBatches(
  objects: ObservedObject[],
  work: (observed: ObservedObject) => Promise<unknown>,
): Promise<void> {
  for (let start = 0; start < objects.length; start += BATCH_SIZE) {
    await Promise.all(objects.slice(start, start + BATCH_SIZE).map(work));
  }
}
