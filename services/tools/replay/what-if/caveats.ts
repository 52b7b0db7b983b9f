import type { WhatIf } from "./what-if.ts";

/** What a reader of the result should know, a sentence each. */
export function caveats({ outcomes, endMs, runtimeAwayMs, migrationAwayMs }: WhatIf): string[] {
  const seconds = (ms: number) => `${Math.round(ms / 1000)} s`;
  return [
    outcomes.some(({ assumedReads }) => assumedReads > 0) &&
      "Where no live read was recorded, the node's last logged addresses were assumed.",
    outcomes.some(({ unknown }) => unknown > 0) &&
      `Unknown: the evidence, which ends at ${new Date(endMs).toISOString()}, does not settle the suspicion.`,
    runtimeAwayMs > 0 && `Reads were overdue for ${seconds(runtimeAwayMs)}, and none was assumed in that time.`,
    migrationAwayMs > 0 && `The migration service was away for ${seconds(migrationAwayMs)}, in the replay too.`,
  ].filter((line) => line !== false);
}
