// A log with one writer and no storage: each decision is folded at once, at the time of a clock that the caller moves.
import { addMatchEndings } from "../../../../shared/domain/add-match-endings.ts";
import type { Event } from "../../../../shared/domain/events.ts";
import { type Change, evolve } from "../../../../shared/domain/evolve/evolve.ts";
import { NEWEST_LEVEL } from "../../../../shared/domain/format.ts";
import type { Rule } from "../../../../shared/domain/rule.ts";
import { State, type Version } from "../../../../shared/domain/state.ts";
import { Random } from "../../../../shared/support/random.ts";

const IN_USE: Version = { commit: "backtest", position: 0 };

/** A part of the stack that acts by itself. */
export interface Actor {
  /** When it next has something to do. It is in the past if that is at once, and infinite if there is nothing. */
  readonly dueMs: number;
  act(): void;
}

export const AT_ONCE = Number.NEGATIVE_INFINITY;
export const NEVER = Number.POSITIVE_INFINITY;

export class VirtualLog {
  readonly state = new State("backtest");
  readonly #listeners: ((change: Change) => void)[] = [];
  now: number;

  constructor(now: number) {
    this.now = now;
    this.state.format = NEWEST_LEVEL;
  }

  /** A listener must not commit. */
  onChange(listener: (change: Change) => void): void {
    this.#listeners.push(listener);
  }

  /** The position seeds the rule's random source, so every run decides alike. */
  run<Input, Result>(rule: Rule<Input, Result>, input: Input): Result {
    const { state, now } = this;
    const { events, result } = rule.decide(state, input, { now, attempt: 0, random: new Random(`${state.position}`) });
    this.record(events);
    return result;
  }

  /** No other writer can make a commit void, so the events are folded without one. */
  record(events: Event[]): void {
    if (events.length === 0) return;
    const { state, now } = this;
    const at = { position: state.position + 1, timeMs: now };
    const changes = addMatchEndings(state, events, now).map((event) => evolve(state, event, at));
    state.position = at.position;
    state.timeMs = now;
    for (const change of changes) {
      // Rules tell by its version that a name is taken.
      if (!change.before || !change.after) state.setVersion(change.event.entity, change.after && IN_USE);
      for (const listener of this.#listeners) listener(change);
    }
  }
}
