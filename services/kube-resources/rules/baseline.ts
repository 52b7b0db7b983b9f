// The annotation that each of our writes leaves on an object. It travels with every copy of the object, so it says
// what the author of an edit saw, however old their copy was.
import { z } from "zod";
import type { KubeObject } from "../../../shared/agones/kube-objects.ts";
import { BASELINE_ANNOTATION } from "../../../shared/agones/names.ts";
import { fingerprintSchema } from "../../../shared/domain/entities.ts";
import { digest } from "../../../shared/support/random.ts";
import { own } from "../../../shared/support/records.ts";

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

const textOf = ({ metadata }: KubeObject) => own(metadata.annotations, BASELINE_ANNOTATION);

/** Nothing if it is absent or was mangled. */
export function baselineOf(object: KubeObject): Baseline | undefined {
  try {
    return baselineSchema.parse(JSON.parse(textOf(object) ?? ""));
  } catch {
    return undefined;
  }
}

/** Tells one baseline from another. */
export const stampOf = (object: KubeObject): string => digest(textOf(object) ?? "");
