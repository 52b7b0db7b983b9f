// What a worker thread does with one candidate.
import type { Candidate } from "./candidates.ts";
import { type Scenario, simulate } from "./engine/simulate.ts";
import type { Outcome } from "./results.ts";

export interface Task {
  candidate: Candidate;
  scenario: Scenario;
  /** One number in shared memory: how many requests have been played. */
  progress: Int32Array;
}

export default function runTask({ candidate, scenario, progress }: Task): Outcome {
  return simulate(candidate, scenario, (arrived) => {
    progress[0] = arrived;
  });
}
