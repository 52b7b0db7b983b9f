// What a back-test plays: requests for servers, and how long servers take to start.

export const DAY_MS = 86_400_000;
export const MAX_REQUESTS = 2_000_000;
export const MAX_SPAN_DAYS = 400;

export interface Request {
  timeMs: number;
  /** How long its match runs once it has a server. */
  lengthMs: number;
}

/** In order of arrival, and never empty. Typed arrays are small, and quick to copy to a worker thread. */
export interface Requests {
  timesMs: Float64Array;
  lengthsMs: Float64Array;
}

/** A server takes as long to start as the last entry that is not after its creation says, or else the first entry. */
export interface StartTimes {
  /** In ascending order, and never empty. */
  fromMs: ArrayLike<number>;
  takesMs: ArrayLike<number>;
}

export const constantStartTime = (takesMs: number): StartTimes => ({ fromMs: [0], takesMs: [takesMs] });

/** Ties go by length, so that the order of a file's rows cannot change a result. */
export const byArrival = (a: Request, b: Request): number => a.timeMs - b.timeMs || a.lengthMs - b.lengthMs;

export function packRequests(requests: readonly Request[]): Requests {
  const sorted = requests.toSorted(byArrival);
  return {
    timesMs: Float64Array.from(sorted, ({ timeMs }) => timeMs),
    lengthsMs: Float64Array.from(sorted, ({ lengthMs }) => lengthMs),
  };
}

export const periodOf = ({ timesMs }: Requests) => ({ firstMs: timesMs[0] ?? 0, lastMs: timesMs.at(-1) ?? 0 });
