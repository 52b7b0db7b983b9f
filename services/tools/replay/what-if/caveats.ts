import type { WhatIfResult } from "./what-if.ts";

/** What a reader of the result should know, a sentence each. */
export function caveats({ outcomes, endMs, runtimeAwayMs, migrationAwayMs }: WhatIfResult): string[] {
  const seconds = (ms: number) => `${Math.round(ms / 1000)} s`;
  const sentences: string[] = [];
  if (outcomes.some(({ assumedReads }) => assumedReads > 0)) {
    sentences.push("Where no live read was recorded, the node's last logged addresses were assumed.");
  }
  if (outcomes.some(({ unknown }) => unknown > 0)) {
    const end = new Date(endMs).toISOString();
    sentences.push(`Unknown: the evidence, which ends at ${end}, does not settle the suspicion.`);
  }
  if (runtimeAwayMs > 0) {
    sentences.push(`Reads were overdue for ${seconds(runtimeAwayMs)}, and none was assumed in that time.`);
  }
  if (migrationAwayMs > 0) {
    sentences.push(`The migration service was away for ${seconds(migrationAwayMs)}, in the replay too.`);
  }
  return sentences;
}
