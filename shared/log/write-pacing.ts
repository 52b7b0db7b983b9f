// Why a writer holds a call back: to fill a record, or to let another writer have its turn.
import type { EntityKey } from "../domain/keys.ts";
import type { StateView } from "../domain/state.ts";
import { type Clock, sleep } from "../support/clock.ts";
import { RateLimiter } from "../support/rate-limiter.ts";
import { changesOf, type FoldedRecord } from "./fold.ts";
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

export const BACKGROUND_RECORDS_PER_SECOND = 10;
/** With this many events in it, what a record costs by itself no longer matters. A fleet grows in such steps. */
export const ENOUGH_EVENTS = 64;

interface WaitingCall {
  isBackground: boolean;
  attempt: number;
}

/**
 * Reconciling brings a stream of single changes, and each would get a record of its own. Once that has used up a
 * second's worth of records, they wait for each other. So a lone change is not delayed, and a busy log has few records.
 */
export class BackgroundPace {
  readonly #records: RateLimiter;

  constructor(clock: Clock) {
    this.#records = new RateLimiter(clock, BACKGROUND_RECORDS_PER_SECOND);
  }

  countRecord(record: FoldedRecord): void {
    const isSmall = changesOf(record).length < ENOUGH_EVENTS;
    if (isSmall && this.#records.delayMs === 0) this.#records.spend(1);
  }

  /** How long these calls must still wait. One that has lost a race must take its turn while the winner backs off. */
  delayMs(calls: ReadonlySet<WaitingCall>): number {
    if (calls.size >= ENOUGH_EVENTS) return 0;
    for (const { isBackground, attempt } of calls) {
      if (!isBackground || attempt > 0) return 0;
    }
    return this.#records.delayMs;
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
