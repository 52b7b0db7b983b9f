// The two reasons for which a writer holds a call back: to fill a record, and to let another writer have its turn.
import type { EntityKey } from "../domain/keys.ts";
import type { StateView } from "../domain/state.ts";
import { type Clock, sleep } from "../support/clock.ts";
import type { FoldedRecord } from "./fold.ts";
import type { Commit } from "./record.ts";

export const BATCH_WINDOW_MS = 5;

/**
 * Every service pays for each record, however small it is. Under load, the callers who have just been answered are
 * about to call again, so the first one back waits a moment for the others. A lone caller never waits.
 */
export class BatchWindow {
  readonly #clock: Clock;
  #expectedCalls = 0;
  #closesMs = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Opens the window, after a record that answered this many calls. */
  open(answeredCalls: number): void {
    this.#expectedCalls = answeredCalls;
    this.#closesMs = this.#clock.monotonic() + BATCH_WINDOW_MS;
  }

  /** Resolves once as many calls are waiting again, or the window has closed. */
  async wait(calls: { readonly size: number }): Promise<void> {
    while (calls.size < this.#expectedCalls && this.#clock.monotonic() < this.#closesMs) await sleep(this.#clock, 1);
  }
}

/** Enough for the loser of a race to decide again and commit. It passes in full only if the loser commits nothing. */
export const CONFLICT_BACKOFF_MS = 50;

/**
 * The winner of a race reads its record back first, so under steady load it would win every later race too, and a
 * verdict would starve behind a busy server's counter updates. So a writer that has voided someone else's commit
 * leaves that entity alone until the other has had its turn.
 */
export class ConflictBackoff {
  readonly #backOffUntilMs = new Map<EntityKey, number>();
  readonly #isOwn: (commitId: string) => boolean;

  constructor(isOwn: (commitId: string) => boolean) {
    this.#isOwn = isOwn;
  }

  /** A back-off starts when another writer's commit loses to one of ours, and ends when another's commit counts. */
  observe(state: StateView, record: FoldedRecord, nowMs: number): void {
    for (const [key, untilMs] of this.#backOffUntilMs) {
      if (untilMs <= nowMs) this.#backOffUntilMs.delete(key);
    }
    for (const { commit, counted } of record.commits) {
      if (this.#isOwn(commit.id)) continue;
      if (!counted) this.#backOffWhereWeWon(state, commit, nowMs);
      else if (this.#backOffUntilMs.size > 0) this.#endBackOff(commit);
    }
  }

  #backOffWhereWeWon(state: StateView, voided: Commit, nowMs: number): void {
    for (const key in voided.expect) {
      const version = state.versionOf(key);
      const weWon = version !== null && version !== voided.expect[key] && this.#isOwn(version);
      if (weWon) this.#backOffUntilMs.set(key, nowMs + CONFLICT_BACKOFF_MS);
    }
  }

  #endBackOff(counted: Commit): void {
    for (const key in counted.expect) this.#backOffUntilMs.delete(key);
  }

  /** A call that has lost a race itself never waits, so two writers cannot wait for each other. */
  mustWait(commit: Commit, nowMs: number): boolean {
    if (commit.attempt) return false;
    return commit.changes.some((key) => (this.#backOffUntilMs.get(key) ?? 0) > nowMs);
  }
}
