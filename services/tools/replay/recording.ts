import type { State } from "../../../shared/domain/state.ts";
import type { Archive } from "../../../shared/log/archive.ts";
import type { Bound } from "../../../shared/log/archive-range.ts";
import { foldRecord } from "../../../shared/log/fold.ts";
import { UserError } from "../../../shared/support/errors.ts";
import { parseMoment } from "../../../shared/support/time.ts";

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

/** The last position or time that a replay includes. With neither field, it runs to the end. */
export type Until = Bound;

export const parseUntil = (text: string, nowMs = Date.now()): Until => parseMoment(text, nowMs, "--at");

/** Throws if the recording does not reach that point. Call it before anything is folded into the base. */
export function checkCovers(recording: Recording, { position, timeMs }: Until): void {
  const { base } = recording;
  const outside = (what: string) =>
    new UserError(`${what} is outside the recording, which covers ${describeRange(recording)}`);
  if (position !== undefined && (position < base.position || position > recording.position)) {
    throw outside(`position ${position}`);
  }
  if (timeMs !== undefined && ((base.position > 0 && timeMs < base.timeMs) || timeMs > recording.endMs)) {
    throw outside(new Date(timeMs).toISOString());
  }
}

/** Folds the recording up to `until`, and closes it. */
export async function stateAt(recording: Recording, until: Until = {}): Promise<State> {
  const { position = recording.position, timeMs = Number.POSITIVE_INFINITY } = until;
  const state = recording.base;
  try {
    checkCovers(recording, until);
    if (state.position === position) return state;
    for await (const record of recording.records) {
      if (record.timeMs > timeMs) return state;
      foldRecord(state, record);
      if (state.position === position) return state;
    }
    throw new UserError(`the log broke off at position ${state.position} of ${position}`);
  } finally {
    await recording.close?.();
  }
}
