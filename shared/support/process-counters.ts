// Running totals of this process, cheap enough for hot paths. The launcher serves them as metrics.

/** A row of counters for each label. Rows are never dropped, so labels must come from a small, fixed set. */
export class LabelledCounters<Field extends string> {
  readonly #fields: readonly Field[];
  readonly rows = new Map<string, Record<Field, number>>();

  constructor(...fields: Field[]) {
    this.#fields = fields;
  }

  of(label: string): Record<Field, number> {
    let row = this.rows.get(label);
    if (!row) {
      row = Object.fromEntries(this.#fields.map((field) => [field, 0])) as Record<Field, number>;
      this.rows.set(label, row);
    }
    return row;
  }
}

/** Work queues, by name. */
export const queueCounters = new LabelledCounters(
  "depth",
  "added",
  "retried",
  "begun",
  "waitedMs",
  "ended",
  "workedMs",
);
/** Requests to Kubernetes, by `VERB RESOURCE STATUS`. */
export const requestCounters = new LabelledCounters("count", "tookMs");
/** Informers, by the resource's plural. */
export const informerCounters = new LabelledCounters(
  "lists",
  "listed",
  "listMs",
  "watches",
  "short",
  "events",
  "watchMs",
  "version",
);
