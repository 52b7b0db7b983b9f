// What is waiting for the sync: objects that are behind the log, and callers who wait until one has caught up.
import { Gauge, Registry } from "prom-client";
import type { EntityKey } from "../../shared/domain/keys.ts";
import type { Clock } from "../../shared/support/clock.ts";

/** The resources whose objects are behind the log, and since when. */
export class Backlog {
  readonly registry = new Registry();
  readonly #entries = new Map<EntityKey, { sinceMs: number; changes: number }>();
  readonly #clock: Clock;

  /** A replica that stands by reports 0: it checks objects late, and most of them are in step by then. */
  constructor(clock: Clock, isStandingBy: () => boolean) {
    this.#clock = clock;
    const gauge = (name: string, help: string, read: () => number) =>
      new Gauge({
        name,
        help,
        registers: [this.registry],
        collect() {
          this.set(isStandingBy() ? 0 : read());
        },
      });
    gauge(
      "matchyard_status_lag_seconds",
      "Age of the oldest change not yet written to Kubernetes.",
      () => this.lagMs / 1000,
    );
    gauge("matchyard_status_backlog", "Objects that are waiting for a write.", () => this.#entries.size);
  }

  get lagMs(): number {
    const [oldest] = this.#entries.values();
    return oldest ? this.#clock.monotonic() - oldest.sinceMs : 0;
  }

  add(key: EntityKey): void {
    const entry = this.#entries.get(key) ?? { sinceMs: this.#clock.monotonic(), changes: 0 };
    entry.changes += 1;
    this.#entries.set(key, entry);
  }

  /** Call this before a sync step, and the returned function if the step succeeds. Changes since then stay pending. */
  begin(key: EntityKey): () => void {
    const changes = this.#entries.get(key)?.changes;
    return () => {
      const isCurrent = this.#entries.get(key)?.changes === changes;
      this.#entries.delete(key);
      if (!isCurrent) this.add(key);
    };
  }
}

/** Callers who wait until a resource and its object are in step. */
export class Waiters {
  readonly #clock: Clock;
  readonly #waiting = new Map<EntityKey, Set<() => void>>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  has(key: EntityKey): boolean {
    return this.#waiting.has(key);
  }

  /** Resolves once a sync step that begins from now on finds or leaves them in step, or else after `withinMs`. */
  add(key: EntityKey, withinMs: number): Promise<void> {
    return new Promise((resolve) => {
      const waiting = this.#waiting.get(key) ?? new Set();
      const release = () => {
        cancel();
        const wasWaiting = waiting.delete(release);
        if (wasWaiting && waiting.size === 0) this.#waiting.delete(key);
        resolve();
      };
      const cancel = this.#clock.after(withinMs, release);
      waiting.add(release);
      this.#waiting.set(key, waiting);
    });
  }

  /** Call this before a sync step, and the returned function if the step succeeds. Later callers go on waiting. */
  begin(key: EntityKey): () => void {
    const waiting = [...(this.#waiting.get(key) ?? [])];
    return () => {
      for (const release of waiting) release();
    };
  }
}
