// Long work, done a slice at a time between everything else.
import type { Clock } from "../../shared/support/clock.ts";
import { STEPS_PER_SLICE } from "./rules/survey.ts";
import type { Work } from "./rules/work.ts";

interface Task {
  work: Work;
  /** Does one slice. True if that was the last. */
  advance(): boolean;
}

/** Tasks that have had this much go in order of arrival. Sharing evenly, all of them would finish last. */
export const STEPS_OF_LONG_TASK = 1_000_000;

const rankOf = ({ work }: Task): number => Math.min(work.spent, STEPS_OF_LONG_TASK);

/** The task that has had the least goes first, so a short one never waits for long ones. */
export class Background {
  readonly #clock: Clock;
  readonly #tasks = new Set<Task>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get size(): number {
    return this.#tasks.size;
  }

  /** `slices` counts its steps in `work`. `check` is called before each slice, and ends the task by throwing. */
  run<Result>(slices: Iterator<void, Result>, work: Work, check = () => {}): Promise<Result> {
    return new Promise((resolve, reject) => {
      const advance = (): boolean => {
        try {
          check();
          const next = slices.next();
          if (next.done) resolve(next.value);
          return next.done === true;
        } catch (error) {
          reject(error);
          return true;
        }
      };
      if (this.#tasks.size === 0) this.#clock.after(0, () => this.#takeTurn());
      this.#tasks.add({ work, advance });
    });
  }

  #takeTurn(): void {
    let steps = 0;
    for (const task of [...this.#tasks].sort((a, b) => rankOf(a) - rankOf(b))) {
      const before = task.work.spent;
      if (task.advance()) this.#tasks.delete(task);
      steps += task.work.spent - before;
      if (steps >= STEPS_PER_SLICE) break;
    }
    if (this.#tasks.size > 0) this.#clock.after(0, () => this.#takeTurn());
  }
}
