import { addMatchEndings } from "../domain/add-match-endings.ts";
import type { Decision, Rule } from "../domain/rule.ts";
import type { StateView } from "../domain/state.ts";
import { Random } from "../support/random.ts";
import type { Commit } from "./record.ts";

/** All that a decision takes besides its rule, input and state. */
export type CommitHeader = Pick<Commit, "id" | "by" | "now" | "attempt">;

export interface Decided<Result> {
  result: Result;
  /** Absent if there is nothing to commit. */
  commit?: Commit;
}

/** Runs a rule and wraps its events in a commit that counts only while what it read is unchanged. */
export function decide<Input, Result>(
  state: StateView,
  rule: Rule<Input, Result>,
  input: Input,
  { id, by, now, attempt = 0 }: CommitHeader,
): Decided<Result> {
  const decision: Decision<Result> = rule.decide(state, input, { now, attempt, random: new Random(id) });
  const { result, alsoChanges = [], dependsOn = [] } = decision;
  if (decision.events.length === 0) return { result };
  const events = addMatchEndings(state, decision.events, now);
  const changes = [...new Set([...events.map((event) => event.entity), ...alsoChanges])];
  // An object without a prototype starts as a dictionary. Otherwise V8 would make a hidden class for each key.
  const expect: Commit["expect"] = Object.create(null);
  for (const key of [...changes, ...dependsOn]) expect[key] = state.versionOf(key);
  const commit: Commit = {
    id,
    by,
    rule: rule.name,
    ruleVersion: rule.version,
    read: state.position,
    now,
    ...(attempt > 0 && { attempt }),
    ...(rule.logsInput && { input }),
    events,
    changes,
    expect,
  };
  return { result, commit };
}
