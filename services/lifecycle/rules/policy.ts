// The settings of the lifecycle service, as they are logged. Its rules decide from these, and not from the settings.
import { z } from "zod";
import { definePolicy } from "../../../shared/domain/policy.ts";

const schema = z.object({
  /** The lowest and the highest host port of each range, by its name. */
  portRanges: z.record(z.string(), z.tuple([z.int(), z.int()])),
  /** Applies to a dev server without the annotation. In a log that lacks this field, they all go to Ready. */
  devAutoReady: z.boolean().default(true),
});

export type LifecyclePolicy = z.infer<typeof schema>;

export const lifecyclePolicy = definePolicy("lifecycle", schema);
