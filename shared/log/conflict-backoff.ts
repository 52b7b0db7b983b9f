import type { EntityKey } from "../domain/keys.ts";
import type { StateView } from "../domain/state.ts";
import type { FoldedRecord } from "./fold.ts";
import type { Commit } from "./record.ts";

/** Time for the loser to decide again and land. It is waited out only if the loser has nothing more to say. */
export const CONFLICT_BACKOFF_MS = 50;

/**
 * The winner of a race reads its record back first, so under steady load it would win every later race too, and a
 * verdict would starve behind a busy server's counter updates. So a writer that has voided someone else's commit
 * leaves that entity alone until the other has had its turn.
 */
export class ConflictBackoff {
  readonly #heldUntilMs = new Map<EntityKey, number>();
  readonly #isOwn: (commitId: string) => boolean;

  constructor(isOwn: (commitId: string) => boolean) {
    this.#isOwn = isOwn;
  }

  observe(state: StateView, record: FoldedRecord, now: number): void {
    for (const [key, untilMs] of this.#heldUntilMs) if (untilMs <= now) this.#heldUntilMs.delete(key);
    for (const { commit, counted } of record.commits) {
      if (this.#isOwn(commit.id) || (counted && this.#heldUntilMs.size === 0)) continue;
      for (const key in commit.expect) {
        const version = state.versionOf(key);
        if (counted) this.#heldUntilMs.delete(key);
        else if (version !== null && version !== commit.expect[key] && this.#isOwn(version)) {
          this.#heldUntilMs.set(key, now + CONFLICT_BACKOFF_MS);
        }
      }
    }
  }

  /** A call that has lost a race itself never yields, so two writers cannot wait for each other. */
  holds(commit: Commit, now: number): boolean {
    return !commit.attempt && commit.changes.some((key) => (this.#heldUntilMs.get(key) ?? 0) > now);
  }
}
