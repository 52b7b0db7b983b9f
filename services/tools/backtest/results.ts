// What a back-test finds. The page reads these too, so this file imports nothing.

/** One candidate's figures, from the end of the warm-up to the last request. This is what `-o json` prints. */
export interface Result {
  name: string;
  requests: number;
  /** The requests that found no Ready server. */
  missed: number;
  /** The time that servers spent Ready and not allocated. */
  idleServerHours: number;
  startingServerHours: number;
  allocatedServerHours: number;
  serversStarted: number;
  peakServers: number;
  /** These three are over the missed requests alone. */
  meanWaitSeconds: number;
  p95WaitSeconds: number;
  longestWaitSeconds: number;
  /** The missed requests that still had no server when the back-test stopped. */
  unserved: number;
  /** Given a price: that of the idle hours, and that of the idle, starting and allocated hours together. */
  idleCost?: number;
  totalCost?: number;
  /** Why the autoscaler could not scale, if it ever could not. */
  warning?: string;
}

/** Equal steps from the first request to the last, warm-up included. Servers are means over a step, and the rest sums. */
export interface Series {
  stepMs: number;
  requests: number[];
  missed: number[];
  ready: number[];
  starting: number[];
  allocated: number[];
}

export interface Outcome {
  result: Result;
  series: Series;
}

export interface Report {
  /** The file or fleet that the demand came from. */
  source: string;
  firstMs: number;
  countFromMs: number;
  lastMs: number;
  /** Sentences on what was played and counted, and on what had to be assumed. */
  summary: string[];
  notes: string[];
  outcomes: Outcome[];
}
