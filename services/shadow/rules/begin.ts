import type { Event } from "../../../shared/domain/events.ts";
import { type MigrationPolicy, migrationPolicy } from "../../../shared/domain/migration.ts";
import type { Rule } from "../../../shared/domain/rule.ts";
import { isShadow, SHADOW_KEY } from "../../../shared/domain/takeover.ts";

const KINDS = ["policy", "node", "gs", "gss", "fleet", "fas", "gsap"] as const;

/**
 * Marks an empty log as a shadow's, and logs the migration policy that reports start from. The result is false if the
 * log controls game servers.
 */
export const beginRecording: Rule<MigrationPolicy, boolean> = {
  name: "begin-recording",
  version: 1,
  decide(state, policy, context) {
    const isClaimed = isShadow(state);
    if (!isClaimed && KINDS.some((kind) => state.count(kind) > 0)) return { events: [], result: false };
    const claim: Event[] = isClaimed ? [] : [{ type: "PolicySet", entity: SHADOW_KEY, settings: { of: "agones" } }];
    const policyEvents = migrationPolicy.rule.decide(state, policy, context).events;
    return { events: [...claim, ...policyEvents], result: true };
  },
};
