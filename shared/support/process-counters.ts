// Running totals of this process, cheap enough for hot paths. The launcher serves them as metrics.

/** Sums by the value of their labels, which must come from a small, fixed set. */
export class Tally<Field extends string> {
  readonly #fields: readonly Field[];
  readonly rows = new Map<string, Record<Field, number>>();

  constructor(...fields: Field[]) {
    this.#fields = fields;
  }

  of(label: string): Record<Field, number> {
    const row = this.rows.get(label) ?? Object.fromEntries(this.#fields.map((field) => [field, 0]));
    this.rows.set(label, row as Record<Field, number>);
    return row as Record<Field, number>;
  }
}

/** By a queue's name. */
export const queueTally = new Tally("depth", "added", "retried", "begun", "waitedMs", "ended", "workedMs");
/** By `VERB RESOURCE STATUS`. */
export const requestTally = new Tally("count", "tookMs");
/** By the resource's plural. */
export const mirrorTally = new Tally("lists", "listed", "listMs", "watches", "short", "events", "watchMs", "version");
