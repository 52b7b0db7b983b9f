// Shares out the searching of one turn of the event loop, in which the writer decides all the calls that it has.
import type { Clock } from "../../shared/support/clock.ts";
import { unlessExhausted, Work } from "./rules/work.ts";

/** A longer search is made in the background. */
export const STEPS_PER_SEARCH = 100_000;
/** After these, only short searches are made in the same turn, so long ones cannot crowd them out. */
const STEPS_FOR_LONG_SEARCHES = 100_000;
const STEPS_PER_SHORT_SEARCH = 5_000;
/** After these, none is begun. */
export const STEPS_PER_TURN = 300_000;

/** `later`: this turn has no room for it. `tooLong`: no turn has. */
export type Unfinished = { is: "later" } | { is: "tooLong" };

const LATER: Unfinished = { is: "later" };
const TOO_LONG: Unfinished = { is: "tooLong" };

export class Allowance {
  readonly #clock: Clock;
  #spent = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get hasRoomForLongSearch(): boolean {
    return this.#spent < STEPS_FOR_LONG_SEARCHES;
  }

  /** Counts what `search` spends of `steps` towards this turn. */
  spend<Found>(steps: number, search: (work: Work) => Found): Found {
    const work = new Work(steps);
    const found = search(work);
    if (this.#spent === 0 && work.spent > 0) {
      this.#clock.after(0, () => {
        this.#spent = 0;
      });
    }
    this.#spent += work.spent;
    return found;
  }

  /** For one call, which the writer may decide several times. What one try shows is not paid for again. */
  searcher(steps = STEPS_PER_SEARCH): <Found>(search: (work: Work) => Found) => Found | Unfinished {
    let failure: Unfinished | undefined;
    return (search) => {
      if (failure === TOO_LONG) return TOO_LONG;
      const mayBeLong = this.hasRoomForLongSearch;
      if (!mayBeLong && (failure === LATER || this.#spent >= STEPS_PER_TURN)) return LATER;
      const found = this.spend(mayBeLong ? steps : STEPS_PER_SHORT_SEARCH, (work) =>
        unlessExhausted(() => search(work), undefined),
      );
      if (found !== undefined) return found;
      failure = mayBeLong ? TOO_LONG : LATER;
      return failure;
    };
  }
}
