// Work is counted, never timed. A step is about one look at one label: a tenth of a microsecond.

/** Reading a counter or a list's room, which parses two numbers. */
export const GAUGE_STEPS = 4;
/** Drawing a random number, which takes a hash. */
export const DRAW_STEPS = 20;

/** Unwinds a search. It is one object, since a new error would record a stack each time. */
const EXHAUSTED = new Error("the search has used up its steps");

/** Counts the steps of a search. Steps are spent before the work that they stand for. */
export class Work {
  spent = 0;
  readonly #allowed: number;

  constructor(allowed = Infinity) {
    this.#allowed = allowed;
  }

  spend(steps: number): void {
    if (this.spent + steps > this.#allowed) throw EXHAUSTED;
    this.spent += steps;
  }
}

/** What `search` gives, or else `otherwise` if its steps run out. */
export function unlessExhausted<Found, Otherwise>(search: () => Found, otherwise: Otherwise): Found | Otherwise {
  try {
    return search();
  } catch (error) {
    if (error === EXHAUSTED) return otherwise;
    throw error;
  }
}
