import type { Archive } from "../../../shared/log/archive.ts";

/** A stretch of a log, from a running stack or from a file. It can be read once. */
export interface Recording extends Archive {
  /** Releases its source. This is needed only if `records` is never iterated. */
  close?(): Promise<void>;
}

/** Says what the recording covers. Call it before anything is folded into the base. */
export function describeRange({ base, position, endMs }: Recording): string {
  const end = `position ${position} (${new Date(endMs).toISOString()})`;
  if (base.position === 0) return `the log's start to ${end}`;
  return `position ${base.position} (${new Date(base.timeMs).toISOString()}) to ${end}`;
}
