import { State } from "../../shared/domain/state.ts";
import { foldRecord } from "../../shared/log/fold.ts";
import type { LogRecord } from "../../shared/log/record.ts";
import { UserError } from "../../shared/support/errors.ts";
import type { Until } from "./moment.ts";

/** A log from its start, wherever it is read from. */
export interface Recording {
  logId: string;
  /** The position of its last record. */
  position: number;
  records: AsyncIterable<LogRecord> | Iterable<LogRecord>;
}

/** Folds the recording afresh. */
export async function stateAt(recording: Recording, until: Until = {}): Promise<State> {
  const { position = recording.position, timeMs = Number.POSITIVE_INFINITY } = until;
  if (position > recording.position) {
    throw new UserError(`there is no position ${position}: the log ends at ${recording.position}`);
  }
  const state = new State(recording.logId);
  for await (const record of recording.records) {
    if (record.position > position || record.timeMs > timeMs) return state;
    foldRecord(state, record);
    if (state.position === position) return state;
  }
  if (state.position < position) throw new UserError(`the log broke off at position ${state.position} of ${position}`);
  return state;
}
