import type { z } from "zod";
import { sameValue } from "../support/records.ts";
import { type EntityKey, policyKey } from "./keys.ts";
import { emit, nothing, type Rule } from "./rule.ts";
import type { StateView } from "./state.ts";

/** Settings that rules decide from. They are state, so that a replay decides from the same ones. */
export interface PolicyDefinition<Values> {
  /** A decision that reads the policy lists this in its `dependsOn`. */
  key: EntityKey;
  /** Undefined until a service has logged it. */
  of(state: StateView): Values | undefined;
  /** Logs the values if they differ from the logged ones. */
  rule: Rule<Values>;
}

/** Give any field added later a default in `schema`, so that policies logged before it stay readable. */
export function definePolicy<Values extends Record<string, unknown>>(
  name: string,
  schema: z.ZodType<Values>,
): PolicyDefinition<Values> {
  const key = policyKey(name);
  const parsed = new WeakMap<object, Values>();

  function of(state: StateView): Values | undefined {
    const logged = state.get("policy", key)?.settings;
    if (!logged) return undefined;
    if (!parsed.has(logged)) parsed.set(logged, schema.parse(logged));
    return parsed.get(logged);
  }

  function decide(state: StateView, settings: Values) {
    if (sameValue(state.get("policy", key)?.settings, settings)) return nothing;
    return emit({ type: "PolicySet", entity: key, settings });
  }

  return { key, of, rule: { name: "policy", version: 1, decide } };
}
