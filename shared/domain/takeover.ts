// What a log says about Agones: that it only shadows one, or is taking over from one. Rules wait during a take-over.
import { z } from "zod";
import { policyKey } from "./keys.ts";
import { definePolicy } from "./policy.ts";
import type { Controller, Decision } from "./rule.ts";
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
 * During an adoption the log has only some of Agones's objects, so any count or free port would be wrong. An adoption
 * begins before the first object is logged and never begins again, so no decision needs it in `dependsOn`.
 */
export const isAdopting = (state: StateView): boolean => takeoverPolicy.of(state)?.phase === "adopting";

/** The one guard of every rule that must wait: during an adoption, it logs nothing and gives `resultMeanwhile`. */
export function unlessAdopting<Rest extends unknown[], Result>(
  resultMeanwhile: NoInfer<Result>,
  decide: (state: StateView, ...rest: Rest) => Decision<Result>,
): typeof decide {
  return (state, ...rest) => (isAdopting(state) ? { events: [], result: resultMeanwhile } : decide(state, ...rest));
}

type Subscription = Pick<Controller, "subjects" | "affectedBy">;

/**
 * Wakes every subject when the take-over's policy changes, so that those skipped during the adoption get their turn.
 */
export const wakingAfterAdoption = ({ subjects, affectedBy }: Subscription): Subscription => ({
  subjects,
  affectedBy: (state, change) =>
    change.event.entity === takeoverPolicy.key ? subjects(state) : affectedBy(state, change),
});

/** The controller decides nothing during an adoption, and looks at everything once it has ended. */
export const afterAdoption = ({ rule, ...subscription }: Controller): Controller => ({
  rule: { ...rule, decide: unlessAdopting(undefined, rule.decide) },
  ...wakingAfterAdoption(subscription),
});

/**
 * Marks the log of a shadow. The log's first commit sets it, and it is never removed.
 *
 * A shadow's log records what Agones did, in the events that Matchyard would have used for the same. It holds no
 * suspicion and no verdict: an ending by Agones's node rule is a MarkedUnhealthy with the reason NodeMigration. Its
 * migration policy decides nothing, and is what a what-if starts from.
 */
export const SHADOW_KEY = policyKey("shadow");

export const isShadow = (state: StateView): boolean => state.get("policy", SHADOW_KEY) !== undefined;
