import { OverloadedError, UnavailableError } from "../../shared/log/errors.ts";
import { type PerToken, perToken } from "./access.ts";

export const MAX_WAITING_READS = 1_000;
export const MAX_RELAYED_ALLOCATIONS = 2_000;

/** Counts work that waits on NATS. A place is held until the work ends, even if its caller has left. */
export class Limit {
  readonly #refusal: () => Error;
  #free: number;

  constructor(places: number, refusal: () => Error) {
    this.#free = places;
    this.#refusal = refusal;
  }

  /** Rejects at once, without starting the work, if every place is taken. */
  async run<Result>(work: () => Promise<Result>): Promise<Result> {
    if (this.#free === 0) throw this.#refusal();
    this.#free -= 1;
    try {
      return await work();
    } finally {
      this.#free += 1;
    }
  }
}

export const limitOnReads = (): PerToken<Limit> =>
  perToken(() => new Limit(MAX_WAITING_READS, () => new OverloadedError(`${MAX_WAITING_READS} reads are waiting`)));

/** Not `Overloaded`: to a caller of the allocator, 429 means that there is no capacity. */
export const limitOnAllocations = (): Limit =>
  new Limit(MAX_RELAYED_ALLOCATIONS, () => new UnavailableError(`${MAX_RELAYED_ALLOCATIONS} allocations are waiting`));
