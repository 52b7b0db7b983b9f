import { policyKey } from "./keys.ts";
import type { StateView } from "./state.ts";

/**
 * Marks the log of a shadow. The log's first commit sets it, and it is never removed.
 *
 * A shadow's log records what Agones did, in the events that Matchyard would have used for the same. It holds no
 * suspicion and no verdict: an ending by Agones's node rule is a MarkedUnhealthy with the reason NodeMigration. Its
 * migration policy decides nothing, and is what a what-if starts from.
 */
export const SHADOW_KEY = policyKey("shadow");

export const isShadow = (state: StateView): boolean => state.get("policy", SHADOW_KEY) !== undefined;
