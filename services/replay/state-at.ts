import type { State } from "../../shared/domain/state.ts";
import { foldRecord } from "../../shared/log/fold.ts";
import { UserError } from "../../shared/support/errors.ts";
import type { Until } from "./moment.ts";
import type { Recording } from "./recording.ts";

/** Folds the recording afresh. */
export async function stateAt(recording: Recording, until: Until = {}): Promise<State> {
  const { position = recording.position, timeMs = Number.POSITIVE_INFINITY } = until;
  if (position > recording.position) {
    throw new UserError(`there is no position ${position}: the log ends at ${recording.position}`);
  }
  const state = recording.base;
  for await (const record of recording.records) {
    if (record.position > position || record.timeMs > timeMs) return state;
    foldRecord(state, record);
    if (state.position === position) return state;
  }
  if (state.position < position) throw new UserError(`the log broke off at position ${state.position} of ${position}`);
  return state;
}
