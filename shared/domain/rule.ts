// Rules are the pure decisions that services commit. A controller is a rule that is run whenever its subject changes.
import { Random } from "../support/random.ts";
import type { Event } from "./events.ts";
import type { Change } from "./evolve/evolve.ts";
import type { EntityKey } from "./keys.ts";
import type { StateView } from "./state.ts";

export interface DecisionContext {
  now: number;
  /** Seeded by the commit's id. */
  random: Random;
  /** How many times this call has been void so far. */
  attempt: number;
}

export interface Decision<Result> {
  /** An empty list means that there is nothing to commit. A refusal is a `result`, not an exception. */
  events: Event[];
  /** Entities besides those of `events` whose change must void this decision. Absent ones count too. */
  dependsOn?: EntityKey[];
  /** Entities besides those of `events` that count as changed, such as the owner of a new member. */
  alsoChanges?: EntityKey[];
  result: Result;
}

/** A pure decision. The writer may run it several times for one call. */
export interface Rule<Input, Result = undefined> {
  name: string;
  /** Raise it when the same state and input would give other events. */
  version: number;
  /** Logs the input, which must then be JSON, so that the decision can be recomputed. */
  logsInput?: boolean;
  /** The format level that its events need. On a lower one, a call that would log them is refused. */
  level?: number;
  decide(state: StateView, input: Input, context: DecisionContext): Decision<Result>;
}

/** What the rule would decide. Nothing is committed, and a real commit would draw other random values. */
export const dryRun = <Input, Result>(state: StateView, rule: Rule<Input, Result>, input: Input, now: number) =>
  rule.decide(state, input, { now, attempt: 0, random: new Random(rule.name) });

/** When to look at the subject again even if nothing changes. */
export type WakeAtMs = number | undefined;

/** A rule that is run for each of its subjects whenever the subject may need it. */
export interface Controller {
  rule: Rule<EntityKey, WakeAtMs>;
  /** Every subject, for a start or a reload. */
  subjects(state: StateView): Iterable<EntityKey>;
  /** The subjects to look at again after a change. */
  affectedBy(state: StateView, change: Change): Iterable<EntityKey>;
}

export const nothing: Decision<undefined> = { events: [], result: undefined };
export const emit = (...events: Event[]): Decision<undefined> => ({ events, result: undefined });
export const waitUntil = (timeMs: number): Decision<WakeAtMs> => ({ events: [], result: timeMs });

export function earliest(times: readonly WakeAtMs[]): WakeAtMs {
  let first: WakeAtMs;
  for (const time of times) {
    if (time !== undefined && (first === undefined || time < first)) first = time;
  }
  return first;
}
