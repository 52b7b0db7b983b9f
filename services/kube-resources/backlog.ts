import { Gauge, Registry } from "prom-client";
import type { EntityKey } from "../../shared/domain/keys.ts";
import type { Clock } from "../../shared/support/clock.ts";

/** The resources whose objects are behind the log, and since when. */
export class Backlog {
  readonly registry = new Registry();
  readonly #entries = new Map<EntityKey, { sinceMs: number; changes: number }>();
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
    const gauge = (name: string, help: string, read: () => number) =>
      new Gauge({
        name,
        help,
        registers: [this.registry],
        collect() {
          this.set(read());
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

  /** Call before looking at a resource. Call the result once its object shows what was seen then. */
  begin(key: EntityKey): () => void {
    const changes = this.#entries.get(key)?.changes;
    return () => {
      const isCurrent = this.#entries.get(key)?.changes === changes;
      this.#entries.delete(key);
      if (!isCurrent) this.add(key);
    };
  }
}
