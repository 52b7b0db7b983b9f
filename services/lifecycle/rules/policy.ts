import { z } from "zod";
import { definePolicy } from "../../../shared/domain/policy.ts";

const schema = z.object({
  /** Host ports by range name, both ends included. */
  portRanges: z.record(z.string(), z.tuple([z.int(), z.int()])),
  /** For a dev server without the annotation. Logs from before the setting had them all go to Ready. */
  devAutoReady: z.boolean().default(true),
});

export type LifecyclePolicy = z.infer<typeof schema>;

export const lifecyclePolicy = definePolicy("lifecycle", schema);
