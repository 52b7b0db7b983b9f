// Shares the allocator's one thread between requests, so that a costly search holds up no other request.
// Searches run inside the writer's decisions, within a budget for each turn of the event loop. A search that fits in no
// turn runs as a background task, a slice at a time.
import type { Clock } from "../../shared/support/clock.ts";
import { STEPS_PER_SLICE } from "./rules/scan.ts";
import { StepBudget, unlessExhausted } from "./rules/step-budget.ts";

/** A search that needs more than this is made in the background. */
export const STEPS_PER_SEARCH = 100_000;
/** Once a turn has spent this much, it makes only short searches, so that long ones cannot crowd those out. */
const STEPS_FOR_LONG_SEARCHES = 100_000;
const STEPS_PER_SHORT_SEARCH = 5_000;
/** Once a turn has spent this much, it begins no search. */
export const STEPS_PER_TURN = 300_000;

/** With `later`, the search does not fit in what is left of this turn. With `tooLong`, it fits in no turn. */
export type UnfinishedSearch = { is: "later" } | { is: "tooLong" };

const LATER: UnfinishedSearch = { is: "later" };
const TOO_LONG: UnfinishedSearch = { is: "tooLong" };

type SearchRunner = <Result>(search: (budget: StepBudget) => Result) => Result | UnfinishedSearch;

/** Limits the searching in one turn of the event loop, in which the writer decides all the calls that it has. */
export class TurnBudget {
  readonly #clock: Clock;
  #spent = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get allowsLongSearch(): boolean {
    return this.#spent < STEPS_FOR_LONG_SEARCHES;
  }

  /** Runs `search` with a budget of `maxSteps`, and charges what it spends to this turn. */
  charge<Result>(maxSteps: number, search: (budget: StepBudget) => Result): Result {
    const budget = new StepBudget(maxSteps);
    const result = search(budget);
    const isFirstOfTurn = this.#spent === 0 && budget.spent > 0;
    if (isFirstOfTurn) {
      this.#clock.after(0, () => {
        this.#spent = 0;
      });
    }
    this.#spent += budget.spent;
    return result;
  }

  /**
   * Makes the function that runs the searches of one call. The writer may decide a call several times, so the function
   * remembers which budget was too small, and does not try that again.
   */
  searchRunner(maxSteps = STEPS_PER_SEARCH): SearchRunner {
    let lastFailure: UnfinishedSearch | undefined;
    return (search) => {
      if (lastFailure === TOO_LONG) return TOO_LONG;
      const mayBeLong = this.allowsLongSearch;
      const mayBeShort = lastFailure !== LATER && this.#spent < STEPS_PER_TURN;
      if (!mayBeLong && !mayBeShort) return LATER;

      const steps = mayBeLong ? maxSteps : STEPS_PER_SHORT_SEARCH;
      const result = this.charge(steps, (budget) => unlessExhausted(() => search(budget), undefined));
      if (result !== undefined) return result;
      lastFailure = mayBeLong ? TOO_LONG : LATER;
      return lastFailure;
    };
  }
}

/** Tasks that have spent this much run in order of arrival. If they went on sharing evenly, all would finish late. */
export const STEPS_OF_LONG_TASK = 1_000_000;

interface Task {
  budget: StepBudget;
  /** Runs one slice, and returns whether the task has ended. */
  runSlice(): boolean;
}

const rankOf = ({ budget }: Task): number => Math.min(budget.spent, STEPS_OF_LONG_TASK);

/** Runs long work a slice at a time. The task that has spent least goes first, so short ones are not held up. */
export class BackgroundTasks {
  readonly #clock: Clock;
  readonly #tasks = new Set<Task>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get size(): number {
    return this.#tasks.size;
  }

  /** `slices` must count its steps in `budget`. `beforeSlice` can end the task by throwing. */
  run<Result>(slices: Iterator<void, Result>, budget: StepBudget, beforeSlice = () => {}): Promise<Result> {
    return new Promise((resolve, reject) => {
      const runSlice = (): boolean => {
        try {
          beforeSlice();
          const next = slices.next();
          if (next.done) resolve(next.value);
          return next.done === true;
        } catch (error) {
          reject(error);
          return true;
        }
      };
      if (this.#tasks.size === 0) this.#clock.after(0, () => this.#runTurn());
      this.#tasks.add({ budget, runSlice });
    });
  }

  #runTurn(): void {
    const tasks = [...this.#tasks].sort((a, b) => rankOf(a) - rankOf(b));
    let steps = 0;
    for (const task of tasks) {
      const spentBefore = task.budget.spent;
      const hasEnded = task.runSlice();
      if (hasEnded) this.#tasks.delete(task);
      steps += task.budget.spent - spentBefore;
      if (steps >= STEPS_PER_SLICE) break;
    }
    if (this.#tasks.size > 0) this.#clock.after(0, () => this.#runTurn());
  }
}
