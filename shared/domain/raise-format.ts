// The rule that raises the format level. It is apart from format.ts, which must load without zod.
import { z } from "zod";
import { definePolicy } from "./policy.ts";
import { nothing, type Rule } from "./rule.ts";
import type { StateView } from "./state.ts";

export const formatPolicy = definePolicy("format", z.object({ level: z.int() }));

/** The caller must have made sure that no older service is connected. */
export const raiseFormat: Rule<number> = {
  name: "raise-format",
  version: 1,
  logsInput: true,
  decide: (state, level, context) =>
    level > state.level ? formatPolicy.rule.decide(state, { level }, context) : nothing,
};

/** The level of a record whose commits have been applied to `state`. The record that raises it has the new level. */
export const levelOfRecord = (state: StateView): number => Math.max(state.level, formatPolicy.of(state)?.level ?? 1);
