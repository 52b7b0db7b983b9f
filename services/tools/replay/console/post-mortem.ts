import { UserError } from "../../../../shared/support/errors.ts";
import type { Until } from "../moment.ts";
import type { Recording } from "../recording.ts";
import { checkCovers } from "../state-at.ts";
import { HistoryBuilder } from "./history-builder.ts";

/** The history of a recording up to `until`. With a namespace, it has that one's servers and fleets, and every node. */
export async function chronicleOf(recording: Recording, until: Until = {}, namespace?: string) {
  const { position = recording.position, timeMs = recording.endMs } = until;
  checkCovers(recording, until);
  const builder = new HistoryBuilder(recording.base, { namespace });
  let stopped = false;
  for await (const record of recording.records) {
    stopped = record.position > position || record.timeMs > (until.timeMs ?? Infinity);
    if (stopped) break;
    builder.add(record);
  }
  if (!stopped && builder.state.position < position) {
    throw new UserError(`the log broke off at position ${builder.state.position} of ${position}`);
  }
  if (until.position === undefined || builder.state.position === 0) builder.extendTo(timeMs);
  return builder.history;
}
