// Checks that hold for every commit, even one whose own rule cannot be run again.
import { addMatchEndings } from "../../../../shared/domain/add-match-endings.ts";
import { controlRollout } from "../../../../shared/domain/control-rollout.ts";
import type { Event, EventType } from "../../../../shared/domain/events.ts";
import type { StateView } from "../../../../shared/domain/state.ts";
import type { Commit } from "../../../../shared/log/record.ts";
import { canaryController } from "../../../fleet/rules/canary.ts";
import { fleetController } from "../../../fleet/rules/fleet.ts";
import { setController } from "../../../fleet/rules/set.ts";
import { migrationControllers } from "../../../migration/rules/migration.ts";

const MIGRATION_RULES = new Set(migrationControllers.map(({ rule }) => rule.name));

const ROLLOUT_RULES: Partial<Record<EventType, { name: string }[]>> = {
  RolloutStarted: [fleetController.rule],
  RolloutPaused: [fleetController.rule, controlRollout],
  RolloutResumed: [fleetController.rule, controlRollout],
  CanaryRolledBack: [canaryController.rule],
  CanaryPromoted: [canaryController.rule, controlRollout],
  CanaryRetried: [canaryController.rule, controlRollout],
  GameServerSetCrashLooped: [setController.rule],
  GameServerSetRecovered: [setController.rule],
};

/** Says which event of the commit only another rule may decide. A forged one could otherwise hide in a skipped commit. */
export function findForeignDecision({ rule, events }: Commit): string | undefined {
  for (const { type } of events) {
    if (type.startsWith("Migration") && !MIGRATION_RULES.has(rule))
      return `${type} was not decided by a migration rule`;
    const names = ROLLOUT_RULES[type]?.map(({ name }) => name);
    if (names && !names.includes(rule)) return `${type} was not decided by the rule ${names.join(" or ")}`;
  }
  return undefined;
}

/** The events that the commit's rule gave. MatchEnded is added to them afterwards. */
export const ownEventsOf = ({ events }: Commit): Event[] => events.filter(({ type }) => type !== "MatchEnded");

/** The commit's events, with the ends of matches worked out anew from the others. */
export const withMatchEndingsRecomputed = (state: StateView, commit: Commit): Event[] =>
  addMatchEndings(state, ownEventsOf(commit), commit.now);
