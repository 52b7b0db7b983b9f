// Limits how long a search may run. Rules have no clock, so the work is counted in steps and never timed.
// One step is about one look at one label, which takes a tenth of a microsecond.

/** Reading a counter, or the space that is left in a list, parses two numbers. */
export const STEPS_PER_MEASURE = 4;
/** Drawing a random number takes a hash. */
export const STEPS_PER_DRAW = 20;

/** Thrown to unwind a search. There is only one, since each new error would record a stack. */
const EXHAUSTED = new Error("the search has used up its steps");

/** Counts the steps of a search, and ends the search when it would pass the limit. */
export class StepBudget {
  spent = 0;
  readonly #limit: number;

  constructor(limit = Infinity) {
    this.#limit = limit;
  }

  /** Call this before the work that the steps stand for. */
  spend(steps: number): void {
    if (this.spent + steps > this.#limit) throw EXHAUSTED;
    this.spent += steps;
  }
}

/** Returns the result of `search`, or `fallback` if the search uses up its budget. */
export function unlessExhausted<Result, Fallback>(search: () => Result, fallback: Fallback): Result | Fallback {
  try {
    return search();
  } catch (error) {
    if (error === EXHAUSTED) return fallback;
    throw error;
  }
}
