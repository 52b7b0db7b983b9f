// What a log says of its take-over from Agones, and how the rules wait for it.
import { z } from "zod";
import { definePolicy } from "./policy.ts";
import { type Controller, nothing } from "./rule.ts";
import type { StateView } from "./state.ts";

const takeoverSchema = z.object({
  phase: z.enum(["adopting", "done"]),
  /** How many objects could not be adopted, and the host ports that those hold. */
  leftAlone: z.int().default(0),
  heldPorts: z.array(z.int()).default([]),
});
export type Takeover = z.infer<typeof takeoverSchema>;

export const takeoverPolicy = definePolicy("takeover", takeoverSchema);

/**
 * The log has only some of Agones's objects, so any count or free port would be wrong. This begins before the first
 * of them is logged and never begins again, so no decision needs to depend on it.
 */
export const isAdopting = (state: StateView): boolean => takeoverPolicy.of(state)?.phase === "adopting";

/** The controller decides nothing during an adoption, and looks at everything once that is whole. */
export const afterAdoption = ({ rule, subjects, affectedBy }: Controller): Controller => ({
  rule: {
    ...rule,
    decide: (state, key, circumstances) => (isAdopting(state) ? nothing : rule.decide(state, key, circumstances)),
  },
  subjects,
  affectedBy: (state, change) =>
    change.event.entity === takeoverPolicy.key ? subjects(state) : affectedBy(state, change),
});
