import type { Snapshot } from "../../shared/log/snapshots.ts";
import type { Clock } from "../../shared/support/clock.ts";
import { agesByStamps } from "./rules/ages.ts";
import type { Policy } from "./rules/retention.ts";

export type AgedSnapshot = Snapshot & { ageMs: number };

/** Wall clocks are read once, at the start. From then on snapshots age on the monotonic clock, which cannot jump. */
export class SnapshotAges {
  readonly #clock: Clock;
  readonly #policy: Policy;
  /** The monotonic time at which each was stored, by name. */
  #births: Map<string, number> | undefined;

  constructor(clock: Clock, policy: Policy) {
    this.#clock = clock;
    this.#policy = policy;
  }

  /** Takes all that are in use, oldest first, and the time by the stream's clock. */
  of(stored: Snapshot[], streamMs: number): AgedSnapshot[] {
    const now = this.#clock.monotonic();
    const known = this.#births;
    const atStart = known ? [] : agesByStamps(stored, this.#policy, Math.min(streamMs, this.#clock.now()));
    const aged = stored.map((snapshot, index) => {
      const birthMs = known?.get(snapshot.entry.name) ?? now - (atStart[index] ?? 0);
      return { ...snapshot, ageMs: now - birthMs };
    });
    this.#births = new Map(aged.map(({ entry, ageMs }) => [entry.name, now - ageMs]));
    return aged;
  }
}
