// The baseline is an annotation that each of our writes leaves on an object. It travels with every copy of the object,
// so it says what the author of an edit saw, however old their copy was.
import { z } from "zod";
import type { KubeObject } from "../../../shared/agones/kube-objects.ts";
import { BASELINE_ANNOTATION } from "../../../shared/agones/names.ts";
import type { SyncedFields } from "../../../shared/agones/synced-fields.ts";
import type { Fingerprint } from "../../../shared/domain/entities.ts";
import { fingerprintSchema } from "../../../shared/domain/entities.ts";
import { digest } from "../../../shared/support/random.ts";
import { getOwn, mapValues } from "../../../shared/support/records.ts";

const baselineSchema = z.object({
  log: z.string(),
  /** The resource's UID in the log. */
  uid: z.string(),
  /** The position of the state that was written. */
  position: z.int(),
  /** GameServers only. */
  fingerprint: fingerprintSchema.optional(),
});
export type Baseline = z.infer<typeof baselineSchema>;

const annotationOf = ({ metadata }: KubeObject) => getOwn(metadata.annotations, BASELINE_ANNOTATION);

function parseBaseline(text: string): Baseline | undefined {
  try {
    return baselineSchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

/** Returns undefined if the annotation is absent or malformed. */
export function baselineOf(object: KubeObject): Baseline | undefined {
  const text = annotationOf(object);
  return text === undefined ? undefined : parseBaseline(text);
}

/** A digest that tells one baseline from another. */
export const baselineStampOf = (object: KubeObject): string => digest(annotationOf(object) ?? "");

/** A server's synced fields with digests in place of their values, which is enough to tell later what was edited. */
export const fingerprintOf = (
  { state, labels, annotations, counters, lists }: SyncedFields,
  allocations: number,
): Fingerprint => ({
  state,
  allocations,
  labels: mapValues(labels, (value) => digest(value)),
  annotations: mapValues(annotations, (value) => digest(value)),
  counters,
  lists: mapValues(lists, ({ capacity, values }) => ({
    capacity,
    values: values.map((value) => digest(value)).join(""),
  })),
});
