import type { ConsoleHistory } from "../../../../shared/console/history.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import type { Until } from "../moment.ts";
import type { Recording } from "../recording.ts";
import { checkCovers } from "../state-at.ts";
import { Chronicler } from "./chronicler.ts";

/** A recording up to `until`. With a namespace, only its servers and fleets, and every node. */
export async function chronicleOf(
  recording: Recording,
  until: Until = {},
  namespace?: string,
): Promise<ConsoleHistory> {
  const { position = recording.position, timeMs = recording.endMs } = until;
  checkCovers(recording, until);
  const chronicler = new Chronicler(recording.base, { namespace });
  let stopped = false;
  for await (const record of recording.records) {
    stopped = record.position > position || record.timeMs > (until.timeMs ?? Infinity);
    if (stopped) break;
    chronicler.add(record);
  }
  if (!stopped && chronicler.state.position < position) {
    throw new UserError(`the log broke off at position ${chronicler.state.position} of ${position}`);
  }
  if (until.position === undefined || chronicler.state.position === 0) chronicler.reach(timeMs);
  return chronicler.chronicle;
}
