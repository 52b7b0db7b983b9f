import type { State } from "../../../shared/domain/state.ts";
import { foldRecord } from "../../../shared/log/fold.ts";
import { UserError } from "../../../shared/support/errors.ts";
import type { Until } from "./moment.ts";
import { describeRange, type Recording } from "./recording.ts";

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
