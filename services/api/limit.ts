// Bounds the requests that wait on NATS, so that an outage cannot fill the api's memory with them.
import { OverloadedError, UnavailableError } from "../../shared/log/errors.ts";

export const MAX_WAITING_READS = 1_000;
export const MAX_RELAYED_ALLOCATIONS = 2_000;
/** Half of what an allocator lets wait by default, so that one matchmaker cannot fill its queue. */
export const MAX_MATCHMAKER_ALLOCATIONS = 500;
export const MAX_MATCH_SEARCHES = 16;

/** A slot is held until the work ends, even if the client that asked for it has left. */
export class ConcurrencyLimit {
  readonly #createError: () => Error;
  #freeSlots: number;

  constructor(slots: number, createError: () => Error) {
    this.#freeSlots = slots;
    this.#createError = createError;
  }

  /** Rejects at once, without starting the work, if every slot is taken. */
  async run<Result>(work: () => Promise<Result>): Promise<Result> {
    if (this.#freeSlots === 0) throw this.#createError();
    this.#freeSlots -= 1;
    try {
      return await work();
    } finally {
      this.#freeSlots += 1;
    }
  }
}

export function createReadLimit(): ConcurrencyLimit {
  const message = `${MAX_WAITING_READS} reads are waiting`;
  return new ConcurrencyLimit(MAX_WAITING_READS, () => new OverloadedError(message));
}

export function createSearchLimit(): ConcurrencyLimit {
  const message = `${MAX_MATCH_SEARCHES} searches for matches are under way`;
  return new ConcurrencyLimit(MAX_MATCH_SEARCHES, () => new OverloadedError(message));
}

export function createAllocationLimit(slots: number): ConcurrencyLimit {
  const message = `${slots} allocations are waiting`;
  // It is not `Overloaded`, because to a caller of the allocator, 429 means that no server is Ready.
  return new ConcurrencyLimit(slots, () => new UnavailableError(message));
}
